import shutil
import subprocess
import sys
import types

import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.errors import OfflabelError
from offlabel_core.io import paths
from offlabel_core.training import checkpoints
from offlabel_core.training.checkpoints import (
    Checkpoint,
    DamagedCheckpointError,
    restore_checkpoint,
    save_checkpoint,
)

# Random bytes do not compress, so they appear unchanged in the checkpoint's files.
WEIGHTS = np.random.default_rng(0).integers(256, size=4096, dtype=np.uint8)


def save_weights(directory, step):
    save_checkpoint(directory, Checkpoint(step, {"weights": WEIGHTS}, [{"loss": 0.25}]))


def replace_bytes(directory, old, new):
    matching_paths = [path for path in paths.list_files(directory) if old in path.read_bytes()]
    assert matching_paths
    for path in matching_paths:
        path.write_bytes(path.read_bytes().replace(old, new))


def flip_weight_bits(directory):
    replace_bytes(directory, WEIGHTS[100:116].tobytes(), (WEIGHTS[100:116] ^ 1).tobytes())


def edit_metrics(directory):
    replace_bytes(directory, b"0.25", b"0.75")


def truncate_files(directory):
    for path in paths.list_files(directory):
        path.write_bytes(path.read_bytes()[:10])


def delete_arrays(directory):
    shutil.rmtree(directory / "state")


def test_restore_checkpoint_returns_latest_committed_step_with_dtypes(tmp_path):
    arrays = {
        "a.0": np.array(True),
        "a.1": np.zeros((0, 3), np.int16),
        "b/c": np.array([1.5], jnp.bfloat16),
        "d": np.array(2**40),
    }
    for step in 8, 9, 10:
        save_checkpoint(tmp_path, Checkpoint(step, arrays, [{"step": step}]))
    assert {path.name for path in tmp_path.iterdir()} == {"9", "10"}
    (tmp_path / "11.orbax-checkpoint-tmp").mkdir()
    checkpoint = restore_checkpoint(tmp_path)
    assert (checkpoint.step, checkpoint.metrics) == (10, [{"step": 10}])
    assert checkpoint.arrays.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(checkpoint.arrays[name], array, strict=True)


@pytest.mark.parametrize("damage", [flip_weight_bits, edit_metrics, truncate_files, delete_arrays])
def test_restore_checkpoint_damage_falls_back_then_refuses(tmp_path, caplog, damage):
    for step in 1, 2:
        save_weights(tmp_path, step)
    damage(tmp_path / "2")
    checkpoint = restore_checkpoint(tmp_path)
    assert (checkpoint.step, checkpoint.arrays["weights"].tobytes()) == (1, WEIGHTS.tobytes())
    assert "is damaged; resuming from step 1" in caplog.text
    damage(tmp_path / "1")
    with pytest.raises(DamagedCheckpointError, match="Every checkpoint"):
        restore_checkpoint(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


def test_save_checkpoint_damaged_earlier_step_succeeds(tmp_path):
    for step in 1, 2:
        save_weights(tmp_path, step)
    truncate_files(tmp_path / "1")
    save_weights(tmp_path, 3)
    assert restore_checkpoint(tmp_path).step == 3


def test_save_checkpoint_full_disk_keeps_last_checkpoint(tmp_path, monkeypatch):
    save_weights(tmp_path, 1)
    monkeypatch.setattr(checkpoints.shutil, "disk_usage", lambda _: types.SimpleNamespace(free=0))
    with pytest.raises(OfflabelError, match=r"free space is 0\.0 MB"):
        save_weights(tmp_path, 2)
    assert restore_checkpoint(tmp_path).step == 1


def test_save_checkpoint_file_size_limit_prints_no_traceback(tmp_path):
    script = """if True:
        import pathlib, resource, numpy
        from offlabel_core.errors import OfflabelError
        from offlabel_core.training.checkpoints import Checkpoint, save_checkpoint
        arrays = {name: numpy.random.rand(50_000) for name in "abc"}
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            save_checkpoint(pathlib.Path.cwd(), Checkpoint(1, arrays, []))
        except OfflabelError as error:
            print(error)"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    [line] = result.stdout.splitlines()
    assert "file size limit is 0.1 MB" in line
    assert "Traceback" not in result.stderr
    assert restore_checkpoint(tmp_path) is None


def test_restore_checkpoint_truncated_array_data_prints_no_traceback(tmp_path):
    arrays = {f"leaf{index}": np.roll(WEIGHTS, index) for index in range(60)}
    save_checkpoint(tmp_path, Checkpoint(1, arrays, []))
    truncate_files(tmp_path / "1/state/d")
    script = """if True:
        import pathlib
        from offlabel_core.training.checkpoints import DamagedCheckpointError, restore_checkpoint
        for _ in range(3):
            try:
                restore_checkpoint(pathlib.Path.cwd())
            except DamagedCheckpointError:
                pass
        raise RuntimeError("unrelated")"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stderr.count("Traceback") == 1
    assert "RuntimeError: unrelated" in result.stderr
