"""The University of Houston scene of the 2018 IEEE GRSS Data Fusion Contest."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Unpack

import numpy as np

from offlabel_core.errors import require
from offlabel_core.io import paths
from spectral_gan.data.options import ReadKeywords, create_read_settings
from spectral_gan.data.scenes import Scene
from spectral_gan.formats.opening import locate_file, open_labels, open_spectra
from spectral_gan.formats.reading import build_scene
from spectral_gan.formats.sources import Source, Window

CLASS_NAMES = (
    *("healthy grass", "stressed grass", "artificial turf", "evergreen trees", "deciduous trees"),
    *("bare earth", "water", "residential buildings", "non-residential buildings", "roads"),
    *("sidewalks", "crosswalks", "major thoroughfares", "highways", "railways"),
    *("paved parking", "unpaved parking", "cars", "trains", "stadium seats"),
)
_BAND_COUNT = 48  # the files have two more, which are not spectral
_LABELLED_SHAPE = 601, 2384  # in pixels of 1 m; the labels have 0.5 m
# The row and column at which the labelled area starts in the cube of each release.
_ORIGIN_BY_CUBE_NAME = {
    "20170218_UH_CASI_S4_NAD83.hdr": (601, 596),
    "2018_IEEE_GRSS_DFC_HSI_TR.hdr": (0, 0),
}
_LABELS_NAMES = ("2018_IEEE_GRSS_DFC_GT_TR.tif", "2018_IEEE_GRSS_DFC_GT_TR.hdr")


def read_dfc2018(data_dir: str | Path, **keywords: Unpack[ReadKeywords]) -> Scene:
    """Reads the training area of either release, with its first 48 bands as stored.

    Args:
      data_dir: a directory or gs:// URL with the release's files anywhere below it.
      keywords: as in `read_scene`.
    """
    settings = create_read_settings(keywords | {"as_stored": True})
    directory = paths.to_path(data_dir)
    files = {path.name.lower(): path for path in sorted(paths.list_files(directory))}
    cube_name, labels_name = (
        next((name for name in names if name.lower() in files), "")
        for names in (_ORIGIN_BY_CUBE_NAME, _LABELS_NAMES)
    )
    require(
        cube_name and labels_name,
        f"DFC2018 needs {' or '.join(_ORIGIN_BY_CUBE_NAME)} with its data file, and "
        f"{_LABELS_NAMES[0]}, under {directory}; register with the IEEE GRSS Data Fusion Contest "
        "and unpack them there.",
    )
    (top, left), (height, width) = _ORIGIN_BY_CUBE_NAME[cube_name], _LABELLED_SHAPE
    with contextlib.ExitStack() as stack:
        cube = open_spectra(locate_file(files[cube_name.lower()]), settings, stack)
        labels = open_labels(locate_file(files[labels_name.lower()]), cube, settings, stack)
        require(
            labels.shape == (2 * height, 2 * width, 1)
            and np.all(np.array(cube.shape) >= (top + height, left + width, _BAND_COUNT)),
            f"The files under {directory} have shapes {cube.shape} and {labels.shape}, unlike the "
            "official ones; give them as `scene=FILE` and `labels=FILE`.",
        )

        def read_labelled_area(window: Window) -> np.ndarray:
            rows, columns, bands = window
            rows = slice(top + rows.start, top + rows.stop)
            columns = slice(left + columns.start, left + columns.stop)
            return cube.read_window((rows, columns, bands))

        labelled_area = Source(
            cube.path,
            (height, width, _BAND_COUNT),
            read_labelled_area,
            cube.no_data,
            wavelengths=None if cube.wavelengths is None else cube.wavelengths[:_BAND_COUNT],
        )
        subsampled_labels = Source(
            labels.path,
            (height, width),
            lambda window: labels.read_all()[::2, ::2, 0][window],
            labels.no_data,
            class_names=dict(enumerate(CLASS_NAMES, 1)),
        )
        scene = build_scene(labelled_area, subsampled_labels, settings)
    return dataclasses.replace(scene, name="dfc2018")
