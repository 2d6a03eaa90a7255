"""Extracts selected spectra from a source, in physical units and without missing values."""

from typing import NamedTuple

import numpy as np

from offlabel_core.errors import require
from spectral_gan.data import summaries
from spectral_gan.data.options import ReadSettings
from spectral_gan.data.scaling import StoredUnits
from spectral_gan.data.scenes import MAX_BANDS
from spectral_gan.formats.opening import translate_read_errors
from spectral_gan.formats.sources import Source, require_size_limit

_VALUES_PER_BLOCK = 2**23
# Values that files use for missing data without declaring them.
_NO_DATA_MARKERS = (-32768, -32767, -9999)
# These can also be measurements, so they count only if no other value comes within a factor of 2.
_ISOLATED_NO_DATA_MARKERS = (-99999, -999, 65535, 32767, 9999)
# Beyond this lie the fill values of netCDF (9.97e36), USGS (-1.23e34) and GDAL (-3.4e38).
_MAX_MAGNITUDE = 1e30


class Spectra(NamedTuple):
    """The valid spectra of a file."""

    values: np.ndarray  # [n, bands] float32
    positions: np.ndarray  # [n, 2] rows and columns of an image, or [n, 1] rows of a table
    shape: tuple[int, ...]  # of the file, with all its bands
    bands: np.ndarray  # [bands] indices of the kept bands in the file
    wavelengths: np.ndarray | None  # [bands] nanometres
    notes: tuple[str, ...]  # what was dropped or changed, one clause each
    stored_units: StoredUnits | None  # None if `values` are the stored numbers


def extract_spectra(source: Source, is_selected: np.ndarray, settings: ReadSettings) -> Spectra:
    """Reads the spectra where `is_selected` ([rows, columns] or [n]) is true.

    Raises:
      InputError: they exceed a limit, or all of them have missing values.
    """
    band_count, notes = source.shape[-1], list(source.notes)
    require(
        band_count <= MAX_BANDS,
        f"{source.path} has {band_count:,} bands and the limit is {MAX_BANDS:,}; "
        "put the bands last.",
    )
    with translate_read_errors(source.path):
        values = _read_selected(source, is_selected)
        scale, offset = (np.broadcast_to(x, band_count) for x in (source.scale, source.offset))
    is_good = np.ones(band_count, bool) if source.good_bands is None else source.good_bands
    is_missing, markers = _find_missing(values, is_good, source.no_data, settings.no_data)
    if markers:
        notes.append(f"treated {' and '.join(markers)} as missing (`no_data` sets another value)")

    # A band that most spectra lack is dropped, so that those spectra can stay.
    has_data = ~np.asarray(is_missing.all(axis=1, where=is_good))
    is_good = is_good & (2 * is_missing.sum(axis=0, where=has_data[:, None]) <= has_data.sum())
    is_valid = has_data & ~is_missing.any(axis=1, where=is_good) & is_good.any()
    require(
        is_valid.any(),
        f"Every selected spectrum of {source.path} has missing values or only bad bands; check "
        "`no_data` and the file's no-data value.",
    )
    is_image = is_selected.ndim == 2
    if invalid_count := int(np.sum(~is_valid)):
        invalid = summaries.format_spectrum_count(invalid_count, is_image)
        notes.append(f"left out {invalid} with missing values")

    band_indices = np.arange(band_count) if settings.as_stored else np.flatnonzero(is_good)
    scale, offset = scale[band_indices], offset[band_indices]
    is_scaled = not settings.as_stored and bool(np.any(scale != 1) or np.any(offset))
    changes = [f"dropped {band_count - len(band_indices)} of {band_count} bands as bad or missing"]
    changes = changes if len(band_indices) < band_count else []
    changes += [f"applied the scale factor {scale[0]:g}"] if is_scaled else []
    stored_units = None
    if changes:
        notes.append(f"{' and '.join(changes)} (`as_stored=true` keeps the stored numbers)")
        fill_values = np.nan_to_num(values[is_valid.argmax()], posinf=0, neginf=0)
        stored_units = StoredUnits(band_indices, np.where(scale, scale, 1), offset, fill_values)
    if len(band_indices) < band_count or invalid_count:
        values = values[np.ix_(is_valid, band_indices)]
    if zero_count := int(np.sum(~values.any(axis=1))):
        zeros = summaries.format_spectrum_count(zero_count, is_image)
        notes.append(f"kept {zeros} of only zeros (`no_data=0` drops them)")
    if is_scaled:
        values *= scale
        values += offset
    if settings.as_stored:
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)

    wavelengths = None
    if source.wavelengths is not None and len(source.wavelengths) == band_count:
        wavelengths = source.wavelengths[band_indices]
    positions = np.argwhere(is_selected)[is_valid]
    return Spectra(
        values, positions, source.shape, band_indices, wavelengths, tuple(notes), stored_units
    )


def _read_selected(source: Source, is_selected: np.ndarray) -> np.ndarray:
    """Returns the stored values [n, bands] as float32, reading a block of rows at a time."""
    shape = int(is_selected.sum()), source.shape[-1]
    require_size_limit(source.path, shape)
    values, filled_count = np.empty(shape, np.float32), 0
    rows_per_block = max(1, _VALUES_PER_BLOCK // int(np.prod(source.shape[1:])))
    for first_row in range(0, len(is_selected), rows_per_block):
        indices = np.nonzero(is_selected[first_row : first_row + rows_per_block])
        if not indices[0].size:
            continue
        bounding_box = tuple(
            slice(start + int(axis.min()), start + int(axis.max()) + 1)
            for start, axis in zip((first_row, 0), indices, strict=False)
        )
        block = source.read_window((*bounding_box, slice(0, shape[1])))[is_selected[bounding_box]]
        require(block.dtype.kind in "biuf", f"{source.path} holds {block.dtype}, not real numbers.")
        with np.errstate(over="ignore"):
            values[filled_count : filled_count + len(block)] = block
        filled_count += len(block)
    return values


def _find_missing(
    values: np.ndarray, is_good: np.ndarray, declared: tuple[float, ...], requested: float | None
) -> tuple[np.ndarray, list[str]]:
    """Returns which `values` are missing, and the undeclared markers found in the good bands."""
    is_missing, markers = ~np.isfinite(values), list[str]()
    with np.errstate(over="ignore"):
        for no_data in declared if requested is None else (*declared, requested):
            is_missing |= values == np.float32(no_data)
    if requested is not None:
        return is_missing, markers

    def compute_range(is_excluded: np.ndarray) -> tuple[float, float]:
        is_included = ~is_excluded & is_good
        return values.min(where=is_included, initial=0), values.max(where=is_included, initial=0)

    low, high = compute_range(is_missing)
    if max(-low, high) > _MAX_MAGNITUDE:
        markers.append(f"{max(low, high, key=abs):.3g}")
        is_missing |= (values < -_MAX_MAGNITUDE) | (values > _MAX_MAGNITUDE)
        low, high = compute_range(is_missing)
    for marker in _NO_DATA_MARKERS + _ISOLATED_NO_DATA_MARKERS:
        if not low <= marker <= high:
            continue
        is_marker = (values == marker) & is_good & ~is_missing
        if not is_marker.any():
            continue
        other_low, other_high = compute_range(is_missing | is_marker)
        if marker in _NO_DATA_MARKERS or not 2 * other_low <= marker <= 2 * other_high:
            markers.append(str(marker))
            is_missing |= is_marker
    return is_missing, markers
