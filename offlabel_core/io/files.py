"""Atomic writes, which leave either the old file or the complete new one, and JSON files."""

import contextlib
import json
import os
import platform
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from offlabel_core.errors import InputError, require
from offlabel_core.io import paths

# A temporary file's name continues with "{process id}-{random}.{destination name}". The host name
# is included because a process id is meaningless on another host of a shared file system.
_PARTIAL_PREFIX = f".partial-{zlib.crc32(platform.node().encode()):08x}-"

_write_observers: list[Callable[[Path], None]] = []


def require_replaceable(path: Path, overwrite: bool) -> None:
    """Checks, before any work, that an output file may be written at `path`.

    Raises:
      InputError: if `path` exists, unless it is a regular file and `overwrite` is true.
    """
    require(not path.is_dir(), f"{paths.format_path(path)} is a directory; give a file name.")
    require(  # `write_atomically` would replace the pipe or device itself
        path.is_file() or not path.exists(),
        f"{paths.format_path(path)} is a pipe or device; give the name of a regular file.",
    )
    require(
        overwrite or not path.exists(),
        f"{paths.format_path(path)} already exists; give another name, or `overwrite` to "
        "replace it.",
    )


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a local temporary path with the same suffix, which becomes `path` on success.

    Temporary files that killed processes left in the same directory are removed first.
    """
    for observer in _write_observers:
        observer(path)
    if paths.is_url(path):
        with tempfile.TemporaryDirectory(prefix="offlabel-upload-") as directory:
            temporary_path = Path(directory, path.name)
            yield temporary_path
            try:
                paths.get_bucket_filesystem().put_file(str(temporary_path), str(path))
            except FileNotFoundError as error:  # gcsfs's message is only the request's route
                raise InputError(f"The bucket of {path} does not exist; check its name.") from error
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_partial_files(path.parent)
    prefix = f"{_PARTIAL_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    temporary_path = path.with_name(f"{prefix}.{path.name}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


@contextlib.contextmanager
def observe_writes(observer: Callable[[Path], None]) -> Iterator[None]:
    """During the block, calls `observer(path)` before each atomic write. It may raise."""
    _write_observers.append(observer)
    try:
        yield
    finally:
        _write_observers.remove(observer)


def write_bytes(path: Path, content: bytes) -> None:
    """Writes `content` to a path or URL atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Writes `text` as UTF-8 to a path or URL atomically."""
    write_bytes(path, text.encode())


def to_json(value: object, indent: int | None = None) -> str:
    """Serializes `value` as JSON, with arrays as lists and paths as strings."""
    return json.dumps(
        value,
        indent=indent,
        ensure_ascii=False,
        default=lambda item: item.tolist() if hasattr(item, "tolist") else os.fspath(item),
    )


def write_json(path: Path, value: object) -> None:
    """Writes `to_json(value)`, indented, to a path or URL atomically."""
    write_text(path, to_json(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    """Parses the JSON file at a path or URL."""
    return json.loads(path.read_bytes())


def _remove_partial_files(directory: Path) -> None:
    """Removes the temporary files in `directory` whose process on this host no longer exists."""
    for path in directory.glob(f"{_PARTIAL_PREFIX}*"):
        import psutil

        process_id = path.name.removeprefix(_PARTIAL_PREFIX).partition("-")[0]
        if process_id.isdecimal() and not psutil.pid_exists(int(process_id)):
            with contextlib.suppress(OSError):  # another user's file, or already removed
                path.unlink()
