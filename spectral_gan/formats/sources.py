"""What every format reader returns: stored values, read on demand, and the file's metadata."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offlabel_core.errors import require

if TYPE_CHECKING:
    from rasterio import Affine
    from rasterio.crs import CRS

MAX_VALUES = 2**30

Window = tuple[slice, ...]  # one slice for each axis, with explicit start and stop
WindowReader = Callable[[Window], np.ndarray]
Columns = Mapping[str, Sequence[str]]  # the cells of a table's columns, by header


class Swath(NamedTuple):
    """The lookup table from a map grid to an image in sensor geometry. -1 is outside the image."""

    read_rows: Callable[[], np.ndarray]  # returns [map_rows, map_columns] image rows
    read_columns: Callable[[], np.ndarray]


class Georeference(NamedTuple):
    """A map grid, which is the image's own grid unless `swath` is given."""

    transform: "Affine"  # from (column, row) to map coordinates
    crs: "CRS | str | None"
    shape: tuple[int, ...]  # rows and columns
    swath: Swath | None = None


class Features(NamedTuple):
    """The geometries of a vector file, one for each label."""

    geometries: Sequence[Mapping[str, object]]  # GeoJSON-like
    crs: str | None


@dataclasses.dataclass(frozen=True)
class Source:
    """An image [rows, columns, bands], a table [n, bands], or the labels of either.

    Attributes:
      read_window: returns the stored values in a window. Masked values are NaN.
      no_data: the stored values that the file declares to be missing.
      scale, offset: physical values are `stored * scale + offset`; a number or [bands].
      good_bands: [bands] bool, false where the file marks a band as bad.
      wavelengths: [bands] in nanometres.
      alternative_axes: a permutation of the axes that the format equally allows.
      columns: a table's columns other than its bands or labels, such as the spectra's names.
      notes: what the reader dropped or inferred, one clause each.
    """

    path: Path
    shape: tuple[int, ...]
    read_window: WindowReader
    no_data: tuple[float, ...] = ()
    scale: float | np.ndarray = 1.0
    offset: float | np.ndarray = 0.0
    good_bands: np.ndarray | None = None
    wavelengths: np.ndarray | None = None
    alternative_axes: tuple[int, ...] | None = None
    georeference: Georeference | None = None
    features: Features | None = None
    class_names: Mapping[int, str] = dataclasses.field(default_factory=dict)
    columns: Columns = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def read_all(self) -> np.ndarray:
        """Returns every value, or raises `InputError` if there are more than `MAX_VALUES`."""
        require_size_limit(self.path, self.shape)
        return self.read_window(tuple(slice(0, size) for size in self.shape))

    def transpose_axes(self, axes: Sequence[int]) -> "Source":
        """Returns a view with the axes permuted as by `numpy.transpose`."""

        def read_window(window: Window) -> np.ndarray:
            stored_window = tuple(window[axis] for axis in np.argsort(axes))
            return self.read_window(stored_window).transpose(axes)

        shape = tuple(self.shape[axis] for axis in axes)
        return dataclasses.replace(
            self, shape=shape, read_window=read_window, alternative_axes=None
        )


def wrap_array(path: Path, values: np.ndarray) -> Source:
    """Returns a `Source` without metadata for values that are already in memory."""
    return Source(path, values.shape, values.__getitem__)


def require_size_limit(path: Path, shape: Sequence[int]) -> None:
    """Raises `InputError` if an array of `shape` has more than `MAX_VALUES` values."""
    require(
        np.prod(shape, dtype=float) <= MAX_VALUES,
        f"{path} needs {' x '.join(map(str, shape))} values in memory, over the limit of "
        f"{MAX_VALUES:,}; crop it or label fewer pixels.",
    )
