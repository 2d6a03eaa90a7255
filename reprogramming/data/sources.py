"""Locates a user's text data and enforces the limit on its size."""

import contextlib
import zipfile
from pathlib import Path

from offlabel_core.errors import require
from offlabel_core.io import paths
from offlabel_core.io.tables import SPREADSHEET_SUFFIXES
from offlabel_core.io.text_files import is_compressed, open_binary
from reprogramming.data.options import DataSettings

_MEGABYTE = 2**20


def get_local_path(location: str | Path) -> Path:
    """Returns the existing file or directory at `location`, downloading it if that is a URL."""
    path = paths.to_path(location)
    require(path.exists(), f"{path} does not exist.")
    return paths.download(path)


def check_size(source: str | Path, byte_count: int, settings: DataSettings) -> None:
    """Raises InputError if `byte_count` exceeds `settings.max_text_megabytes`."""
    require(
        byte_count <= settings.max_text_megabytes * _MEGABYTE,
        f"{source} holds over {settings.max_text_megabytes:,} MB; "
        "use a sample of it, or raise `max_text_megabytes`.",
    )


def check_file_sizes(source: Path, files: list[Path], settings: DataSettings) -> None:
    """Applies `check_size` to the total decompressed size of `files`, before any is parsed."""
    byte_count = 0
    for path in files:
        if is_compressed(path):  # the formats store no reliable size
            with open_binary(path) as file:
                while block := file.read(_MEGABYTE):
                    byte_count += len(block)
                    check_size(source, byte_count, settings)
        else:
            byte_count += _get_content_size(path)
            check_size(source, byte_count, settings)


def _get_content_size(path: Path) -> int:
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        with contextlib.suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size if path.is_file() else 0
