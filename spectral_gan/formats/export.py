"""Writes spectra to NumPy, CSV or ENVI files, one block at a time."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io import paths
from offlabel_core.io.files import write_atomically
from spectral_gan.formats import envi

EXPORT_SUFFIXES = (".npy", ".csv", ".sli")


def list_export_paths(path: Path) -> list[Path]:
    """Returns the files that `export_spectra(path, ...)` writes: `path` and any header.

    Raises:
      InputError: the suffix is not supported, or the header's name belongs to an image.
    """
    suffix, header_path = path.suffix.lower(), path.with_suffix(".hdr")
    require(
        suffix in EXPORT_SUFFIXES,
        f"Cannot write {path}; end its name with one of {', '.join(EXPORT_SUFFIXES)}.",
    )
    if suffix != ".sli":
        return [path]
    require(
        not header_path.exists() or _is_library_header(header_path),
        f"Writing {path} would replace {header_path}, which is not the header of a spectral "
        "library; choose another name.",
    )
    return [path, header_path]


def _is_library_header(path: Path) -> bool:
    try:
        # The file type is ASCII, and Latin-1 decodes any bytes around it.
        return envi.is_library(envi.read_header(paths.download(path), "latin-1"))
    except InputError:
        return False


def export_spectra(
    path: str | Path,
    blocks: Iterable[np.ndarray],
    count: int,
    wavelengths: np.ndarray | None = None,
) -> None:
    """Writes `count` spectra as float32, replacing any file at `path` only if all are written.

    Args:
      path: a .npy file, a .csv file, or a .sli file (an ENVI library, with a .hdr beside it).
      blocks: arrays [n, bands] with `count` rows in all.
      wavelengths: [bands] in nanometres.

    Raises:
      InputError: as `list_export_paths` does.
      ValueError: `blocks` does not have `count` rows.
    """
    data_path, *header_paths = list_export_paths(paths.to_path(path))
    suffix, blocks = data_path.suffix.lower(), iter(blocks)
    first_block = next(blocks, None)
    if first_block is None:
        raise ValueError("There are no spectra to write.")
    band_count, written_count = first_block.shape[1], 0
    with contextlib.ExitStack() as stack:
        for header_path in header_paths:
            temporary_path = stack.enter_context(write_atomically(header_path))
            _write_library_header(temporary_path, count, band_count, wavelengths)
        file = stack.enter_context(stack.enter_context(write_atomically(data_path)).open("wb"))
        if suffix == ".npy":
            layout = {"descr": "<f4", "fortran_order": False, "shape": (int(count), band_count)}
            np.lib.format.write_array_header_1_0(file, layout)
        if suffix == ".csv":
            file.write(_format_csv_header(band_count, wavelengths).encode())
        for block in itertools.chain([first_block], blocks):
            values = np.asarray(block, "<f4").reshape(len(block), band_count)
            if suffix == ".csv":
                np.savetxt(file, values, "%.9g", ",")
            else:
                file.write(values.tobytes())
            written_count += len(values)
        if written_count != count:
            raise ValueError(f"Expected {count} spectra but got {written_count}.")


def _format_csv_header(band_count: int, wavelengths: np.ndarray | None) -> str:
    if wavelengths is None:
        return ",".join(f"band {number}" for number in range(1, band_count + 1)) + "\n"
    return ",".join(f"{wavelength:.7g} nm" for wavelength in wavelengths) + "\n"


def _write_library_header(
    path: Path, count: int, band_count: int, wavelengths: np.ndarray | None
) -> None:
    from spectral.io.envi import write_envi_header

    header: dict[str, object] = {"samples": band_count, "lines": count, "bands": 1}
    header |= {"header offset": 0, "data type": 4, "interleave": "bsq", "byte order": 0}
    if wavelengths is not None:
        header |= {"wavelength units": "Nanometers", "wavelength": np.asarray(wavelengths).tolist()}
    write_envi_header(str(path), header, is_library=True)
