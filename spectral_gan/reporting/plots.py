"""The spectral paper's figures. Each `render_*` function returns the content of a PNG file."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from offlabel_core.reporting.figures import create_figure
from spectral_gan.data.scenes import Scene
from spectral_gan.evaluation import metrics
from spectral_gan.victims.blackbox import NO_CLASS
from spectral_gan.victims.queried_scene import QueriedScene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FALSE_COLOUR_NANOMETRES = 850, 650, 550
_MAX_LEGEND_CLASSES = 20
_MAX_LABEL_LENGTH = 40
_MAX_IMAGE_SIZE = 2500  # pixels along one side


def render_scene(scene: Scene) -> bytes:
    """Renders the labelled pixels in false colour, and their classes (Figures 8 and 9)."""
    bands = np.linspace(scene.bands - 1, 0, 5).astype(int)[1:4]
    if scene.wavelengths is not None:
        bands = np.abs(scene.wavelengths[:, None] - _FALSE_COLOUR_NANOMETRES).argmin(0)
    low, high = np.percentile(scene.spectra[:, bands], [2, 98], axis=0)
    colours = np.clip((scene.spectra[:, bands] - low) / np.where(high > low, high - low, 1), 0, 1)
    buffer = io.BytesIO()
    with create_figure(buffer, columns=2, panel=(4.6, 3.6), file_format="png") as axes:
        _draw_pixels(axes[0], scene, colours, "False colour")
        _draw_pixels(axes[1], scene, _get_class_colours(scene, scene.labels), "Labels")
        _draw_legend(axes[1], scene, scene.class_names)
    return buffer.getvalue()


def render_spectra(
    queried: QueriedScene, class_id: int, samples: np.ndarray, confused_ids: Sequence[int]
) -> bytes:
    """Renders a class, its samples, and the classes predicted for them (Figures 11 and 13)."""
    groups = {
        f"real {queried.get_class_name(class_id)}": queried.get_spectra(class_id),
        "generated": samples,
    }
    for other_id in confused_ids:
        groups[f"{queried.get_class_name(other_id)} (predicted)"] = queried.get_spectra(other_id)
    buffer = io.BytesIO()
    with create_figure(buffer, columns=2, file_format="png") as axes:
        draw_spectrum_groups(axes[0], queried.scene, groups)
        draw_spectrum_groups(axes[1], queried.scene, groups, queried.scaling.deviation)
        axes[0].set_title("Mean and standard deviation")
        axes[1].set_title("The same, less the class's mean")
        axes[0].legend(loc="upper right", fontsize=7)
    return buffer.getvalue()


def render_prediction_maps(
    queried: QueriedScene, class_id: int, samples: np.ndarray, predicted: np.ndarray
) -> bytes:
    """Renders the predictions for a class's pixels and for their nearest samples (Figure 12)."""
    scene, scaling = queried.scene, queried.scaling
    nearest, _ = metrics.find_nearest(scaling(queried.get_spectra(class_id)), scaling(samples))
    maps = {
        "Real pixels": queried.get_predictions(class_id).class_ids,
        "Nearest samples": predicted[nearest],
    }
    shown_ids = np.unique(np.concatenate(list(maps.values()))).tolist()
    names = {i: "no class" if i == NO_CLASS else queried.get_class_name(i) for i in shown_ids}
    buffer = io.BytesIO()
    with create_figure(buffer, columns=2, panel=(4.4, 3.2), file_format="png") as axes:
        for axis, (title, class_ids) in zip(axes, maps.items(), strict=True):
            colours = np.full((len(scene.labels), 3), 0.93)
            colours[scene.labels == class_id] = _get_class_colours(scene, class_ids)
            accuracy = np.mean(class_ids == class_id)
            _draw_pixels(axis, scene, colours, f"{title}: {accuracy:.0%} correct")
        _draw_legend(axes[1], scene, names)
    return buffer.getvalue()


def draw_spectrum_groups(
    axis: "Axes", scene: Scene, groups: Mapping[str, np.ndarray], unit: np.ndarray | None = None
) -> None:
    """Draws each group's mean as a solid line, and one standard deviation as dotted lines.

    Args:
      groups: spectra [n, bands] by legend label.
      unit: [bands]. If given, values are multiples of it, relative to the first group's mean.
    """
    if unit is not None:
        origin = next(iter(groups.values())).mean(0)
        groups = {name: (values - origin) / unit for name, values in groups.items()}
    axis.set_ylabel("the scene's units" if unit is None else "standard deviations of the scene")
    centres = np.arange(1.0, scene.bands + 1) if scene.wavelengths is None else scene.wavelengths
    # No line is drawn across dropped bands.
    spacings = np.abs(np.diff(centres))
    gaps = np.flatnonzero(spacings > 3 * np.median(spacings if len(spacings) else 0)) + 1
    for index, (name, values) in enumerate(groups.items()):
        if len(values):
            mean, deviation = values.mean(0), values.std(0)
            rows = np.stack([centres, mean, mean - deviation, mean + deviation], axis=1)
            rows = np.insert(rows, gaps, np.nan, axis=0)
            colour, zorder, label = f"C{index}", len(groups) - index + 2, _format_label(name)
            axis.plot(rows[:, 0], rows[:, 1], color=colour, zorder=zorder, lw=1.3, label=label)
            axis.plot(rows[:, 0], rows[:, 2:], ":", color=colour, zorder=zorder, lw=0.7)
    axis.set_xlabel("band" if scene.wavelengths is None else "wavelength (nm)")


def _draw_pixels(axis: "Axes", scene: Scene, colours: np.ndarray, title: str) -> None:
    assert scene.positions is not None
    positions = scene.positions - scene.positions.min(0)
    positions //= 1 + positions.max() // _MAX_IMAGE_SIZE
    image = np.ones((*(positions.max(0) + 1), 3), np.float32)
    image[tuple(positions.T)] = colours
    axis.imshow(image, interpolation="nearest")
    axis.set_title(title)
    axis.set_axis_off()


def _get_class_colours(scene: Scene, class_ids: np.ndarray) -> np.ndarray:
    """Returns RGB values [n, 3], which are black for a class that the scene lacks."""
    from matplotlib import colormaps

    paired = colormaps["tab20"](np.arange(20))[:, :3]
    palette = np.concatenate([paired[::2], paired[1::2]])
    colours = palette[np.searchsorted(scene.classes, class_ids) % len(palette)]
    return np.where(np.isin(class_ids, scene.classes)[:, None], colours, 0)


def _draw_legend(axis: "Axes", scene: Scene, class_names: Mapping[int, str]) -> None:
    from matplotlib.patches import Patch

    class_ids = list(class_names)[:_MAX_LEGEND_CLASSES]
    handles = [Patch(color=colour) for colour in _get_class_colours(scene, np.array(class_ids))]
    labels = [_format_label(class_names[class_id]) for class_id in class_ids]
    axis.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7)


def _format_label(name: str) -> str:
    label = name[:_MAX_LABEL_LENGTH]
    return f" {label}" if label.startswith("_") else label  # Matplotlib hides such labels
