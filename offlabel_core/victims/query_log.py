"""The storage of the query cache: an append-only log of JSON records.

The log is a directory of JSON Lines segments, each named after the index of its first record. On a
disk, a process appends to one segment. In a bucket, which has no partial writes, each record is a
segment of its own. Neither needs a file lock, so the log also works on a network file system.
"""

import base64
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from offlabel_core.errors import OfflabelError
from offlabel_core.io import paths

Record = dict[str, Any]  # JSON values and NumPy arrays, by name

_ARRAY_KEY = "npy_base64"


class QueryLog:
    """Reads and appends records. Only `append_record` writes in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._record_count = 0
        self._segment: Path | None = None

    def read_records(self) -> Iterator[Record]:
        """Yields the stored records in order. Exhaust it once, before the first `append_record`.

        Raises:
          ValueError: if a segment is missing or damaged, or the directory has another format.
        """
        local_directory = paths.download(self.directory)
        if (local_directory / "answers.sqlite").exists():
            raise ValueError("offlabel 0.1.0 wrote it")
        for segment in sorted(local_directory.glob("[0-9]*.jsonl")):
            if int(segment.stem) != self._record_count:
                raise ValueError(f"expected record {self._record_count} at {segment.name}")
            with segment.open("rb") as file:
                for line in file:
                    if line.endswith(b"\n"):  # otherwise the process was killed during the write
                        self._record_count += 1
                        yield json.loads(line, object_hook=_decode_json_array)

    def append_record(self, record: Record, sync: bool = True) -> None:
        """Stores `record` so that it survives a kill of this process.

        Args:
          sync: also wait for a local disk, so that the record survives a power failure.

        Raises:
          OfflabelError: if the write fails. Earlier records are intact.
        """
        line = f"{json.dumps(record, default=_encode_json_array)}\n".encode()
        new_segment = self.directory / f"{self._record_count:010}.jsonl"
        try:
            if paths.is_url(self.directory):
                # "create" fails if another process has written a record with this index.
                paths.get_bucket_filesystem().pipe_file(str(new_segment), line, mode="create")
            else:
                self._write_local_line(line, new_segment, sync)
        except FileExistsError as error:
            raise OfflabelError(
                f"Another process has written to the query cache in {self.directory}; the stored "
                "answers are intact. Stop that process, and run this one again."
            ) from error
        except OSError as error:
            raise OfflabelError(
                f"Could not write the query cache in {self.directory} ({error}); the stored "
                "answers are intact. Check its permissions and the free space, and run again."
            ) from error
        self._record_count += 1

    def _write_local_line(self, line: bytes, new_segment: Path, sync: bool) -> None:
        # After a failed write, the next one starts a new segment.
        segment, self._segment = self._segment or new_segment, None
        self.directory.mkdir(parents=True, exist_ok=True)
        # Closing the file flushes it to an NFS server.
        with segment.open("wb" if segment == new_segment else "ab") as file:
            file.write(line)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        self._segment = segment


def encode_array(array: np.ndarray) -> bytes:
    """Returns `array`, which may hold strings, in the NPY format."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def decode_array(content: bytes) -> np.ndarray:
    """Returns the array that `encode_array` stored in `content`."""
    return np.load(io.BytesIO(content), allow_pickle=False)


def _encode_json_array(array: np.ndarray) -> dict[str, str]:
    return {_ARRAY_KEY: base64.b64encode(encode_array(array)).decode()}


def _decode_json_array(fields: Record) -> Record | np.ndarray:
    if fields.keys() != {_ARRAY_KEY}:
        return fields
    return decode_array(base64.b64decode(fields[_ARRAY_KEY], validate=True))
