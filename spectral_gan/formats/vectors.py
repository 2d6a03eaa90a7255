"""Labelled polygons and points in GeoJSON, GeoPackage and shapefiles."""

import dataclasses
import json
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_cell, format_names
from offlabel_core.io.text_files import open_text
from spectral_gan.formats.label_columns import find_label_column, wrap_label_cells
from spectral_gan.formats.sources import Features, Source

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp")

_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\x00\x00\x27\x0a"}
_LONGITUDE_LATITUDE = "EPSG:4326"
_MALFORMED_JSON_ERRORS = AttributeError, LookupError, TypeError, ValueError


class _Layer(NamedTuple):
    geometries: np.ndarray  # [n] shapely geometries, or None
    attributes: dict[str, list[object]]  # [n] values of each
    crs: str | None


def open_vector_labels(path: Path, name: str | None, encoding: str) -> Source:
    """Returns one label for each feature that has a geometry.

    Args:
      name: the attribute that holds the labels. In a file of several layers, LAYER or
        LAYER/ATTRIBUTE.
    """
    import shapely

    if path.suffix.lower() in _SIGNATURES:
        layer, attribute = _read_gdal_layer(path, name)
    else:
        layer, attribute = _read_geojson(path, encoding), name
    is_located = ~(shapely.is_missing(layer.geometries) | shapely.is_empty(layer.geometries))
    require(is_located.any(), f"{path} has no feature with a geometry.")
    largest_x, largest_y = np.abs(shapely.get_coordinates(layer.geometries)).max(axis=0)
    require(np.isfinite(largest_x + largest_y), f"{path} has NaN or infinite coordinates.")
    require(
        layer.crs != _LONGITUDE_LATITUDE or (largest_x <= 360 and largest_y <= 90),
        f"{path} declares or defaults to longitude and latitude, but has coordinates up to "
        f"({largest_x:.0f}, {largest_y:.0f}); save it with its coordinate system.",
    )
    columns = {
        key: [format_cell(values[index]) for index in np.flatnonzero(is_located)]
        for key, values in layer.attributes.items()
    }
    require(columns, f"The features of {path} have no attributes; add one named class.")
    attribute = find_label_column(path, columns, attribute, allow_only_column=True)
    notes = [f"took the labels from attribute {attribute!r}"] if len(columns) > 1 else []
    if not is_located.all():
        notes.append(f"left out {np.sum(~is_located):,} features without a geometry")
    geometries = list(map(shapely.geometry.mapping, layer.geometries[is_located]))
    return dataclasses.replace(
        wrap_label_cells(path, columns[attribute]),
        features=Features(geometries, layer.crs),
        notes=tuple(notes),
    )


def _read_geojson(path: Path, encoding: str) -> _Layer:
    """Reads GeoJSON without GDAL, which skips malformed features and unknown coordinate systems."""
    import shapely

    with open_text(path, encoding) as file:
        try:
            document = json.load(file)
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from error
    require(
        isinstance(document, dict) and isinstance(document.get("features"), list),
        f"{path} is not a GeoJSON FeatureCollection.",
    )
    geometries, records = [], []
    for number, feature in enumerate(document["features"], 1):
        try:
            geometry = feature["geometry"]
            geometries.append(shapely.geometry.shape(geometry) if geometry else None)
            records.append(dict(feature.get("properties") or {}))
        except (shapely.errors.ShapelyError, *_MALFORMED_JSON_ERRORS) as error:
            cause = " ".join(str(error).split())[:100]
            raise InputError(f"Feature {number} of {path} is not valid GeoJSON: {cause}") from error
    keys = dict.fromkeys(key for record in records for key in record)
    attributes = {key: [record.get(key) for record in records] for key in keys}
    return _Layer(np.array(geometries, object), attributes, _parse_crs(path, document.get("crs")))


def _parse_crs(path: Path, member: object) -> str:
    """Returns the coordinate system in a GeoJSON file's `crs` member, which RFC 7946 omits."""
    text = json.dumps(member)
    if member is None or re.search(r'CRS:?84"', text):
        return _LONGITUDE_LATITUDE
    match = re.search(r'EPSG[^"]*[:/](\d+)"', text, re.IGNORECASE)
    if match is None:
        raise InputError(f"The crs of {path} has no EPSG code; name one, such as EPSG:32633.")
    return f"EPSG:{match[1]}"


def _read_gdal_layer(path: Path, name: str | None) -> tuple[_Layer, str | None]:
    """Returns the layer that `name` selects, and the attribute that it names, if any."""
    import pyogrio
    import shapely

    # GDAL selects a driver by content, and some formats refer to other files or to URLs.
    signature = _SIGNATURES[path.suffix.lower()]
    with path.open("rb") as file:
        if file.read(len(signature)) != signature:
            raise OSError(f"it does not start as a {path.suffix} file does")
    try:
        with warnings.catch_warnings(action="ignore"):  # about dropped M values
            layers = [layer for layer, kind in pyogrio.list_layers(path.absolute()) if kind]
            layer_name, attribute = _select_layer(path, layers, name)
            metadata, _, encoded, fields = pyogrio.raw.read(
                path.absolute(), layer=layer_name, force_2d=True
            )
        geometries = shapely.from_wkb(encoded)
    except (RuntimeError, shapely.errors.ShapelyError) as error:  # pyogrio's are RuntimeErrors
        raise OSError(str(error)) from error
    attributes = dict(zip(metadata["fields"], (field.tolist() for field in fields), strict=True))
    return _Layer(geometries, attributes, metadata["crs"]), attribute


def _select_layer(path: Path, layers: list[str], name: str | None) -> tuple[str, str | None]:
    """Splits `name` into a layer and an attribute."""
    layer, _, attribute = (name or "").partition("/")
    if layer in layers and (attribute or len(layers) > 1):
        return layer, attribute or None
    require(
        len(layers) == 1,
        f"{path} has the layers {format_names(layers) or 'none'}; give `labels=FILE:LAYER` or "
        "`labels=FILE:LAYER/ATTRIBUTE`.",
    )
    return layers[0], name
