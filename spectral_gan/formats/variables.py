"""Selects the spectra and the labels among a file's arrays, and applies their CF metadata.

The CF conventions are those of netCDF files: `_FillValue`, `scale_factor`, coordinate variables.
"""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from spectral_gan.formats.arrays import Container, Variable, decode_text
from spectral_gan.formats.sources import Georeference, Source
from spectral_gan.formats.wavelengths import WAVELENGTH_NAME, convert_to_nanometres, find_unit

_LABELS_NAME = re.compile(r"(.*_)?(gt|labels?|y|map|class(es)?|ground_?truth)", re.IGNORECASE)
_PRODUCT_NAME = re.compile(r"(surface_)?reflectance(_data)?|radiance", re.IGNORECASE)
_GOOD_BANDS_NAME = re.compile(r"good_wavelengths|bbl", re.IGNORECASE)
_BAND_AXIS = re.compile(rf"bands?|channels?|{WAVELENGTH_NAME.pattern}", re.IGNORECASE)
_X_AXIS = re.compile(r"x|lon(gitude)?|easting", re.IGNORECASE)
_Y_AXIS = re.compile(r"y|lat(itude)?|northing", re.IGNORECASE)
_NO_DATA_ATTRIBUTES = ("_FillValue", "missing_value", "Data_Ignore_Value")


def _get_base_name(name: str) -> str:
    return re.split(r"[./]", name)[-1]


def _get_rank(variable: Variable) -> int:
    """Returns the number of axes longer than 1, as MATLAB stores a vector as a matrix."""
    return sum(size > 1 for size in variable.source.shape)


def _find_names(container: Container, pattern: re.Pattern[str]) -> list[str]:
    return [name for name in container.variables if pattern.fullmatch(_get_base_name(name))]


def _select_name(
    container: Container, requested: str | None, candidates: Sequence[str], setting: str
) -> str:
    """Returns the array whose name or last part is `requested`, or else the only candidate."""
    if requested:
        requested = requested.lstrip("/")
        candidates = [name for name in container.variables if name == requested] or [
            name for name in container.variables if _get_base_name(name) == requested
        ]
    if len(candidates) == 1:
        return candidates[0]
    listed = candidates or sorted(
        container.variables, key=lambda name: -_get_rank(container.variables[name])
    )
    shapes = [f"{name} {container.variables[name].source.shape}" for name in listed[:12]]
    cause = (
        f"{container.path} has no single array named {requested!r}"
        if requested
        else f"Cannot tell which array of {container.path} holds the {setting}"
    )
    raise InputError(
        f"{cause}; give `{setting}=FILE:NAME`. It has {', '.join(shapes) or 'no arrays'}."
    )


def find_spectra_name(container: Container, requested: str | None) -> str:
    """Returns the name of the requested array, or else of the only one with the most axes."""
    ranks = {
        name: _get_rank(item) for name, item in container.variables.items() if not item.is_text
    }
    candidates = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    label_names = _find_names(container, _LABELS_NAME)
    candidates = (
        [name for name in _find_names(container, _PRODUCT_NAME) if name in candidates]
        or [name for name in candidates if name not in label_names]
        or candidates
    )
    return _select_name(container, requested, candidates, "scene")


def open_spectra_variable(container: Container, name: str) -> Source:
    """Returns an array with its bands last, and the band metadata that the file has for it."""
    variable = container.variables[name]
    attributes, shape = variable.attributes, variable.source.shape
    source = dataclasses.replace(
        _add_no_data(variable),
        scale=np.asarray(attributes.get("scale_factor", 1.0), np.float64).ravel(),
        offset=np.asarray(attributes.get("add_offset", 0.0), np.float64).ravel(),
    )
    if len(shape) not in (2, 3):
        return source
    wavelengths = _read_wavelengths(container, name)
    band_axis = _find_band_axis(variable, wavelengths)
    if band_axis is None:  # the labels' shape may still show that the bands come first
        alternative_axes = (*range(1, len(shape)), 0)
        source = dataclasses.replace(source, alternative_axes=alternative_axes)
        band_axis = len(shape) - 1
    else:
        other_axes = [axis for axis in range(len(shape)) if axis != band_axis]
        source = source.transpose_axes((*other_axes, band_axis))
    good_bands_name = _find_band_vector(container, name, _GOOD_BANDS_NAME)
    if good_bands_name:
        flags = container.variables[good_bands_name].source.read_all()
    else:
        flags = np.asarray(attributes.get("good_wavelengths", ()))
    return dataclasses.replace(
        source,
        wavelengths=wavelengths,
        good_bands=flags.ravel() != 0 if flags.size == shape[band_axis] else None,
        georeference=_read_georeference(container, variable, band_axis),
    )


def open_labels_variable(container: Container, requested: str | None, has_spectra: bool) -> Source:
    """Returns the requested array, or else the one named like labels, or else the only one.

    Args:
      has_spectra: whether the spectra come from this file too.
    """
    variables = container.variables
    coordinates = {axis for variable in variables.values() for axis in variable.dimensions}
    candidates = [name for name in _find_names(container, _LABELS_NAME) if name not in coordinates]
    candidates = [name for name in candidates if _get_rank(variables[name]) < 3] or candidates
    if has_spectra and not requested:
        require(
            candidates and len(variables) > 1,
            f"{container.path} has no array named gt, labels or y among "
            f"{format_names(list(variables))}; give `labels=FILE` or `labels=FILE:NAME`.",
        )
    others = [name for name in variables if name not in coordinates and _get_rank(variables[name])]
    variable = variables[_select_name(container, requested, candidates or others, "labels")]
    georeference = _read_georeference(container, variable, band_axis=None)
    return dataclasses.replace(_add_no_data(variable), georeference=georeference)


def _add_no_data(variable: Variable) -> Source:
    declared = [variable.attributes.get(key, ()) for key in _NO_DATA_ATTRIBUTES]
    if variable.is_text:
        return variable.source
    no_data = np.concatenate([np.asarray(value, np.float64).ravel() for value in declared])
    return dataclasses.replace(variable.source, no_data=tuple(no_data))


def _find_band_vector(container: Container, name: str, pattern: re.Pattern[str]) -> str | None:
    """Returns the vector that matches `pattern` and an axis of array `name`, if there is one.

    Of several, it is the only one in the same group or struct as the array.
    """
    shape = container.variables[name].source.shape
    candidates = [
        candidate
        for candidate in _find_names(container, pattern)
        if _get_rank(variable := container.variables[candidate]) == 1
        and max(variable.source.shape) in shape
        and not variable.is_text
    ]
    if len(candidates) > 1:
        group = name.removesuffix(_get_base_name(name))
        candidates = [other for other in candidates if other == group + _get_base_name(other)]
    return candidates[0] if len(candidates) == 1 else None


def _read_wavelengths(container: Container, name: str) -> np.ndarray | None:
    attributes = container.variables[name].attributes
    if vector_name := _find_band_vector(container, name, WAVELENGTH_NAME):
        vector = container.variables[vector_name]
        units = vector.attributes.get("units", vector.attributes.get("Units"))
        unit = decode_text(units) if units else find_unit(_get_base_name(vector_name))
        return convert_to_nanometres(vector.source.read_all(), unit)
    for key in "wavelengths", "wavelength":
        if key in attributes and np.asarray(attributes[key]).dtype.kind in "iuf":
            return convert_to_nanometres(attributes[key])
    return None


def _find_band_axis(variable: Variable, wavelengths: np.ndarray | None) -> int | None:
    """Returns the axis that is named as bands, or else the only one as long as `wavelengths`."""
    names = map(_get_base_name, variable.dimensions)
    axes = [axis for axis, name in enumerate(names) if _BAND_AXIS.fullmatch(name)]
    if not axes and wavelengths is not None:
        axes = [axis for axis, size in enumerate(variable.source.shape) if size == len(wavelengths)]
    return axes[0] if len(axes) == 1 else None


def _read_georeference(
    container: Container, variable: Variable, band_axis: int | None
) -> Georeference | None:
    """Returns the map grid of evenly spaced x and y coordinate variables, in either order."""
    names = [name for axis, name in enumerate(variable.dimensions) if axis != band_axis]
    if len(names) != 2 or not all(name in container.variables for name in names):
        return None
    row_name, column_name = map(_get_base_name, names)
    is_row_y = _Y_AXIS.fullmatch(row_name) and _X_AXIS.fullmatch(column_name)
    if not is_row_y and not (_X_AXIS.fullmatch(row_name) and _Y_AXIS.fullmatch(column_name)):
        return None
    centres = [container.variables[name].source.read_all().astype(np.float64) for name in names]
    if min(map(len, centres)) < 2:
        return None
    steps = [(axis[-1] - axis[0]) / (len(axis) - 1) for axis in centres]
    for axis, step in zip(centres, steps, strict=True):
        is_even = np.allclose(axis, np.linspace(axis[0], axis[-1], len(axis)), 0, abs(step) / 2)
        if not is_even or not step or (axis[0], step) in ((0, 1), (1, 1)):  # or pixel indices
            return None
    from rasterio import Affine

    row_terms = 0, steps[0], centres[0][0] - steps[0] / 2
    column_terms = steps[1], 0, centres[1][0] - steps[1] / 2
    transform = Affine(*(column_terms + row_terms if is_row_y else row_terms + column_terms))
    crs = _read_crs(container, variable)
    if crs is None and row_name.lower().startswith(("lat", "lon")):
        crs = "EPSG:4326"
    return Georeference(transform, crs, tuple(map(len, centres)))


def _read_crs(container: Container, variable: Variable) -> str | None:
    mapping = container.variables.get(decode_text(variable.attributes.get("grid_mapping", "")))
    for key in "crs_wkt", "spatial_ref":
        if mapping and key in mapping.attributes:
            return decode_text(mapping.attributes[key])
    return None
