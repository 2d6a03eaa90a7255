"""Locates a file and opens it with the reader for its format."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError, OfflabelError, require
from offlabel_core.io import paths
from offlabel_core.io.tables import SPREADSHEET_SUFFIXES, TABLE_SUFFIXES, list_sheet_names
from offlabel_core.io.text_files import get_format_suffix
from spectral_gan.data.options import ReadSettings
from spectral_gan.formats import arrays, envi, label_columns, products, rasters, tables, vectors
from spectral_gan.formats.sources import Source
from spectral_gan.formats.variables import open_labels_variable

_TABLE_SUFFIXES = (*TABLE_SUFFIXES, ".txt")
_MAX_CAUSE_LENGTH = 160


class Location(NamedTuple):
    """A local file, and the array, column or attribute in it that the user named."""

    path: Path
    name: str | None = None
    sheet_name: str | None = None


def locate_file(argument: str | Path) -> Location:
    """Parses FILE, FILE:NAME or FILE:SHEET/NAME, and downloads a bucket's file and its sidecars."""
    path, name = paths.to_path(argument), None
    if not path.exists() and (match := re.fullmatch(r"(.+\.\w+):(.+)", str(argument))):
        path, name = paths.to_path(match[1]), match[2]
    require(path.is_file(), f"{path} is not a file.")
    if (
        paths.is_url(path)
        and get_format_suffix(path) not in arrays.ARRAY_SUFFIXES + _TABLE_SUFFIXES
    ):
        # Sidecars share the file's stem: ENVI header or data, world file, a shapefile's parts.
        for sibling in path.parent.iterdir():
            is_sidecar = f"{sibling.name}.".lower().startswith(f"{path.stem}.".lower())
            if is_sidecar and sibling != path and sibling.is_file():
                paths.download(sibling)
    path = paths.download(path)
    if name and get_format_suffix(path) in SPREADSHEET_SUFFIXES:
        sheet_name, _, column = name.partition("/")  # a sheet's name cannot contain a slash
        if sheet_name in list_sheet_names(path):
            return Location(path, column or None, sheet_name)
    return Location(path, name)


@contextlib.contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Converts the exceptions that format libraries raise on a damaged file to `InputError`."""
    from scipy.io.matlab import MatReadError

    try:
        yield
    except OfflabelError:
        raise
    except (
        *(OSError, ValueError, EOFError, LookupError, TypeError),
        *(MatReadError, zipfile.BadZipFile, zlib.error),
    ) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:_MAX_CAUSE_LENGTH]
        raise InputError(f"Cannot read {path}, which may be damaged: {cause}") from error


def _is_table(path: Path) -> bool:
    return get_format_suffix(path) in _TABLE_SUFFIXES


def _is_container(path: Path) -> bool:
    return path.suffix.lower() in arrays.ARRAY_SUFFIXES or arrays.has_container_signature(path)


def _open_image(location: Location, encoding: str, stack: contextlib.ExitStack) -> Source:
    path, suffix = location.path, location.path.suffix.lower()
    require(not location.name, f"{path} has no named parts; remove ':{location.name}'.")
    if suffix in rasters.DRIVERS_BY_SUFFIX:
        return rasters.open_raster(path, stack)
    require(
        suffix not in (".jpg", ".jpeg"),
        f"{path} is a JPEG image, whose compression changes values; use a PNG or TIFF original.",
    )
    if suffix == ".hdr":
        data_path = envi.find_data_file(path)
        require(
            data_path.suffix.lower() not in rasters.DRIVERS_BY_SUFFIX
            and not _is_container(data_path),
            f"{data_path} is not the raw data that an ENVI header describes; give that file "
            f"instead of {path.name}.",
        )
        return envi.open_envi(path, data_path, encoding, stack)
    if header_path := envi.find_header_file(path):
        return envi.open_envi(header_path, path, encoding, stack)
    raise InputError(
        f"Cannot tell the format of {path}; give a TIFF, MATLAB, NumPy, HDF5, netCDF, CSV or "
        f"Excel file with its usual suffix, or put the ENVI header {path.stem}.hdr beside it."
    )


def open_spectra(
    location: Location,
    settings: ReadSettings,
    stack: contextlib.ExitStack,
    label_column: str | None = None,
) -> Source:
    """Opens an image [rows, columns, bands] or a table [n, bands] until `stack` is closed.

    Args:
      label_column: in a table, a column that is not a band.
    """
    path = location.path
    with translate_read_errors(path):
        if _is_table(path):
            require(
                not location.name,
                f"{path} is a table without a sheet {location.name!r}; name its label column as "
                "`labels=FILE:COLUMN`.",
            )
            source = tables.open_table(path, settings, label_column, location.sheet_name)
        elif _is_container(path):
            source = products.open_product(arrays.open_container(path, stack), location.name)
        else:
            source = _open_image(location, settings.encoding, stack)
    require(
        len(source.shape) in (2, 3) and all(source.shape),
        f"{path} has shape {source.shape}; give [rows, columns, bands] or [n, bands].",
    )
    return source


def open_labels(
    location: Location, spectra: Source, settings: ReadSettings, stack: contextlib.ExitStack
) -> Source:
    """Opens the labels of `spectra`, which may be in the same file, until `stack` is closed."""
    path, name, sheet_name = location
    is_same_file = path.samefile(spectra.path)
    with translate_read_errors(path):
        if _is_table(path) and is_same_file and not sheet_name:
            return label_columns.get_own_labels(spectra, name)
        if _is_table(path):
            return label_columns.open_label_table(
                path, name, settings.encoding, spectra.shape[0], sheet_name
            )
        if _is_container(path):
            return open_labels_variable(arrays.open_container(path, stack), name, is_same_file)
        if get_format_suffix(path) in vectors.VECTOR_SUFFIXES:
            return vectors.open_vector_labels(path, name, settings.encoding)
        labels = _open_image(location, settings.encoding, stack)
    require(
        not labels.path.samefile(spectra.path),
        f"{path} holds no labels; give their file as `labels=FILE`.",
    )
    return labels
