"""SHA-256 digests of arrays, JSON values, files and Python source, in hexadecimal."""

import ast
import contextlib
import hashlib
import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from offlabel_core.io import files


def compute_fingerprint(text: str, arrays: Mapping[str, ArrayLike]) -> str:
    """Returns the digest of `text` and of each array's name, dtype, shape and bytes.

    Artefacts store this digest, so its value for given arguments must never change.
    """
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def hash_json(value: object) -> str:
    """Returns the digest of `files.to_json(value)`."""
    return hashlib.sha256(files.to_json(value).encode(errors="surrogatepass")).hexdigest()


def hash_file(path: Path) -> str:
    """Returns the digest of the bytes of the local file `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_packages(package_names: Iterable[str]) -> str:
    """Returns the digest of all Python files in the top-level packages, without importing them."""
    digests = {}
    for name in sorted(package_names):
        root = _find_package_directory(name)
        for path in sorted(root.rglob("[!.]*.py")):
            digests[path.relative_to(root.parent).as_posix()] = hash_file(path)
    return hash_json(digests)


def hash_module_and_imports(module_name: str, is_included: Callable[[str, Path], bool]) -> str:
    """Returns the digest of a module's source and of the source that it imports transitively.

    Parent packages and import statements inside functions count. No module is imported.

    Args:
      is_included: receives a module's name and file. If true, it is hashed with its imports.
    """
    digests: dict[str, str] = {}
    visited_names: set[str] = set()
    pending_names = list(_get_module_and_parents(module_name))
    while pending_names:
        name = pending_names.pop()
        if name in visited_names:
            continue
        visited_names.add(name)
        spec = _find_spec(name)
        if spec is None or spec.origin is None or not spec.has_location:
            continue
        path = Path(spec.origin)
        if is_included(name, path):
            digests[name] = hash_file(path)
            if path.suffix == ".py":
                pending_names.extend(_find_imports(path.read_bytes(), spec.parent))
    return hash_json(sorted(digests.items()))


def _find_package_directory(package_name: str) -> Path:
    spec = importlib.util.find_spec(package_name)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(f"No package named {package_name!r}")
    return Path(spec.submodule_search_locations[0])


def _find_spec(module: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, but without importing the parent packages."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent_name = module.rpartition(".")[0]
    if not parent_name:
        return importlib.util.find_spec(module)
    parent = _find_spec(parent_name)
    if parent is None or not parent.submodule_search_locations:
        return None
    # By its last name: for a dotted one, a namespace package would need its parent to be imported.
    spec = PathFinder.find_spec(module.rpartition(".")[2], list(parent.submodule_search_locations))
    if spec:
        spec.name = module
    return spec


def _find_imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yields every name in `source`'s import statements that may be a module."""
    try:
        nodes: list[ast.AST] = [ast.parse(source)]
    except SyntaxError:  # in a module that is imported lazily, and reports it then
        return
    while nodes:
        node = nodes.pop()
        # Unlike `ast.walk`, this skips expressions, which are most nodes and hold no imports.
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _get_module_and_parents(alias.name)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):  # a relative import beyond the top-level package
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    yield from _get_module_and_parents(f"{base}.{alias.name}")


def _get_module_and_parents(module: str) -> Iterator[str]:
    return itertools.accumulate(module.split("."), lambda parent, name: f"{parent}.{name}")
