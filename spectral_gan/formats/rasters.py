"""TIFF, PNG and BMP images, read through GDAL one window at a time."""

import contextlib
import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from offlabel_core.errors import require
from spectral_gan.formats.sources import Georeference, Source, Window
from spectral_gan.formats.wavelengths import (
    convert_to_nanometres,
    get_named_wavelengths,
    parse_band_name,
)

if TYPE_CHECKING:
    from rasterio import DatasetReader

DRIVERS_BY_SUFFIX = {".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG", ".bmp": "BMP"}

_GDAL_CACHE_BYTES = 2**27  # by default GDAL keeps what it has read, up to 5% of all memory
_ALPHA_SAMPLE_SIZE = 512  # rows and columns


def open_dataset(name: str | Path, driver: str) -> "DatasetReader":
    """Opens a GDAL dataset with `driver` only, without a warning if it has no georeference."""
    import rasterio

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(name, driver=driver)


def get_georeference(dataset: "DatasetReader") -> Georeference | None:
    """Returns the dataset's map grid, or None if it has none."""
    if dataset.transform.is_identity:
        return None
    return Georeference(dataset.transform, dataset.crs, dataset.shape)


def open_raster(path: Path, stack: contextlib.ExitStack) -> Source:
    """Opens an image as [rows, columns, bands]. An alpha band masks pixels and is no band."""
    import rasterio

    stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES))
    driver = DRIVERS_BY_SUFFIX[path.suffix.lower()]
    dataset = stack.enter_context(open_dataset(path.absolute(), driver))
    require("complex" not in dataset.dtypes[0], f"{path} holds complex numbers; give real ones.")
    alpha_index = _find_alpha_band(dataset)
    band_indexes = [index for index in dataset.indexes if index != alpha_index]
    has_mask_band = dataset.mask_flag_enums[0] == [rasterio.enums.MaskFlags.per_dataset]

    def read_window(window: Window) -> np.ndarray:
        area = rasterio.windows.Window.from_slices(*window[:2])
        values = np.moveaxis(dataset.read(band_indexes[window[2]], window=area), 0, -1)
        if alpha_index:
            return np.where(dataset.read(alpha_index, window=area)[..., None], values, np.nan)
        if has_mask_band:
            return np.where(dataset.read_masks(1, window=area)[..., None], values, np.nan)
        return values

    source = Source(
        path,
        (*dataset.shape, len(band_indexes)),
        read_window,
        no_data=() if dataset.nodata is None else (dataset.nodata,),
        georeference=get_georeference(dataset),
        notes=(f"used band {alpha_index} of {path.name} as an alpha mask",) if alpha_index else (),
    )
    if len(dataset.subdatasets) > 1:
        return _stack_pages(_add_band_metadata(source, dataset, band_indexes), dataset)
    return _add_band_metadata(source, dataset, band_indexes)


def _find_alpha_band(dataset: "DatasetReader") -> int | None:
    """Returns the index (from 1) of the band that holds transparency, if there is one."""
    from rasterio.enums import ColorInterp

    if ColorInterp.alpha not in dataset.colorinterp:
        return None
    index = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if dataset.driver == "GTiff" and dataset.count == 4 and dataset.dtypes[0] == "uint8":
        # By default GDAL tags any four 8-bit bands as RGBA, even if the last is near infrared.
        sample_shape = tuple(min(size, _ALPHA_SAMPLE_SIZE) for size in dataset.shape)
        sample = dataset.read(index, out_shape=sample_shape)
        if np.sum(sample == 255) <= np.sum((sample > 0) & (sample < 255)):
            return None
    return index


def _add_band_metadata(source: Source, dataset: "DatasetReader", indexes: list[int]) -> Source:
    tags = [{key.lower(): value for key, value in dataset.tags(i).items()} for i in indexes]
    micrometres = [dataset.tags(i, ns="IMAGERY").get("CENTRAL_WAVELENGTH_UM") for i in indexes]
    if all("wavelength" in band_tags for band_tags in tags):
        unit = tags[0].get("wavelength_units") or dataset.tags().get("wavelength_units")
        wavelengths = convert_to_nanometres([band_tags["wavelength"] for band_tags in tags], unit)
    elif all(micrometres):
        wavelengths = convert_to_nanometres(micrometres, "um")
    else:
        descriptions = dataset.descriptions
        wavelengths = get_named_wavelengths(
            [parse_band_name(descriptions[index - 1] or "") for index in indexes]
        )
    return dataclasses.replace(
        source,
        scale=np.array(dataset.scales)[np.array(indexes) - 1],
        offset=np.array(dataset.offsets)[np.array(indexes) - 1],
        good_bands=np.array([float(band_tags.get("bbl", 1)) != 0 for band_tags in tags]),
        wavelengths=wavelengths,
    )


def _stack_pages(first_page: Source, dataset: "DatasetReader") -> Source:
    """Returns a multi-page TIFF with one band for each page that has the first page's size."""
    from rasterio.windows import Window as RasterWindow

    page_names = []
    for name in dataset.subdatasets:
        with open_dataset(name, "GTiff") as page:
            if (page.shape, page.count) == (dataset.shape, dataset.count):
                page_names.append(name)
    notes = first_page.notes
    if ignored_count := len(dataset.subdatasets) - len(page_names):
        notes += (f"ignored {ignored_count} pages of {first_page.path.name} with another size",)
    if len(page_names) == 1:
        return dataclasses.replace(first_page, notes=notes)
    require(
        dataset.count == 1,
        f"{first_page.path} has {len(page_names)} pages of {dataset.count} bands each; "
        "save one page, or one band on each page.",
    )

    def read_window(window: Window) -> np.ndarray:
        area, bands = RasterWindow.from_slices(*window[:2]), []
        for name in page_names[window[2]]:
            # Keeping every page open could exceed the limit on file descriptors.
            with open_dataset(name, "GTiff") as page:
                bands.append(page.read(1, window=area))
        return np.stack(bands, axis=-1)

    return dataclasses.replace(
        first_page,
        shape=(*dataset.shape, len(page_names)),
        read_window=read_window,
        good_bands=None,
        wavelengths=None,
        # tifffile writes an array [rows, columns, bands] with one page for each row.
        alternative_axes=None if first_page.georeference else (2, 0, 1),
        notes=notes,
    )
