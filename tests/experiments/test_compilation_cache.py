import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from jax._src.compilation_cache import compress_executable

from experiments.compilation_cache import BoundedCache
from offlabel_core.io import files, paths

ENTRY = compress_executable(bytes(range(256)))


def test_cache_over_limit_evicts_least_recently_used(tmp_path):
    cache = BoundedCache(tmp_path, 2 * len(ENTRY))
    for modified_at, key in enumerate("ab"):
        cache.put(key, ENTRY)
        os.utime(tmp_path / f"{key}-cache", (modified_at, modified_at))
    cache.get("a")
    cache.put("c", ENTRY)
    assert [cache.get(key) for key in "abc"] == [ENTRY, None, ENTRY]


def test_cache_unwritable_directory_skips_entry(tmp_path):
    (tmp_path / "file").touch()
    cache = BoundedCache(tmp_path / "file/cache", len(ENTRY))
    cache.put("a", ENTRY)
    assert cache.get("a") is None


def test_cache_concurrent_writes_stay_within_limit(tmp_path):
    cache = BoundedCache(tmp_path, 8 * len(ENTRY))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cache.put, map(str, range(40)), [ENTRY] * 40))
    assert 4 <= len(paths.list_files(tmp_path)) <= 8
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {ENTRY}


def test_cache_in_bucket_is_bounded_and_skips_truncated_entry(bucket):
    cache = BoundedCache(bucket, 2 * len(ENTRY))
    for key in "abc":
        cache.put(key, ENTRY)
    files.write_bytes(bucket / "b-cache", ENTRY[:-1])
    assert [cache.get(key) for key in "abc"] == [None, None, ENTRY]
    assert len(paths.list_files(bucket)) == 2


def test_enable_compilation_cache_truncated_entry_is_replaced_without_warning(tmp_path):
    script = """if True:
        import pathlib, jax
        from experiments.compilation_cache import enable_compilation_cache
        enable_compilation_cache(pathlib.Path.cwd())
        events = []
        jax.monitoring.register_event_listener(lambda event, **_: events.append(event))

        def count_cache_hits():
            jax.clear_caches()
            jax.jit(jax.lax.sin).lower(1.0).compile()
            return events.count("/jax/compilation_cache/cache_hits")

        count_cache_hits()
        [entry] = pathlib.Path().glob("*-cache")
        entry.write_bytes(entry.read_bytes()[:100])
        print(count_cache_hits(), count_cache_hits())"""
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "0 1\n"
