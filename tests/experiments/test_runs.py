import dataclasses
import os
import signal
from pathlib import Path

import pytest

from experiments import interrupts, runs
from experiments.options import RunOptions
from experiments.runs import open_run
from offlabel_core.errors import InputError
from offlabel_core.io import files
from offlabel_core.settings import Settings, define_setting
from offlabel_core.training.checkpoints import restore_checkpoint


@dataclasses.dataclass(frozen=True)
class CountSettings(Settings):
    stride: int = define_setting(2, "")
    steps: int = define_setting(4, "", extendable=True)
    colour: str = define_setting("red", "", affects_result=False)


@pytest.fixture(autouse=True)
def source_file(tmp_path, monkeypatch):
    """Adds a file to offlabel's source, and changes to an empty working directory."""
    path = tmp_path / "source/toy_source/module.py"
    files.write_text(path, "SIGN = 1")
    monkeypatch.syspath_prepend(tmp_path / "source")
    monkeypatch.setattr(runs, "_SOURCE_PACKAGES", ["toy_source"])
    monkeypatch.chdir(tmp_path)
    return path


def finish_run(settings=CountSettings(), workdir=None, **identity):
    name = "count", "../a b.csv"
    with open_run(RunOptions(workdir), name, {"count": settings}, **identity) as run:
        run.save_results({}, ["Summary"])
    return run.directory


def test_open_run_default_directory_depends_on_identity_only(tmp_path):
    directory = finish_run()
    assert (directory.parent, directory.name[:14]) == (tmp_path / "runs", "count-a_b.csv-")
    assert finish_run(CountSettings(steps=9, colour="blue")) == directory
    other_directories = {
        finish_run(CountSettings(stride=3)),
        finish_run(data="other"),
        finish_run(estimator_digest="edited"),
        finish_run(revision=1),
    }
    assert len(other_directories - {directory}) == 4


def test_open_run_source_edit_starts_new_default_run_and_refuses_explicit_one(source_file, capsys):
    directory = finish_run()
    source_file.write_text("SIGN = -1")
    assert finish_run() != directory
    assert f"--workdir=runs/{directory.name} --accept_code_change" in capsys.readouterr().out
    with pytest.raises(InputError, match="source of offlabel has changed"):
        finish_run(workdir=directory)


def test_open_run_smaller_limit_gets_next_default_directory():
    directories = [finish_run(CountSettings(steps=steps)) for steps in (8, 3, 5, 8)]
    suffixes = [path.name.removeprefix(directories[0].name) for path in directories]
    assert suffixes == ["", "-2", "-2", ""]
    assert finish_run(CountSettings(steps=5), revision=1).name.endswith("-3")


def test_open_run_overwrite_replaces_only_last_used_revision():
    first_directory, second_directory = finish_run(), finish_run(revision=1)
    for path in first_directory.iterdir():
        os.utime(path, (0, 0))
    finish_run(CountSettings(steps=1))
    with open_run(RunOptions(overwrite=True), ("count", "a b.csv"), {"": CountSettings()}) as run:
        assert run.directory == second_directory
    assert (first_directory / "results.json").exists()
    assert not (second_directory / "results.json").exists()


def test_save_results_repeated_run_announces_reuse(capsys):
    finish_run(workdir=Path("run"))
    assert capsys.readouterr().out == "Summary\nSaved in run\n"
    finish_run(workdir=Path("run"))
    assert capsys.readouterr().out.startswith("Reusing the finished run in run,")


def test_open_run_relative_workdir_is_unaffected_by_chdir(tmp_path, monkeypatch):
    with open_run(RunOptions(Path("run")), ["count"], {}) as run:
        monkeypatch.chdir(tmp_path / "source")
        run.save_results({}, [])
    assert list(tmp_path.rglob("results.json")) == [tmp_path / "run/results.json"]


def test_train_sigterm_saves_last_state_and_stops(tmp_path):
    def train_count(_):
        for step in 1, 2:
            yield {"total": 10 * step}, {"step": step}
        signal.raise_signal(signal.SIGTERM)
        yield {"total": 30}, {"step": 3}

    with (
        pytest.raises(interrupts.Interrupted),
        interrupts.stop_on_signals(),
        open_run(RunOptions(Path("run")), ["count"], {}) as run,
    ):
        run.train("count", train_count)
    assert restore_checkpoint(tmp_path / "run/checkpoints/count")[:2] == (2, {"total": 20})
