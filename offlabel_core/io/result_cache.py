"""Results that are computed once and stored as JSON, so that a resumed run skips them."""

import json
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from offlabel_core.io import files
from offlabel_core.io.hashing import hash_json


class ResultCache:
    """Maps names to JSON values. A damaged entry counts as missing, so it is computed again.

    Args:
      directory: holds one file for each entry. If None, entries are kept in memory only.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory
        self._values: dict[str, Any] = {}

    def get_value(self, name: str) -> Any:
        """Returns the value stored under `name`, or None if it is missing or damaged."""
        path = self._get_path(name)
        if path is None:
            return self._values.get(name)
        try:
            entry = files.read_json(path)
            return entry["value"] if entry["sha256"] == hash_json(entry["value"]) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def store_value(self, name: str, value: object) -> Any:
        """Stores `value`, and returns it as `get_value` will: with lists for tuples and arrays."""
        json_value = json.loads(files.to_json(value))
        path = self._get_path(name)
        if path is None:
            self._values[name] = json_value
        else:
            files.write_json(path, {"sha256": hash_json(json_value), "value": json_value})
        return json_value

    def get_or_compute(self, name: str, compute: Callable[[], object]) -> Any:
        """Returns the value stored under `name`, after storing `compute()` if there is none."""
        value = self.get_value(name)
        return self.store_value(name, compute()) if value is None else value

    def _get_path(self, name: str) -> Path | None:
        if self._directory is None:
            return None
        return self._directory / f"{urllib.parse.quote(name, safe='')}.json"
