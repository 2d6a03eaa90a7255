"""Opens text files, which may be compressed or start with a byte-order mark."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import webencodings

from offlabel_core.errors import InputError, require

_DECOMPRESSORS: dict[str, Callable[..., io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BYTE_ORDER_MARK = "\ufeff"
_PREFIX_LENGTH = 64


def is_compressed(path: Path) -> bool:
    """Returns whether `path` has the suffix of a compression format that `open_text` reads."""
    return path.suffix.lower() in _DECOMPRESSORS


def strip_compression_suffix(path: Path) -> Path:
    """Returns `path` without its compression suffix: `a.csv` for `a.csv.gz`."""
    return path.with_suffix("") if is_compressed(path) else path


def get_format_suffix(path: Path) -> str:
    """Returns the lower-case suffix that names the format: `.csv` for `a.CSV` and `a.csv.gz`."""
    return strip_compression_suffix(path).suffix.lower()


@contextlib.contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    """Opens a local file for reading, and decompresses it if its suffix is .gz, .bz2 or .xz.

    Raises:
      InputError: the file cannot be opened, or its compressed stream is corrupt.
    """
    require(not path.is_fifo(), f"{path} is a pipe; save its content to a file and pass that.")
    try:
        with _DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from error


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Opens a local text file for reading, with line endings untranslated.

    Args:
      path: the file, which may be compressed.
      encoding: the encoding of a file with no UTF-8 or UTF-16 byte-order mark. None means UTF-8,
        for callers that have no `encoding` setting to name in an error.

    Raises:
      InputError: the encoding is unknown, or the file cannot be read or decoded.
    """
    remedy = "save it as UTF-8" + (", or set `encoding`" if encoding else "")
    with open_binary(path) as binary_file:
        try:
            codec = codecs.lookup(encoding or "utf-8")
            "".encode(codec.name)  # raises LookupError for a codec that is not a text encoding
            _, file_encoding = webencodings.decode(
                binary_file.read(4), webencodings.Encoding(codec.name, codec)
            )
            binary_file.seek(0)
            file = io.TextIOWrapper(binary_file, file_encoding.codec_info.name, newline="")
        except LookupError as error:
            raise InputError(
                f"Unknown `encoding` {encoding!r}; examples are utf-8, utf-16 and cp1252."
            ) from error
        message = f"{path} is not {file.encoding} text; {remedy}."
        with file:
            try:
                prefix = file.read(_PREFIX_LENGTH)
                # UTF-16 with no byte-order mark decodes as UTF-8 without an error, to many NULs.
                require(4 * prefix.count("\0") <= len(prefix), message)
                file.seek(0)
                if prefix.startswith(_BYTE_ORDER_MARK):
                    file.read(1)
                yield file
            except UnicodeError as error:
                raise InputError(message) from error
