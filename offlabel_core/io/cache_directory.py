"""The location of the cache: built-in victims, downloads and compiled programs."""

from pathlib import Path

import platformdirs

from offlabel_core.io import paths


def get_cache_directory() -> Path:
    """Returns `$OFFLABEL_CACHE`, which may be a `gs://` URL, or the platform's default."""
    return paths.read_path_variable("OFFLABEL_CACHE") or platformdirs.user_cache_path("offlabel")


def get_local_cache_directory() -> Path:
    """Returns `get_cache_directory()`, or the platform's default if that is a URL."""
    directory = get_cache_directory()
    return platformdirs.user_cache_path("offlabel") if paths.is_url(directory) else directory
