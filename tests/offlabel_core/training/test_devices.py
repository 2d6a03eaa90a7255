import dataclasses

import jax
import numpy as np
import pytest

from offlabel_core.settings import Settings, build_grid, define_seed_setting
from offlabel_core.training import devices
from offlabel_core.training.loop import Loop
from offlabel_core.training.sweeps import Sweep


@dataclasses.dataclass(frozen=True)
class MockDevice:
    id: int
    process_index: int
    slice_index: int
    platform: str = "gpu"


@dataclasses.dataclass(frozen=True)
class SeedSettings(Settings):
    seed: int = define_seed_setting()


def build_devices(host_count, platform="gpu"):
    return [MockDevice(i, i // 4, i // 4, platform) for i in range(4 * host_count)]


@pytest.mark.parametrize(
    ("host_count", "platform", "run_count", "batch_size", "expected_size"),
    [
        (1, "gpu", 1, 64, 1),
        (1, "gpu", 1, 1024, 2),
        (1, "gpu", 1, 65_536, 4),
        (1, "cpu", 1, 65_536, 1),
        (1, "cpu", 3, 64, 3),
        (1, "gpu", 6, 64, 3),  # a fourth device would not shorten the longest shard
        (1, "gpu", 32, 64, 4),
        (2, "gpu", 1, 2048, 1),
        (2, "gpu", 1, 4096, 8),
        (2, "tpu", 3, 64, 8),
    ],
)
def test_select_mesh_uses_as_many_devices_as_the_work_fills(
    host_count, platform, run_count, batch_size, expected_size, monkeypatch
):
    mocks = build_devices(host_count, platform)
    monkeypatch.setattr(jax, "local_devices", lambda: mocks[:4])
    mesh = devices.select_mesh(run_count, batch_size, mocks)
    assert mesh.devices.tolist() == mocks[:expected_size]


def test_sweep_on_three_devices_pads_its_runs_and_needs_no_collective(code_path):
    def build_steps(settings, table):
        return [lambda key, state, _: (state + table.sum() * settings.seed, {"seen": state})]

    sweep, mesh = (
        Sweep(build_grid(SeedSettings(), seed=range(4))),
        devices.create_batch_mesh(3, jax.devices("cpu")),
    )
    loop = Loop(build_steps, sweep, np.float32([1, 2]), 5, mesh)
    state, info = loop.run(np.zeros(4, np.float32), 0, 5)
    assert state.tolist() == [0, 15, 30, 45]
    assert info["seen"].tolist() == [0, 6, 12, 18]
    (executable,) = loop.programs.get_executables()
    assert executable.output_shardings.state.shard_shape((6,)) == (2,)
    assert not any(name in executable.as_text() for name in ("all-reduce", "all-gather"))


@pytest.mark.parametrize(("run_count", "device_count"), [(1, 1), (1, 3), (4, 1), (4, 3)])
def test_loop_with_random_key_in_state_advances_it_on_any_mesh(run_count, device_count):
    def build_steps(settings, _):
        return [lambda _key, state, _batch: (jax.random.fold_in(state, settings.seed), {})]

    configs = build_grid(SeedSettings(), seed=range(run_count))
    sweep = Sweep(configs if run_count > 1 else configs[0])
    mesh = devices.create_batch_mesh(device_count, jax.devices("cpu"))
    key = jax.random.key(7)
    keys, _ = Loop(build_steps, sweep, None, 1, mesh).run(sweep.stack_runs([key] * run_count), 0, 1)
    assert sweep.unstack_runs(keys) == [jax.random.fold_in(key, seed) for seed in range(run_count)]
