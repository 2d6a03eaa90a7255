import sys
from pathlib import Path

import pytest

from experiments import user_victims
from experiments.options import RunOptions
from experiments.victim_options import VictimSource
from offlabel_core.errors import InputError
from offlabel_core.victims.query_cache import VictimChangedError

SPEC = "py:user_model.py:predict"
SOURCE = """
import os
from pathlib import Path

FILE_OFFSET = int(Path("offset.json").read_text())

def predict(texts):
    return [len(text) + FILE_OFFSET + int(os.environ.get("TEST_OFFSET", 0)) for text in texts]
"""


@pytest.fixture(autouse=True)
def write_victim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("user_model.py").write_text(SOURCE)
    Path("offset.json").write_text("0")
    yield
    sys.modules.pop("user_model", None)


def query_in_run(workdir=None):
    opened = user_victims.open_victim_run(RunOptions(workdir), ["test"], {}, SPEC, VictimSource())
    with opened as (run, oracle):
        answers = oracle(["a", "bcd"]).tolist()
        run.save_results({}, [])
    return answers, run.directory


@pytest.mark.parametrize("change", ["data file", "source", "environment"])
def test_open_victim_run_with_changed_victim_uses_new_default_directory(change, monkeypatch):
    answers, first_directory = query_in_run()
    assert (answers, query_in_run()[1]) == ([1, 3], first_directory)
    if change == "data file":
        Path("offset.json").write_text("10")
    elif change == "source":
        Path("user_model.py").write_text(SOURCE.replace("len(text)", "len(text) + 10"))
    else:
        monkeypatch.setenv("TEST_OFFSET", "10")
    answers, second_directory = query_in_run()
    assert (answers, query_in_run()[1]) == ([11, 13], second_directory)
    assert second_directory != first_directory
    assert (first_directory / "results.json").exists()
    with pytest.raises(VictimChangedError):
        query_in_run(first_directory)


def test_open_victim_run_with_missing_function_creates_no_directory():
    Path("user_model.py").write_text("")
    with pytest.raises(InputError, match="has no function predict"):
        query_in_run()
    assert not Path("runs").exists()


def test_load_oracle_applies_batch_size_and_abstention_label():
    oracle = user_victims.load_oracle(SPEC, VictimSource(victim_batch=1, victim_abstention="3"))
    assert (oracle(["a", "bcd"]).tolist(), oracle.batch_size) == (["1", ""], 1)


@pytest.mark.parametrize("spec", ["py:gs://bucket/model.py:predict", "hf:gs://bucket/model"])
def test_load_oracle_with_url_raises(spec):
    with pytest.raises(InputError, match="is a URL"):
        user_victims.load_oracle(spec, VictimSource())
