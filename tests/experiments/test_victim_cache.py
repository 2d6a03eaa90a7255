import types

import pytest

from experiments import victim_cache
from offlabel_core.io import artefacts, files


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFLABEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(victim_cache, "hash_module_and_imports", lambda *_: "digest")
    return tmp_path / "cache"


def get_weight(trained_weight, run_directory=None, loaded_paths=None):
    """Returns the weight of the cached victim, which is `trained_weight` if it is trained now."""

    def load_victim(path):
        if loaded_paths is not None:
            loaded_paths.append(path)
        return artefacts.load_artefact(path, "victim")[1]

    def train_victim(fit):
        weight = fit(lambda _: iter([(trained_weight, {})]), 0)
        return types.SimpleNamespace(
            save=lambda path: artefacts.save_artefact(path, "victim", {}, weight)
        )

    return victim_cache.load_or_train_victim(
        "name", load_victim, train_victim, run_directory, trained_by=train_victim
    )


def test_load_or_train_victim_cached_victim_is_loaded_once():
    loaded_paths = []
    assert (get_weight(1), get_weight(2, loaded_paths=loaded_paths)) == (1, 1)
    assert len(loaded_paths) == 1


def test_load_or_train_victim_edited_source_trains_again(monkeypatch):
    get_weight(1)
    monkeypatch.setattr(victim_cache, "hash_module_and_imports", lambda *_: "edited")
    assert get_weight(2) == 2


def test_load_or_train_victim_copy_in_run_is_preferred_to_cache(tmp_path, monkeypatch):
    assert get_weight(1, tmp_path / "run") == 1
    monkeypatch.setenv("OFFLABEL_CACHE", str(tmp_path / "other-cache"))
    assert get_weight(2, tmp_path / "run") == 1
    assert get_weight(2, tmp_path / "other-run") == 2


def test_load_or_train_victim_damaged_files_are_rebuilt(tmp_path, cache_directory):
    get_weight(1, tmp_path / "run")
    [copy_path] = tmp_path.glob("run/victims/*")
    copy_path.write_text("damaged")
    assert get_weight(2, tmp_path / "run") == 1
    [cached_path] = cache_directory.glob("victims/*/victim.safetensors")
    cached_path.write_text("damaged")
    files.write_text(cached_path.parent / "checkpoints/victim/5/state", "damaged")
    assert get_weight(3) == 3
