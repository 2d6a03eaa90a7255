import itertools

import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan import BlackBox, FoolingFilter
from spectral_gan.training.rejection_sampling import take_rows


@pytest.fixture
def fooling_filter():
    victim = BlackBox(lambda spectra: np.where(spectra[:, 0] > 0, 2, 1), {1: "a", 2: "b"})
    return FoolingFilter(victim, target_class=1)


def test_fooling_filter_keeps_and_counts_misclassified_rows(fooling_filter):
    blocks = fooling_filter(iter(np.float32([[[3], [-1]], [[-2], [-4]]])))
    assert [block.tolist() for block in blocks] == [[[3]], []]
    assert (fooling_filter.query_count, fooling_filter.acceptance_rate) == (4, 0.25)


def test_fooling_filter_low_acceptance_raises_after_100000_queries(fooling_filter):
    block = np.zeros((50_000, 1), np.float32)
    block[:2] = 1
    blocks = fooling_filter(itertools.repeat(block))
    assert len(next(blocks)) == 2
    with pytest.raises(InputError, match="Only 4 of 100,000"):
        next(blocks)


def test_take_rows_truncates_last_block_and_reads_no_more():
    blocks = iter(np.arange(9).reshape(3, 3))
    assert [block.tolist() for block in take_rows(blocks, 5)] == [[0, 1, 2], [3, 4]]
    assert next(blocks).tolist() == [6, 7, 8]


def test_take_rows_zero_count_raises():
    with pytest.raises(InputError, match="at least 1, not 0"):
        list(take_rows(iter([]), 0))
