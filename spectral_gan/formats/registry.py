"""Loads a scene by name or by path."""

import dataclasses
from pathlib import Path
from typing import Unpack

import numpy as np

from offlabel_core.errors import require
from spectral_gan.data.options import ReadKeywords, create_read_settings
from spectral_gan.data.scenes import Scene
from spectral_gan.formats.dfc2018 import read_dfc2018
from spectral_gan.formats.reading import build_scene, read_scene
from spectral_gan.formats.sources import wrap_array

_INDIAN_PINES_CLASSES = (
    *("alfalfa", "corn, no till", "corn, minimum till", "corn", "grass, pasture", "grass, trees"),
    *("grass, mowed", "hay, windrowed", "oats", "soybean, no till", "soybean, minimum till"),
    *("soybean, clean", "wheat", "woods", "buildings, grass, trees", "stone and steel towers"),
)


def load_scene(
    name: str | Path,
    labels: str | Path | None = None,
    data_dir: str | Path | None = None,
    **keywords: Unpack[ReadKeywords],
) -> Scene:
    """Loads a built-in scene, or the labelled spectra of a file.

    Args:
      name: "indian_pines", "dfc2018", or a file that `read_scene` accepts.
      labels: the labels of a file, as in `read_scene`.
      data_dir: the directory that holds DFC2018.
      keywords: fields of `ReadSettings`, such as `as_stored` and `no_data`.
    """
    if name in ("indian_pines", "dfc2018"):
        require(labels is None, f"{name} has its own labels; omit `labels`.")
    if name == "indian_pines":
        return load_indian_pines(**keywords)
    if name == "dfc2018":
        require(data_dir, "dfc2018 is read from your own copy; give its directory as `data_dir`.")
        return read_dfc2018(str(data_dir), **keywords)
    require(
        Path(name).suffix or len(Path(name).parts) > 1 or Path(name).exists(),
        f"Unknown scene {str(name)!r}; give indian_pines, dfc2018 or a file's path.",
    )
    return read_scene(name, labels, **keywords)


def load_indian_pines(**keywords: Unpack[ReadKeywords]) -> Scene:
    """Loads tensorly's copy of Indian Pines: AVIRIS, 145 x 145 pixels of 200 bands.

    It is by Baumgardner, Biehl and Landgrebe, under CC BY 3.0.
    """
    from tensorly import datasets

    dataset, path = datasets.load_indian_pines(), Path("indian_pines")
    labels, wavelengths = dataset.ticks
    class_names = dict(enumerate(_INDIAN_PINES_CLASSES, 1))
    return build_scene(
        dataclasses.replace(wrap_array(path, dataset.tensor), wavelengths=np.asarray(wavelengths)),
        dataclasses.replace(wrap_array(path, labels), class_names=class_names),
        create_read_settings(keywords),
    )
