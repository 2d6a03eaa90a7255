"""Local paths and `gs://` URLs behind one interface.

A local path is a `pathlib.Path`, and a URL is an `etils.epath.Path`, which has most of the same
methods. Convert with `to_path`, never with `pathlib.Path`, which turns a URL into a local path.
etils, fsspec and gcsfs are imported on first use.
"""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from offlabel_core.errors import InputError, require

if TYPE_CHECKING:
    import fsspec

# `pathlib.Path` collapses a URL's two slashes. Such a path must not become a directory "gs:".
_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|(?:gs|gcs|s3a?|az|abfss?|hdfs|https?):/")


def to_path(location: str | os.PathLike[str]) -> Path:
    """Converts a local path (expanding `~`) or a `gs://` URL. Other URL schemes are refused."""
    text = os.fspath(location)
    if not is_url(text):
        return Path(text).expanduser()
    require(
        re.match(r"gs://[^/]", text),
        f"Unsupported URL {text}; give a local path or gs://BUCKET/PATH, with two slashes.",
    )
    from etils import epath

    return cast(Path, epath.Path(text))


def read_path_variable(name: str) -> Path | None:
    """Returns the path or URL in the environment variable `name`, or None if it is not set."""
    if not os.environ.get(name):
        return None
    try:
        return make_absolute(to_path(os.environ[name]))
    except InputError as error:
        raise InputError(f"${name}: {error}") from error


def is_url(location: str | os.PathLike[str]) -> bool:
    """Returns whether `location` starts with a URL scheme, supported or not."""
    return bool(_URL_SCHEME.match(os.fspath(location)))


def make_absolute(path: Path) -> Path:
    """Returns a path that a later change of working directory does not affect. URLs are kept."""
    return path if is_url(path) else path.absolute()


def format_path(path: Path) -> str:
    """Returns `path` for a message: relative to the working directory if it is below that."""
    if not is_url(path) and Path.cwd() in path.parents:
        return str(path.relative_to(Path.cwd()))
    return str(path)


def resolve_path(path: Path) -> Path:
    """Returns `path.resolve()`, or a URL unchanged: epath would resolve it as a relative path."""
    return path if is_url(path) else path.resolve()


def get_bucket_filesystem() -> "fsspec.AbstractFileSystem":
    """Returns epath's gcsfs instance, for the atomic and concurrent transfers that epath lacks."""
    import fsspec

    # fsspec caches instances by their arguments. These are epath's, so the listing cache is shared.
    return fsspec.filesystem("gcs", finalize_on_close=True)


class FileInfo(NamedTuple):
    """A file's size and modification time."""

    size: int  # bytes
    modified_at: float  # POSIX timestamp


def list_files(directory: Path) -> dict[Path, FileInfo]:
    """Returns every file below `directory`, which need not exist."""
    if is_url(directory):
        return {
            to_path(f"gs://{name}"): FileInfo(info["size"], info["mtime"].timestamp())
            for name, info in get_bucket_filesystem().find(f"{directory}/", detail=True).items()
            if not name.endswith("/")  # a directory placeholder
        }
    files = {}
    for path in filter(Path.is_file, directory.rglob("*")):
        with contextlib.suppress(FileNotFoundError):  # removed by another process
            status = path.stat()
            files[path] = FileInfo(status.st_size, status.st_mtime)
    return files


def remove_directory(directory: Path) -> None:
    """Removes `directory` and its contents, if it exists."""
    if is_url(directory):
        cast(Any, directory).rmtree(missing_ok=True)
    else:
        shutil.rmtree(directory, ignore_errors=True)


def download(path: Path) -> Path:
    """Returns a local copy of the object or directory at a URL, or a local `path` unchanged.

    The copy is in a temporary directory that is removed when the process exits. If nothing exists
    at the URL, nothing exists at the returned path.
    """
    if not is_url(path):
        return path
    root = Path(_get_download_directory().name)

    def get_destination(url: Path) -> Path:
        return root / str(url).removeprefix("gs://")

    remove_directory(get_destination(path))  # an earlier copy
    get_destination(path).unlink(missing_ok=True)
    urls = [path] if path.is_file() else list(list_files(path))
    for url in urls:
        require(".." not in url.parts, f"Cannot download {url}; remove '..' from its name.")
    if urls:
        destinations = [str(get_destination(url)) for url in urls]
        get_bucket_filesystem().get(list(map(str, urls)), destinations)
    return get_destination(path)


@functools.cache
def _get_download_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="offlabel-downloads-")
