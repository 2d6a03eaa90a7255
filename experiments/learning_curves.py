"""Plots a run's metrics against the training step."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from offlabel_core.reporting.figures import create_figure
from offlabel_core.training.algorithm import Info


def plot_learning_curves(
    path: Path, rows: Sequence[Info], panels: Mapping[str, Sequence[str]], title: str = ""
) -> None:
    """Saves a figure of learning curves, with one line for each metric and run of a sweep.

    Args:
      path: the image file.
      rows: the metrics of each chunk of steps, including "step".
      panels: the names of the metrics to plot, by panel title.
      title: the figure's title.
    """
    with create_figure(path, columns=len(panels)) as all_axes:
        all_axes[0].figure.suptitle(title)
        for axes, (panel_title, metrics) in zip(all_axes, panels.items(), strict=True):
            for colour_index, metric in enumerate(metrics):
                if points := [(row["step"], row[metric]) for row in rows if metric in row]:
                    lines = axes.plot(*zip(*points, strict=True), ".-", color=f"C{colour_index}")
                    lines[0].set_label(metric.replace("_", " "))
            axes.set(xlabel="step", title=panel_title)
            if axes.lines:
                axes.legend()
