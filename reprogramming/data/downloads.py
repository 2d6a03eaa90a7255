"""Downloads a publisher's file once and verifies its checksum."""

from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError
from offlabel_core.io import files, paths


class Download(NamedTuple):
    """A file's URL and, if known, its SHA-256 digest."""

    url: str
    sha256: str | None


def fetch_file(download: Download, path: Path) -> Path:
    """Returns a local path with the content of `path`, which is downloaded first if missing."""
    if path.exists():
        return paths.download(path)
    import pooch

    remedy = f"get {download.url} and save it as {path}, or set `data_dir`"
    try:
        with files.write_atomically(path) as temporary_path:
            pooch.retrieve(
                download.url, download.sha256, fname=temporary_path.name, path=temporary_path.parent
            )
    except OSError as error:
        raise InputError(
            f"Cannot download {path.name} ({type(error).__name__}); {remedy}."
        ) from error
    except ValueError as error:
        raise InputError(f"The downloaded {path.name} has the wrong checksum; {remedy}.") from error
    return paths.download(path)
