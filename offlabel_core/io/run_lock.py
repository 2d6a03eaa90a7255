"""Prevents two processes from writing to one run directory."""

import uuid
from pathlib import Path
from typing import Self

import filelock

from offlabel_core.errors import InputError, require
from offlabel_core.io import files, paths

LOCK_FILE = ".lock"


class RunLock:
    """A context manager for exclusive use of `directory`.

    On a disk, a file lock refuses the second process. A bucket has no lock that is released when a
    machine fails. There the second process overwrites a token in `claim_directory`, and the first
    fails at its next `require_claim`.
    """

    def __init__(self, directory: Path) -> None:
        self._path, self._token = directory / LOCK_FILE, uuid.uuid4().hex.encode()
        is_local = not paths.is_url(directory)
        self._file_lock = filelock.FileLock(self._path, blocking=False) if is_local else None

    def __enter__(self) -> Self:
        if self._file_lock:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._file_lock.acquire()
            except filelock.Timeout as error:
                raise InputError(
                    f"Another run is using {paths.format_path(self._path.parent)}; give another "
                    "`workdir`."
                ) from error
        return self

    def __exit__(self, *_: object) -> None:
        if self._file_lock:
            self._file_lock.release()

    def claim_directory(self) -> None:
        """In a bucket, invalidates the claim of any earlier process."""
        if not self._file_lock:
            files.write_bytes(self._path, self._token)

    def require_claim(self) -> None:
        """Raises `InputError` if a later process has claimed the directory."""
        require(
            self._file_lock
            or paths.get_bucket_filesystem().cat_file(str(self._path)) == self._token,
            f"A later command has taken over {self._path.parent}; let it finish, or give another "
            "`workdir`.",
        )
