import dataclasses
import json
import types

import pytest

from offlabel_core.errors import DivergedError, InputError, OfflabelError
from offlabel_core.io import files
from offlabel_core.settings import Settings, define_setting
from offlabel_core.training.restoring import restore_state
from offlabel_core.training.stages import open_stages


@dataclasses.dataclass(frozen=True)
class CountSettings(Settings):
    stride: int = define_setting(2, "")
    steps: int = define_setting(4, "", extendable=True)


def run_count(workdir, settings=CountSettings(), failing_step=None, stage="count", **options):
    """Adds `stride` at each step, and returns the total and the logged and executed steps."""
    executed_steps = []

    def train_count(saved):
        step, total = map(int, restore_state((0, 0), saved))
        yield (step, total), {}
        while step < settings.steps:
            step, total = step + 1, total + settings.stride
            if step == failing_step:
                raise DivergedError
            executed_steps.append(step)
            yield (step, total), {"step": step, "seconds": 0.5}

    with open_stages(
        workdir, "count", {"count": settings}, {}, "spectral_gan", **options
    ) as stages:
        _, total = stages.train(stage, train_count)
    assert stages.sum_metric(stage, "seconds") == 0.5 * settings.steps
    return total, [row["step"] for row in stages.get_metrics(stage)], executed_steps


def test_open_stages_without_workdir_trains_in_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_count(None) == (8, [1, 2, 3, 4], [1, 2, 3, 4])
    assert not list(tmp_path.iterdir())


def test_train_after_failure_resumes_then_is_reused_then_extends(tmp_path, caplog):
    with pytest.raises(DivergedError):
        run_count(tmp_path, failing_step=3)
    with (tmp_path / "metrics.jsonl").open("a") as file:  # as after SIGKILL
        file.write('{"stage": "count", "step": 3}\n{"stage": "cou')
    assert run_count(tmp_path) == (8, [1, 2, 3, 4], [3, 4])
    assert "Reusing" not in caplog.text
    assert run_count(str(tmp_path)) == (8, [1, 2, 3, 4], [])
    assert "Reusing the finished run" in caplog.text
    assert run_count(tmp_path, CountSettings(steps=5)) == (10, [1, 2, 3, 4, 5], [5])


@pytest.mark.parametrize("content", [None, b"", b"\xff\x00\n[1]\n", b'{"step": 9}\n'])
def test_train_missing_or_damaged_metrics_are_rebuilt(tmp_path, content):
    run_count(tmp_path)
    path = tmp_path / "metrics.jsonl"
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    assert run_count(tmp_path) == (8, [1, 2, 3, 4], [])
    assert [json.loads(line)["step"] for line in path.read_text().splitlines()] == [1, 2, 3, 4]


def test_train_extension_on_full_disk_leaves_finished_run_usable(tmp_path, monkeypatch):
    run_count(tmp_path)
    monkeypatch.setattr("shutil.disk_usage", lambda _: types.SimpleNamespace(free=0))
    with pytest.raises(OfflabelError, match="free space"):
        run_count(tmp_path, CountSettings(steps=6))
    assert run_count(tmp_path) == (8, [1, 2, 3, 4], [])


@pytest.mark.parametrize("stage", ["count", "nested/count"])
def test_open_stages_other_settings_need_overwrite(tmp_path, stage):
    run_count(tmp_path, stage=stage)
    settings = CountSettings(stride=3, steps=2)
    with pytest.raises(InputError, match="stride was 2 and is now 3"):
        run_count(tmp_path, settings)
    assert run_count(tmp_path, settings, stage=stage, overwrite=True) == (6, [1, 2], [1, 2])


def test_train_in_bucket_ignores_uncommitted_checkpoint(bucket):
    assert run_count(bucket) == (8, [1, 2, 3, 4], [1, 2, 3, 4])
    files.write_text(bucket / "checkpoints/count/5/state/_METADATA", "partial")
    assert run_count(bucket, CountSettings(steps=6)) == (12, [1, 2, 3, 4, 5, 6], [5, 6])
    assert {path.name for path in (bucket / "checkpoints/count").iterdir()} == {"4", "6"}
