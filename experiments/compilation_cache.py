"""JAX's persistent compilation cache, with a size limit and replacement of damaged entries.

JAX's own `LRUCache` writes entries in place and never overwrites one, so a kill leaves a truncated
entry permanently. With `jax_compilation_cache_max_size` it also holds one file lock for every read
and write, scans the directory on every write, and takes a `gs://` lock path for a local one.
"""

import contextlib
import os
import threading
from pathlib import Path

import jax
from jax._src import compilation_cache as jax_cache

from offlabel_core.io import files, paths

DEFAULT_MAX_BYTES = 2 * 2**30


def enable_compilation_cache(directory: Path) -> None:
    """Caches every compiled program in `directory`, unless JAX already has a cache directory."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    max_bytes = jax.config.values["jax_compilation_cache_max_size"]  # -1 if unset
    cache = BoundedCache(directory, DEFAULT_MAX_BYTES if max_bytes < 0 else max_bytes)
    # JAX has no public hook for a cache implementation.
    jax_cache.get_file_cache = lambda path: (cache, path)
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if paths.is_url(directory):  # XLA writes its GPU autotuning cache itself, to local paths
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")


class BoundedCache(jax_cache.CacheInterface):
    """Stores entries in JAX's file format. Writes are atomic, so readers need no lock.

    Eviction is by modification time: least recently used on a disk, oldest in a bucket.
    """

    def __init__(self, directory: Path, max_bytes: int) -> None:
        self._path, self._max_bytes = directory, max_bytes
        self._free_bytes = 0  # a lower bound, so that the first write scans the directory
        self._eviction_lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        """Returns None for a missing or damaged entry, which JAX then compiles and puts."""
        path = self._path / f"{key}-cache"
        try:
            value = path.read_bytes()
            jax_cache.decompress_executable(value)
        except Exception:  # the type depends on the file system and on JAX's choice of codec
            return None
        if not paths.is_url(path):
            with contextlib.suppress(OSError):  # read-only, or evicted by another process
                os.utime(path)
        return value

    def put(self, key: str, value: bytes) -> None:
        """Stores an entry, unless the disk is full or read-only, and evicts entries to fit."""
        try:
            files.write_bytes(self._path / f"{key}-cache", value)
        except OSError:
            return
        with self._eviction_lock:
            self._free_bytes -= len(value)
            if self._free_bytes < 0:
                self._evict_entries()

    def _evict_entries(self) -> None:
        entries = paths.list_files(self._path)
        self._free_bytes = self._max_bytes - sum(info.size for info in entries.values())
        for path in sorted(entries, key=lambda path: entries[path].modified_at):
            if self._free_bytes >= 0:
                break
            path.unlink(missing_ok=True)
            self._free_bytes += entries[path].size
