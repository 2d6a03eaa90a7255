import sys

import pytest

from offlabel_core.io.cache_directory import get_cache_directory, get_local_cache_directory


@pytest.mark.skipif(sys.platform != "linux", reason="the default depends on the platform")
def test_get_cache_directory_follows_variables_then_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("OFFLABEL_CACHE", "")
    assert get_cache_directory() == tmp_path / ".cache/offlabel"
    monkeypatch.setenv("OFFLABEL_CACHE", "~/other")
    assert get_cache_directory() == get_local_cache_directory() == tmp_path / "other"
    monkeypatch.setenv("OFFLABEL_CACHE", "gs://test-bucket/cache")
    assert get_local_cache_directory() == tmp_path / ".cache/offlabel"
