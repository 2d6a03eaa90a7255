"""ENVI images and spectral libraries.

`spectral` parses the header and NumPy maps the data. GDAL only interprets the map projection: its
own parser stops at a line of 10,000 characters, and lets an `.aux.xml` file override the header.
"""

import contextlib
import dataclasses
import gzip
import math
import re
import shutil
import string
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib import parse

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from offlabel_core.io.text_files import open_text
from spectral_gan.formats import rasters
from spectral_gan.formats.sources import Georeference, Source, Window
from spectral_gan.formats.wavelengths import (
    convert_to_nanometres,
    get_named_wavelengths,
    parse_band_name,
)

Header = Mapping[str, list[str]]  # the comma-separated items of each field, by lower-case key

_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".pix", ".sli")
# The order in which each interleave stores the axes [lines, samples, bands].
_STORED_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_UNQUOTED_CHARACTERS = string.printable.replace("%", "")
_INLINE_COMMENT = re.compile(r"^([^{]*=\s*[-+.\w]+|.*\})\s*;[^{}]*$")  # group 1 precedes it
_MAP_KEYS = ("map info", "projection info", "coordinate system string")


class _Layout(NamedTuple):
    shape: tuple[int, ...]  # lines, samples, bands
    dtype: np.dtype
    stored_axes: tuple[int, ...]
    offset: int  # bytes
    line_padding: tuple[int, ...]  # bytes before and after each line of a BIL or BIP image


def _find_siblings(path: Path, names: list[str]) -> list[Path]:
    files = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
    return [files[name.lower()] for name in names if name.lower() in files]


def find_data_file(header_path: Path) -> Path:
    """Returns the only data file beside an ENVI header."""
    candidates = _find_siblings(header_path, [header_path.stem + end for end in _DATA_SUFFIXES])
    require(
        len(candidates) == 1,
        f"{header_path} should have one data file beside it, but has "
        f"{format_names([file.name for file in candidates]) or 'none'}; give the data file itself.",
    )
    return candidates[0]


def find_header_file(data_path: Path) -> Path | None:
    """Returns the ENVI header beside a data file, if there is one."""
    names = [f"{data_path.name}.hdr", f"{data_path.stem}.hdr"]
    return next(iter(_find_siblings(data_path, names)), None)


def read_header(path: Path, encoding: str | None = None) -> Header:
    """Returns the fields of an ENVI header that have a value."""
    from spectral.io import envi

    with open_text(path, encoding) as file:
        lines = [_INLINE_COMMENT.sub(r"\1", line.strip()) for line in file]
    text = "".join(f"{line}\n" for line in lines if line and not line.startswith(";"))
    require(text.startswith("ENVI"), f"{path} is not an ENVI header, whose first line is ENVI.")
    brace_message = f"{path} has a list whose closing brace is missing or does not end its line."
    require(text.count("{") <= text.count("}"), brace_message)
    # The parser takes only a path and uses the locale's encoding, so it gets percent-encoded text.
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        copy_path = Path(directory, "header")
        copy_path.write_text(parse.quote(text, safe=_UNQUOTED_CHARACTERS), "ascii")
        try:
            fields = envi.read_envi_header(str(copy_path))
        except envi.EnviException as error:
            raise InputError(brace_message) from error
    header = {}
    for key, value in fields.items():
        is_list = isinstance(value, list)
        require(not is_list or not any("{" in item for item in value), brace_message)
        items = [parse.unquote(item).strip() for item in (value if is_list else value.split(","))]
        if any(items):
            header[" ".join(parse.unquote(key).replace("_", " ").lower().split())] = items
    return header


def _get_text(header: Header, key: str, default: str = "") -> str:
    return ", ".join(header.get(key, [])) or default


def _get_numbers(path: Path, header: Header, key: str, count: int) -> np.ndarray | None:
    """Returns the `count` numbers of a field, or None if the header lacks it."""
    items = [item for item in header.get(key, []) if item]
    if not items:
        return None
    require(
        len(items) == count,
        f"{path} has {len(items)} values of {key!r} instead of {count}; correct or remove it.",
    )
    try:
        return np.array(items, np.float64)
    except ValueError as error:
        raise InputError(f"{path} has an invalid number in {key!r}: {error}.") from error


def _get_integer(path: Path, header: Header, key: str, default: int | None = None) -> int:
    text = _get_text(header, key, "" if default is None else str(default))
    require(text.isdecimal(), f"{path} needs a whole number for {key!r}, not {text!r}.")
    return int(text)


def is_library(header: Header) -> bool:
    """Returns whether `header` describes a spectral library instead of an image."""
    return "spectral library" in _get_text(header, "file type").lower()


def _parse_layout(path: Path, header: Header) -> _Layout:
    from spectral.io.envi import envi_to_dtype

    shape = (
        _get_integer(path, header, "lines"),
        _get_integer(path, header, "samples"),
        _get_integer(path, header, "bands", 1 if is_library(header) else None),
    )
    data_type = str(_get_integer(path, header, "data type"))
    require(data_type in envi_to_dtype, f"{path} has the unknown data type {data_type}.")
    byte_order = ">" if _get_integer(path, header, "byte order", 0) else "<"
    interleave = _get_text(header, "interleave", "bsq" if shape[2] == 1 else "").lower()
    require(
        interleave in _STORED_AXES,
        f"{path} needs an interleave of bsq, bil or bip, not {interleave!r}.",
    )
    line_padding = 0, 0
    for key in "major frame offsets", "minor frame offsets":
        items = header.get(key, [])
        if set(items) <= {"0"}:
            continue
        require(
            key == "major frame offsets" and interleave != "bsq",
            f"{path} has {key} with interleave {interleave}, which is not supported; save the "
            "image without frame offsets.",
        )
        require(
            len(items) == 2 and all(map(str.isdecimal, items)),
            f"{path} needs two whole numbers for {key!r}, not {_get_text(header, key)!r}.",
        )
        line_padding = int(items[0]), int(items[1])
    dtype = np.dtype(envi_to_dtype[data_type]).newbyteorder(byte_order)
    offset = _get_integer(path, header, "header offset", 0)
    return _Layout(shape, dtype, _STORED_AXES[interleave], offset, line_padding)


def _count_trailing_bytes(path: Path, size: int, layout: _Layout) -> int:
    """Returns the bytes that follow the image, after checking that the header fits the file."""
    image_size = math.prod(layout.shape) * layout.dtype.itemsize
    expected_size = layout.offset + image_size + layout.shape[0] * sum(layout.line_padding)
    sizes = f"its header describes {expected_size:,} bytes but it has {size:,}"
    require(size >= expected_size, f"{path} is cut short: {sizes}; copy it again.")
    # A PCIDSK file stores other segments after the image.
    if path.suffix.lower() == ".pix":
        return 0
    # A wrong dimension or data type leaves at least one line, column or band unread.
    require(
        (size - expected_size) * max(layout.shape) < image_size,
        f"{path} is {size / max(expected_size, 1):.3g} times its declared size: {sizes}; "
        "correct the header's data type, lines, samples, bands or header offset.",
    )
    return size - expected_size


def parse_georeference(header: Header, shape: tuple[int, ...]) -> Georeference | None:
    """Returns the map grid that the header's `map info` gives to an image of `shape`."""
    if "map info" not in header:
        return None
    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 1"]
    lines += [f"{key} = {{{_get_text(header, key)}}}" for key in _MAP_KEYS if key in header]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pixel.hdr").write_text("\n".join(lines) + "\n", "utf-8")
        Path(directory, "pixel").write_bytes(bytes(2))  # GDAL ignores a shorter file
        with rasters.open_dataset(f"{directory}/pixel", "ENVI") as dataset:
            georeference = rasters.get_georeference(dataset)
    return georeference and georeference._replace(shape=shape[:2])


def _add_band_metadata(source: Source, path: Path, header: Header) -> Source:
    """Adds the no-data value, scaling, bad bands and wavelengths of the header at `path`."""
    band_count = source.shape[-1]

    def get_per_band(key: str, default: float) -> np.ndarray:
        values = _get_numbers(path, header, key, band_count)
        return np.full(band_count, default) if values is None else values

    # Reflectance gains replace the radiance gains, as both apply to the stored numbers.
    prefix = "data reflectance" if "data reflectance gain values" in header else "data"
    factors = _get_numbers(path, header, "reflectance scale factor", 1)
    divisor = 1.0 if factors is None else factors.item() or 1.0
    gains = get_per_band(f"{prefix} gain values", 1.0)
    require(
        divisor == 1 or np.all(gains == 1) or prefix == "data",
        f"{path} has both reflectance gains and a reflectance scale factor; remove one of them.",
    )
    centres = _get_numbers(path, header, "wavelength", band_count)
    band_names = header.get("band names", [])
    if centres is not None:
        wavelengths = convert_to_nanometres(centres, _get_text(header, "wavelength units"))
    elif len(band_names) == band_count:
        wavelengths = get_named_wavelengths(list(map(parse_band_name, band_names)))
    else:
        wavelengths = None
    no_data = _get_numbers(path, header, "data ignore value", 1)
    return dataclasses.replace(
        source,
        no_data=() if no_data is None else tuple(no_data),
        scale=gains / divisor,
        offset=get_per_band(f"{prefix} offset values", 0.0) / divisor,
        good_bands=get_per_band("bbl", 1.0) != 0,
        wavelengths=wavelengths,
    )


def _decompress_file(path: Path, stack: contextlib.ExitStack) -> Path:
    copy_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
    with gzip.open(path) as compressed, copy_path.open("wb") as file:
        shutil.copyfileobj(compressed, file)
    return copy_path


def open_envi(
    header_path: Path, data_path: Path, encoding: str, stack: contextlib.ExitStack
) -> Source:
    """Opens an image as [lines, samples, bands], or a spectral library as [spectra, bands]."""
    header = read_header(header_path, encoding)
    layout = _parse_layout(header_path, header)
    is_compressed = _get_integer(header_path, header, "file compression", 0)
    raw_path = _decompress_file(data_path, stack) if is_compressed else data_path
    trailing_byte_count = _count_trailing_bytes(data_path, raw_path.stat().st_size, layout)
    stored_shape = tuple(layout.shape[axis] for axis in layout.stored_axes)
    frame_count, (prefix_size, suffix_size) = stored_shape[0], layout.line_padding
    frame_size = prefix_size + math.prod(stored_shape[1:]) * layout.dtype.itemsize + suffix_size
    shape = layout.shape[:2] if is_library(header) else layout.shape

    def read_window(window: Window) -> np.ndarray:
        # A mapping for each window keeps the pages of earlier windows out of resident memory.
        frames = np.memmap(raw_path, np.uint8, "r", layout.offset, (frame_count, frame_size))
        stored = np.asarray(frames)[:, prefix_size : frame_size - suffix_size].view(layout.dtype)
        image = stored.reshape(stored_shape).transpose(np.argsort(layout.stored_axes))
        return image[(*window, 0) if len(window) == 2 else window]

    names = header.get("spectra names", [])
    source = Source(
        data_path,
        shape,
        read_window,
        georeference=parse_georeference(header, shape),
        class_names={i: name for i, name in enumerate(header.get("class names", [])) if name},
        columns={"spectra names": names} if len(names) == shape[0] else {},
        notes=(f"ignored the last {trailing_byte_count:,} bytes of {data_path.name}",)
        if trailing_byte_count
        else (),
    )
    return _add_band_metadata(source, header_path, header)
