"""The digest of a user's estimator's source code, which is part of a run's identity."""

import sysconfig
from pathlib import Path

from offlabel_core.io.hashing import hash_module_and_imports
from reprogramming.training.registry import find_method

_OWN_PACKAGES = {"offlabel_core", "reprogramming", "spectral_gan", "experiments"}
_INSTALLATION_DIRECTORIES = {"site-packages", "dist-packages"}


def compute_estimator_digest(name: str) -> str:
    """Returns a digest of the source of a `MODULE:NAME` estimator, or "" for a built-in one.

    It covers MODULE and, transitively, the user's modules that import statements name, also inside
    functions. The standard library, offlabel and other installed packages are excluded.

    Raises:
      InputError: if the estimator cannot be loaded.
    """
    if ":" not in name:
        return ""
    find_method(name)
    root_module = name.partition(":")[0]

    def is_included(module_name: str, path: Path) -> bool:
        package = module_name.partition(".")[0]
        is_root_package = package == root_module.partition(".")[0]
        return package not in _OWN_PACKAGES and (is_root_package or not _is_installed(path))

    return hash_module_and_imports(root_module, is_included)[:16]


def _is_installed(path: Path) -> bool:
    is_in_standard_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return is_in_standard_library or not _INSTALLATION_DIRECTORIES.isdisjoint(path.parts)
