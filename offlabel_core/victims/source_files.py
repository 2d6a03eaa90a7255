"""Finds and hashes what makes up a Python victim: its source and its weights."""

import builtins
import contextlib
import io
import os
import pickle
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np

from offlabel_core.io.hashing import compute_fingerprint, hash_file, hash_json
from offlabel_core.victims.query_cache import VictimIdentity

# Native libraries read these without Python's `open`, and a victim may read them at its first call.
_QUOTED_MODEL_FILE = re.compile(
    r"""["']([^"'\n]{1,250}\.(?:joblib|pkl|pickle|skops|npy|npz|pt|pth|ckpt|bin|safetensors|onnx|"""
    r"""h5|keras|msgpack))["']"""
)


@contextlib.contextmanager
def record_opened_files() -> Iterator[set[Path]]:
    """Yields a set that receives the path of each file that the block opens for reading only."""
    # `sys.addaudithook` would report the same, but cannot be removed and slows every `id()` call.
    opened_paths: set[Path] = set()
    original_open = builtins.open

    def open_and_record(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
        if isinstance(file, str | os.PathLike) and not set(mode) & set("wax+"):
            opened_paths.add(Path(file).absolute())
        return original_open(file, mode, *args, **kwargs)

    builtins.open = io.open = open_and_record  # type: ignore[assignment]
    try:
        yield opened_paths
    finally:
        builtins.open = io.open = original_open


def compute_identity(
    module: ModuleType,
    imported: Iterable[ModuleType],
    opened_paths: Iterable[Path],
    working_directory: Path,
) -> VictimIdentity:
    """Hashes the victim's files, by their paths relative to its module.

    Args:
      module: the module that defines the victim.
      imported: the modules that it imported. Those in its directory or package count as its code.
      opened_paths: the files that the import read. Those under the same directory, or under the
        working directory, count as its weights, as do model files that its code names.
      working_directory: the directory that the victim's relative paths start from.
    """
    if not getattr(module, "__file__", None):
        return VictimIdentity({}, {})
    module_path = Path(str(module.__file__))
    directory = module_path.parent
    root = module_path.parents[module.__name__.count(".")]
    # `getattr` would trigger the imports of a lazy module.
    imported_paths = [Path(getattr(one, "__dict__", {}).get("__file__") or "") for one in imported]
    code_paths = {module_path, *(path for path in imported_paths if _is_user_file(path, root))}
    code_paths = {path for path in code_paths if path.suffix == ".py"}
    weight_paths = {
        path
        for path in opened_paths
        if _is_user_file(path, root) or _is_user_file(path, Path.cwd())
    }
    for path in code_paths:
        for name in _QUOTED_MODEL_FILE.findall(path.read_text("utf-8", errors="replace")):
            weight_paths |= {working_directory / name, path.parent / name}

    def hash_files(file_paths: set[Path]) -> dict[str, str]:
        existing_paths = filter(Path.is_file, sorted(file_paths))
        return {os.path.relpath(path, directory): hash_file(path) for path in existing_paths}

    return VictimIdentity(hash_files(code_paths), hash_files(weight_paths - code_paths))


def compute_estimator_identity(function: object) -> VictimIdentity:
    """Hashes the arrays of the scikit-learn estimator that `function` is bound to, if any.

    The pickle itself is not hashed, because it holds object ids and sets in arbitrary order.
    """
    estimator = getattr(function, "__self__", None)
    digests: set[str] = set()

    class ArrayHasher(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            if callable(value) and getattr(value, "__name__", "") == "<lambda>":
                return "lambda"  # which cannot be pickled
            if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
                return None
            digests.add(compute_fingerprint("", {"": value}))
            return "array"

    if not hasattr(estimator, "get_params"):
        return VictimIdentity({}, {})
    # If a part cannot be pickled, the arrays before it are still compared.
    with contextlib.suppress(Exception), Path(os.devnull).open("wb") as sink:
        ArrayHasher(sink).dump(estimator)
    return VictimIdentity({}, {"the fitted estimator": hash_json(sorted(digests))})


def _is_user_file(path: Path, directory: Path) -> bool:
    """Returns whether `path` is under `directory`, and outside any environment or cache there."""
    if not path.is_relative_to(directory) or path.is_relative_to(Path(os.__file__).parent):
        return False
    parts = path.relative_to(directory).parts
    is_hidden = any(part.startswith(".") and part != ".." for part in parts)
    return not is_hidden and "site-packages" not in parts and parts[:1] not in [("proc",), ("sys",)]
