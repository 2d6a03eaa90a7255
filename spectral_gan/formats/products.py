"""The HDF5 layouts of EMIT, NEON and PRISMA, where they go beyond the CF conventions."""

import dataclasses
import re

import numpy as np

from spectral_gan.formats import envi
from spectral_gan.formats.arrays import Attributes, Container, decode_text
from spectral_gan.formats.sources import Georeference, Source, Swath, Window
from spectral_gan.formats.variables import find_spectra_name, open_spectra_variable

_PRISMA_CUBE = re.compile(r"HDFEOS/SWATHS/PRS_L\w+_HCO/Data Fields/(VNIR|SWIR)_Cube")
_PRISMA_MAX_COUNT = 65535  # the stored number that level 2 maps to its maximum


def open_product(container: Container, requested: str | None) -> Source:
    """Returns the spectra of a file of arrays, with the metadata of any product that it is.

    Args:
      requested: the name of an array. By default PRISMA's two cubes are joined.
    """
    prisma_names = list(filter(_PRISMA_CUBE.fullmatch, container.variables))
    if prisma_names and not requested:
        return _open_prisma(container, prisma_names)
    name = find_spectra_name(container, requested)
    if name in prisma_names:
        return _open_prisma(container, [name])
    source = open_spectra_variable(container, name)
    if name.endswith("Reflectance/Reflectance_Data"):
        return _add_neon_metadata(source, container, name)
    if "location/glt_x" in container.variables and "geotransform" in container.attributes.get(
        "", ()
    ):
        return dataclasses.replace(source, georeference=_get_emit_georeference(container))
    return source


def _get_number(attributes: Attributes, key: str) -> float:
    return np.asarray(attributes[key], np.float64).item()


def _get_emit_georeference(container: Container) -> Georeference:
    """Returns the map grid of EMIT's geometry lookup table, whose indices count from 1."""
    from rasterio import Affine

    attributes = container.attributes[""]
    rows, columns = (container.variables[f"location/glt_{axis}"].source for axis in "yx")
    return Georeference(
        Affine.from_gdal(*np.asarray(attributes["geotransform"], np.float64)),
        decode_text(attributes.get("spatial_ref", "EPSG:4326")),
        rows.shape,
        Swath(
            lambda: rows.read_all().astype(np.int32) - 1,
            lambda: columns.read_all().astype(np.int32) - 1,
        ),
    )


def _add_neon_metadata(source: Source, container: Container, name: str) -> Source:
    group = name.removesuffix("/Reflectance_Data")
    attributes = container.variables[name].attributes
    if "Scale_Factor" in attributes:  # a divisor, unlike CF's scale_factor
        source = dataclasses.replace(source, scale=1 / _get_number(attributes, "Scale_Factor"))
    if source.wavelengths is not None:
        good_bands = np.ones(len(source.wavelengths), bool)
        for key, value in container.attributes[group].items():
            if re.fullmatch(r"Band_Window_\d+_Nanometers", key):  # water vapour absorption
                low, high = np.asarray(value, np.float64)
                good_bands &= (source.wavelengths < low) | (source.wavelengths > high)
        source = dataclasses.replace(source, good_bands=good_bands)

    def read_coordinate_system(key: str) -> str:
        variable = container.variables.get(f"{group}/Metadata/Coordinate_System/{key}")
        return decode_text(variable.source.read_all()) if variable else ""

    map_info, epsg_code = map(read_coordinate_system, ("Map_Info", "EPSG Code"))
    header = {"map info": map_info.strip("{ }").split(",")} if map_info else {}
    georeference = envi.parse_georeference(header, source.shape)
    if georeference and epsg_code:
        georeference = georeference._replace(crs=f"EPSG:{epsg_code}")
    return dataclasses.replace(source, georeference=georeference)


def _open_prisma(container: Container, names: list[str]) -> Source:
    """Joins cubes [rows, bands, columns] into one image whose bands ascend in wavelength."""
    attributes = container.attributes[""]
    cubes = [container.variables[name].source.transpose_axes((0, 2, 1)) for name in names]
    detectors = ["Vnir" if name.endswith("VNIR_Cube") else "Swir" for name in names]
    band_counts = [cube.shape[2] for cube in cubes]
    scalings = [_get_prisma_scaling(attributes, detector) for detector in detectors]
    scale, offset = np.repeat(scalings, band_counts, axis=0).T
    wavelengths = np.concatenate(
        [np.asarray(attributes[f"List_Cw_{detector}"], np.float64) for detector in detectors]
    )
    if len(wavelengths) != sum(band_counts):
        raise ValueError(f"it lists {len(wavelengths)} wavelengths for {sum(band_counts)} bands")
    order = np.argsort(wavelengths, kind="stable")

    def read_window(window: Window) -> np.ndarray:
        parts = [cube.read_window((*window[:2], slice(0, cube.shape[2]))) for cube in cubes]
        values = np.concatenate(parts, axis=-1, dtype=np.float32)
        values[~values.any(axis=-1)] = np.nan  # outside the footprint every band is 0
        return values[..., order[window[2]]]

    shape = (*cubes[0].shape[:2], len(order))
    return Source(
        container.path,
        shape,
        read_window,
        scale=scale[order],
        offset=offset[order],
        good_bands=wavelengths[order] > 0,  # a band that was not acquired has wavelength 0
        wavelengths=wavelengths[order],
        georeference=_get_prisma_georeference(attributes, shape),
    )


def _get_prisma_scaling(attributes: Attributes, detector: str) -> tuple[float, float]:
    """Returns the scale and offset of a detector, at level 2 or else at level 1."""
    if f"L2Scale{detector}Max" in attributes:
        low, high = (_get_number(attributes, f"L2Scale{detector}{end}") for end in ("Min", "Max"))
        return (high - low) / _PRISMA_MAX_COUNT, low
    if f"ScaleFactor_{detector}" in attributes:
        divisor = _get_number(attributes, f"ScaleFactor_{detector}")
        return 1 / divisor, -_get_number(attributes, f"Offset_{detector}")
    return 1.0, 0.0


def _get_prisma_georeference(attributes: Attributes, shape: tuple[int, ...]) -> Georeference | None:
    """Returns the map grid of level 2D, whose corner attributes are the centres of pixels."""
    keys = [
        f"Product_{end}corner_{axis}" for end in ("UL", "LR") for axis in ("easting", "northing")
    ]
    if not all(key in attributes for key in ("Epsg_Code", *keys)) or min(shape[:2]) < 2:
        return None
    from rasterio.transform import from_origin

    west, north, east, south = (_get_number(attributes, key) for key in keys)
    height, width = (north - south) / (shape[0] - 1), (east - west) / (shape[1] - 1)
    transform = from_origin(west - width / 2, north + height / 2, width, height)
    return Georeference(transform, f"EPSG:{_get_number(attributes, 'Epsg_Code'):.0f}", shape[:2])
