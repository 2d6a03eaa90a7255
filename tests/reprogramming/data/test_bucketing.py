import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offlabel_core.settings import build_grid
from offlabel_core.training.sweeps import Sweep
from reprogramming import ClassifierSettings
from reprogramming.data.bucketing import BucketSampler, choose_bucket_lengths

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=40).map(np.array)
SINGLE_RUN = Sweep(ClassifierSettings())


@given(LENGTHS, st.integers(1, 50), st.integers(1, 4))
def test_bucket_sampler_each_epoch_covers_all_rows_untruncated(lengths, batch_size, bucket_count):
    sampler = BucketSampler(lengths, batch_size, bucket_count)
    steps = sampler.steps_per_epoch
    bucket_indices, batches = sampler.build_schedule(SINGLE_RUN, 0, 2 * steps)
    assert batches.shape == (2 * steps, batch_size)
    assert {len(set(batch)) for batch in batches} == {min(batch_size, len(lengths))}
    assert set(batches[:steps].flat) == set(batches[steps:].flat) == set(range(len(lengths)))
    assert np.all(lengths[batches].max(1) <= np.array(sampler.bucket_lengths)[bucket_indices])


def test_bucket_sampler_start_inside_epoch_continues_same_schedule():
    sampler = BucketSampler(np.arange(1, 50), 4, 3)
    expected = sampler.build_schedule(SINGLE_RUN, 0, 40).batches[17:]
    np.testing.assert_array_equal(sampler.build_schedule(SINGLE_RUN, 17, 40).batches, expected)


def test_bucket_sampler_sweep_gives_each_run_its_single_run_batches():
    sampler = BucketSampler(np.arange(1, 50), 4, 3)
    configs = build_grid(ClassifierSettings(), seed=[3, 4])
    batches = sampler.build_schedule(Sweep(configs), 5, 30).batches
    expected = sampler.build_schedule(Sweep(configs[1]), 5, 30).batches
    np.testing.assert_array_equal(batches[1], expected)
    assert (batches[0] != batches[1]).any()


@given(st.lists(st.integers(1, 12), min_size=1, max_size=30).map(np.array))
def test_choose_bucket_lengths_three_buckets_matches_exhaustive_search(lengths):
    def count_padded_tokens(bucket_lengths):
        return np.array(bucket_lengths)[np.searchsorted(bucket_lengths, lengths)].sum()

    pairs = itertools.combinations_with_replacement(range(1, lengths.max() + 1), 2)
    expected = min(count_padded_tokens([*pair, lengths.max()]) for pair in pairs)
    assert count_padded_tokens(choose_bucket_lengths(lengths, 3)) == expected
