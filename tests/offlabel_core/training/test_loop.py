import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.errors import DivergedError
from offlabel_core.settings import Settings, build_grid, define_seed_setting, define_setting
from offlabel_core.training.loop import BatchSchedule, Loop, iterate_chunks
from offlabel_core.training.step_programs import BLOCK_STEPS
from offlabel_core.training.sweeps import Sweep


@dataclasses.dataclass(frozen=True)
class WalkSettings(Settings):
    seed: int = define_seed_setting()
    stride: float = define_setting(1.0, "", sweep=True, above=0)
    size: int = define_setting(1, "")


def build_random_walk(settings, _):
    def step(key, position, batch):
        return position + settings.stride * jax.random.normal(key), {"position": position}

    return [step]


def compute_final_position(settings, steps):
    keys = [jax.random.fold_in(jax.random.key(settings.seed), i) for i in range(steps)]
    return settings.stride * sum(float(jax.random.normal(key)) for key in keys)


def test_run_with_any_chunking_gives_same_state_and_traces_once(code_path):
    traces = []
    loop = Loop(
        lambda *x: traces.append(1) or build_random_walk(*x), Sweep(WalkSettings(3)), None, 7
    )
    start = jnp.float32(0)
    single_chunk_result, info = loop.run(start, 0, 7)
    position = start  # still valid, as nothing of the caller's is donated
    for first, last in iterate_chunks(0, 7, 3):
        position, last_info = loop.run(position, first, last)
    assert (
        single_chunk_result
        == position
        == pytest.approx(compute_final_position(WalkSettings(3), 7), abs=1e-5)
    )
    assert (info["step"], last_info["compile_seconds"], traces) == (7, 0, [1])


def test_run_in_sweep_matches_each_single_run():
    configs = build_grid(WalkSettings(), seed=[0, 2**31 - 1], stride=[0.5, 2.0])
    sweep = Sweep(configs)
    positions, _ = Loop(build_random_walk, sweep, None, 4).run(np.zeros(4, np.float32), 0, 4)
    np.testing.assert_allclose(
        sweep.unstack_runs(positions), [compute_final_position(x, 4) for x in configs], atol=1e-5
    )


def test_run_with_schedule_applies_each_variant_to_its_batch():
    def build_steps(settings, table):
        return [
            lambda key, x, rows: (x + table[rows].sum(), {"seen": x}),
            lambda key, x, rows: (x * table[rows].sum(), {"seen": x}),
        ]

    loop = Loop(
        build_steps, Sweep(WalkSettings()), np.float32([1, 2, 3]), chunk_steps=6, variant_count=2
    )
    schedule = BatchSchedule(np.array([1, 0, 0, 1]), np.int32([[0, 0], [0, 1], [2, 2], [1, 2]]))
    end, info = loop.run(jnp.float32(1), 10, 14, schedule)
    assert end == (1 * 2 + 3 + 6) * 5
    assert info["seen"] == np.mean([1, 2, 5, 11])


def test_run_across_block_boundaries_reads_each_steps_batch(code_path):
    def build_steps(settings, _):
        return [lambda key, x, row: ((3 * x + row) % 1009, {}), lambda key, x, row: (x + row, {})]

    rng, start, stop = np.random.default_rng(0), BLOCK_STEPS - 3, 2 * BLOCK_STEPS + 5
    schedule = BatchSchedule(
        rng.integers(2, size=stop - start), np.int32(rng.integers(99, size=stop - start))
    )
    expected = 1
    for variant, row in zip(*schedule, strict=True):
        expected = expected + row if variant else (3 * expected + row) % 1009
    loop = Loop(build_steps, Sweep(WalkSettings()), None, 1, variant_count=2)
    assert loop.run(np.int32(1), start, stop, schedule)[0] == expected


def test_run_with_non_finite_state_raises_diverged_error():
    loop = Loop(lambda *_: [lambda key, x, _: (x * 1e30, {})], Sweep(WalkSettings()), None, 4)
    state, _ = loop.run(jnp.float32(1), 0, 1)
    with pytest.raises(DivergedError, match="between steps 1 and 3"):
        loop.run(state, 1, 3)


def test_iterate_chunks_from_any_start_splits_at_multiples_of_size():
    assert list(iterate_chunks(3, 11, 4)) == [(3, 4), (4, 8), (8, 11)]
    assert list(iterate_chunks(5, 5, 4)) == []
