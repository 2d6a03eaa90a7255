"""Length bucketing: batches of similar lengths, so little padding and few shapes to compile."""

import math

import numpy as np

from offlabel_core.training import backend
from offlabel_core.training.loop import BatchSchedule
from offlabel_core.training.sweeps import Sweep

_CHUNK_TOKENS = 200_000
_LONG_RUN_TOKENS = 10**7
_TOKENS_PER_BUCKET = 10**6  # of training, which repay the compilation of one more bucket
_MIN_BUCKET_COUNT = 3
_MAX_BUCKET_COUNT = 6
_MAX_CANDIDATE_LENGTHS = 257
_MAX_LENGTH_JITTER = 1.1


def choose_bucket_count(tokens_per_step: float, steps: int, default_steps: int) -> int:
    """Returns the number of buckets that is worth compiling for a run of `steps` steps.

    Short runs use the count for `default_steps`, so that they share compiled programs.
    """
    if tokens_per_step * steps >= _LONG_RUN_TOKENS:
        return _MAX_BUCKET_COUNT
    extra_count = int(tokens_per_step * default_steps // _TOKENS_PER_BUCKET)
    return min(_MIN_BUCKET_COUNT + extra_count, _MAX_BUCKET_COUNT)


def choose_chunk_steps(steps: int, tokens_per_step: float) -> int:
    """Returns the chunk length that divides `steps` evenly and keeps checkpoints frequent."""
    chunk_count = math.ceil(steps * tokens_per_step / (_CHUNK_TOKENS * backend.get_work_scale()))
    return math.ceil(steps / chunk_count)


def choose_bucket_lengths(lengths: np.ndarray, bucket_count: int) -> tuple[int, ...]:
    """Returns at most `bucket_count` ascending padded lengths that minimise the total padding."""
    # Quantiles bound the work when there are thousands of distinct lengths.
    quantiles = np.linspace(0, 1, _MAX_CANDIDATE_LENGTHS)
    candidates: list[int] = np.unique(np.quantile(lengths, quantiles, method="higher")).tolist()
    row_counts: list[int] = np.searchsorted(np.sort(lengths), candidates, side="right").tolist()
    # Dynamic programming. solutions[i] is (padded tokens, bucket lengths) for the row_counts[i]
    # rows that are no longer than candidates[i]. Each pass allows one more bucket.
    solutions: list[tuple[int, tuple[int, ...]]] = [
        (length * count, (length,)) for length, count in zip(candidates, row_counts, strict=True)
    ]
    for _ in range(bucket_count - 1):
        previous_solutions = solutions.copy()
        for upper, length in enumerate(candidates):
            for lower, (cost, bucket_lengths) in enumerate(previous_solutions[:upper]):
                total_cost = cost + length * (row_counts[upper] - row_counts[lower])
                solutions[upper] = min(solutions[upper], (total_cost, (*bucket_lengths, length)))
    return solutions[-1][1]


class BucketSampler:
    """Samples full batches of rows of similar length, covering every row in each epoch.

    The sequence of buckets does not depend on the seed, so all runs of a sweep share it.

    Args:
      lengths: [rows] the length of each row.
      batch_size: the number of rows in a batch.
      buckets: the ascending padded lengths, or the maximum number of them to choose.
    """

    def __init__(
        self, lengths: np.ndarray, batch_size: int, buckets: int | tuple[int, ...]
    ) -> None:
        self.batch_size = batch_size
        self.steps_per_epoch = math.ceil(len(lengths) / batch_size)
        # Batches are ranges of ranks by length. The first two overlap, so that all are full.
        first_ranks = len(lengths) - batch_size * np.arange(self.steps_per_epoch, 0, -1)
        self._ranks = (np.maximum(first_ranks, 0)[:, None] + np.arange(batch_size)) % len(lengths)
        max_lengths = np.sort(lengths)[self._ranks].max(axis=1)
        self.bucket_lengths = (
            choose_bucket_lengths(max_lengths, buckets) if isinstance(buckets, int) else buckets
        )
        self._bucket_indices = np.searchsorted(self.bucket_lengths, max_lengths)
        self._lengths = lengths
        self._last_epoch_by_seed: dict[int, tuple[int, np.ndarray]] = {}

    def build_schedule(self, sweep: Sweep, start: int, stop: int) -> BatchSchedule:
        """Returns the batches of steps `start` to `stop - 1`.

        Returns:
          Each step's index into `bucket_lengths`, and the row indices [runs?, steps, batch_size].
        """
        bucket_indices, row_indices = [], []
        for epoch in range(start // self.steps_per_epoch, math.ceil(stop / self.steps_per_epoch)):
            first_step = epoch * self.steps_per_epoch
            batch_order = np.random.default_rng(epoch).permutation(self.steps_per_epoch)
            selected = batch_order[max(start - first_step, 0) : stop - first_step]
            bucket_indices.append(self._bucket_indices[selected])
            row_indices.append(
                [self._get_epoch_batches(config.seed, epoch)[selected] for config in sweep.configs]
            )
        rows_by_run = [np.concatenate(epochs) for epochs in zip(*row_indices, strict=True)]
        return BatchSchedule(np.concatenate(bucket_indices), sweep.stack_runs(rows_by_run))

    def _get_epoch_batches(self, seed: int, epoch: int) -> np.ndarray:
        """Returns row indices [steps_per_epoch, batch_size], caching each seed's last epoch."""
        cached = self._last_epoch_by_seed.get(seed)
        if cached and cached[0] == epoch:
            return cached[1]
        # Jitter varies the batches between epochs even if all lengths differ.
        rng = np.random.default_rng([seed, epoch])
        jittered_lengths = self._lengths * rng.uniform(1, _MAX_LENGTH_JITTER, len(self._lengths))
        order = np.lexsort((jittered_lengths, np.searchsorted(self.bucket_lengths, self._lengths)))
        batches = order.astype(np.int32)[self._ranks]
        self._last_epoch_by_seed[seed] = epoch, batches
        return batches
