"""Creates and saves Matplotlib figures in one style. Matplotlib is imported on first use."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from offlabel_core.io import files

_DPI = 110
_STYLE: dict = {
    "text.parse_math": False,  # a class named "$x$" is drawn literally
    "axes.titley": 1.0,  # automatic placement measures every tick label on each draw
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}


@contextlib.contextmanager
def create_figure(
    destination: Path | BinaryIO,
    rows: int = 1,
    columns: int = 1,
    panel: tuple[float, float] = (4.2, 3.0),
    file_format: str | None = None,
) -> Iterator[np.ndarray]:
    """Yields a flat array of `rows * columns` axes, and saves the figure when the block ends.

    Args:
      destination: a path, which is written atomically, or a binary file object.
      rows: the number of rows of panels.
      columns: the number of columns of panels.
      panel: the width and height of each panel, in inches.
      file_format: such as "svg"; by default, the path's suffix, or PNG for a file object.
    """
    import matplotlib
    from matplotlib import ticker
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        layout = ConstrainedLayoutEngine()
        figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), dpi=_DPI, layout=layout)
        yield figure.subplots(rows, columns, squeeze=False).ravel()
        for axes in figure.axes:
            for axis in axes.xaxis, axes.yaxis:
                # The default labels of a log axis need mathtext, which the style disables.
                if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
                    axis.set_major_formatter("{x:,g}")
                    axis.set_minor_formatter(ticker.NullFormatter())
        # With a layout engine attached, `savefig` would draw the figure twice.
        layout.execute(figure)
        figure.set_layout_engine(None)
        if isinstance(destination, os.PathLike):
            with files.write_atomically(destination) as temporary_path:
                figure.savefig(temporary_path, dpi=_DPI, format=file_format)
        else:
            figure.savefig(destination, dpi=_DPI, format=file_format)
