"""A few batches whose mean cost is that of an epoch's batches.

A step's time depends on its batch's padded length, so a short run of consecutive batches would be
a noisy sample. Every chunk repeats the same representative batches instead.
"""

from typing import Any

import chex
import jax
import numpy as np

from experiments.benchmark.workload import ChunkFn
from offlabel_core.training import backend
from offlabel_core.training.loop import BatchSchedule, Loop, iterate_chunks
from offlabel_core.training.sweeps import Sweep
from reprogramming.data.bucketing import BucketSampler
from reprogramming.settings import ProgramSettings

# offlabel runs many steps in a chunk, as training does, which amortizes the cost of the call.
_CPU_CHUNK_TOKENS = 20_000
_MIN_CPU_STEPS, _MIN_CPU_SWEEP_STEPS = 3, 8
_ACCELERATOR_STEP_RANGE = 8, 400
_BASELINE_BATCH_COUNT = 8
_RANDOM_BATCH_COUNT = 300


def select_representative_indices(padded_lengths: np.ndarray, count: int) -> np.ndarray:
    """Splits the sorted `padded_lengths` into `count` equal parts and returns an index for each.

    Each is the closest to its part's mean, after correcting for the error of the earlier choices.
    """
    indices, accumulated_error = [], 0.0
    for part in np.sort(np.tile(padded_lengths, count)).reshape(count, -1)[::-1]:
        indices.append(np.abs(padded_lengths + accumulated_error - part.mean()).argmin())
        accumulated_error += padded_lengths[indices[-1]] - part.mean()
    return np.array(indices)


def build_representative_schedule(
    sampler: BucketSampler, sweep: Sweep[Any], lengths: np.ndarray
) -> BatchSchedule:
    """Returns the steps of one of offlabel's chunks, selected from the first epoch."""
    variants, rows = sampler.build_schedule(sweep, 0, sampler.steps_per_epoch)
    tokens_per_step = lengths.mean() * sampler.batch_size * len(sweep.configs)
    step_count = int(_CPU_CHUNK_TOKENS * backend.get_work_scale() / tokens_per_step)
    if jax.default_backend() == "cpu":
        step_count = max(step_count, _MIN_CPU_SWEEP_STEPS if sweep.is_sweep else _MIN_CPU_STEPS)
    else:
        step_count = int(np.clip(step_count, *_ACCELERATOR_STEP_RANGE))
    steps = select_representative_indices(np.array(sampler.bucket_lengths)[variants], step_count)
    return BatchSchedule(variants[steps], rows[..., steps, :])


def select_bucketed_batches(sampler: BucketSampler, lengths: np.ndarray) -> np.ndarray:
    """Returns [steps, batch] row indices from one of offlabel's epochs."""
    _, rows = sampler.build_schedule(Sweep(ProgramSettings()), 0, sampler.steps_per_epoch)
    return _select_representative_batches(rows, lengths)


def select_sorted_batches(lengths: np.ndarray, batch_size: int) -> np.ndarray:
    """Returns [steps, batch] row indices from an epoch that is sorted by length."""
    order = np.argsort(lengths, kind="stable")
    order = np.pad(order, (-len(order) % batch_size, 0), mode="edge")
    return _select_representative_batches(order.reshape(-1, batch_size), lengths)


def select_random_batches(lengths: np.ndarray, batch_size: int) -> np.ndarray:
    """Returns [steps, batch] row indices, as a shuffling data loader would."""
    rows = np.random.default_rng(0).integers(len(lengths), size=(_RANDOM_BATCH_COUNT, batch_size))
    return _select_representative_batches(rows, lengths)


def build_repeating_chunk(loop: Loop, state: chex.ArrayTree, schedule: BatchSchedule) -> ChunkFn:
    """Returns a chunk that continues training on the batches of `schedule` at each call."""
    first_step = 0

    def run_chunk() -> int:
        nonlocal state, first_step
        for start, stop in iterate_chunks(0, len(schedule.variants), loop.chunk_steps):
            part = BatchSchedule(
                schedule.variants[start:stop], schedule.batches[..., start:stop, :]
            )
            state, _ = loop.run(state, first_step + start, first_step + stop, part)
        first_step += len(schedule.variants)
        return schedule.batches.size

    return run_chunk


def _select_representative_batches(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    padded_lengths = lengths[rows].max(axis=1)
    count = min(_BASELINE_BATCH_COUNT, len(set(padded_lengths)))
    return rows[select_representative_indices(padded_lengths, count)]
