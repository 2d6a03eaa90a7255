import numpy as np
import pytest

from offlabel_core.io.result_cache import ResultCache


@pytest.mark.parametrize("is_in_memory", [True, False])
def test_get_or_compute_second_call_returns_first_value_as_json(tmp_path, is_in_memory):
    cache = ResultCache(None if is_in_memory else tmp_path)
    assert cache.get_value("a") is None
    assert cache.get_or_compute("a", lambda: {1: np.arange(2)}) == {"1": [0, 1]}
    assert cache.get_or_compute("a", lambda: "second value") == {"1": [0, 1]}


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-9],
        lambda content: content.replace(b"0.25", b"0.75"),
        lambda content: b"[]",
        lambda content: b"\xff",
    ],
)
def test_get_or_compute_damaged_entry_is_computed_again(tmp_path, damage):
    ResultCache(tmp_path).store_value("accuracy", 0.25)
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert ResultCache(tmp_path).get_or_compute("accuracy", lambda: 0.5) == 0.5
    assert ResultCache(tmp_path).get_value("accuracy") == 0.5


def test_put_name_with_separators_stays_in_directory(tmp_path):
    ResultCache(tmp_path / "cache").store_value("../a/b", 1)
    assert [path.parent for path in tmp_path.rglob("*.json")] == [tmp_path / "cache"]
