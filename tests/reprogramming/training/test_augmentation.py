import jax
import numpy as np
import pytest

from reprogramming.data.vocabulary import UNKNOWN
from reprogramming.training.augmentation import apply_word_dropout, splice_rows


def test_word_dropout_has_the_stated_rate_and_keeps_padding():
    ids = np.repeat([[0], [2], [3]], 1000, axis=1)
    uniform = np.tile((np.arange(1000) + 0.5) / 1000, (3, 1))
    dropped = apply_word_dropout(ids, uniform, np.array([0, 0, 2, 18]), 2.0)
    assert (dropped != ids).mean(1).tolist() == [0, 0.5, 0.1]
    assert set(dropped[dropped != ids]) == {UNKNOWN}


@pytest.mark.parametrize("probability", [0.0, 0.5, 1.0])
def test_splice_takes_a_proper_prefix_from_one_text_of_the_same_class(probability):
    rng, rows = np.random.default_rng(0), np.arange(400)
    lengths, labels = rng.integers(2, 7, len(rows)), rng.integers(3, size=len(rows))
    ids = (rows[:, None] + 2) * (np.arange(6) < lengths[:, None])  # each id names its row
    spliced = np.asarray(jax.jit(splice_rows)(jax.random.key(0), ids, labels, probability))
    source_rows, prefix_lengths = spliced[:, 0] - 2, (spliced != ids).sum(1)
    expected = np.where(np.arange(6) < prefix_lengths[:, None], ids[source_rows], ids)
    np.testing.assert_array_equal(spliced, expected)
    np.testing.assert_array_equal(labels[source_rows], labels)
    assert (prefix_lengths < np.minimum(lengths, lengths[source_rows])).all()
    assert np.mean(source_rows != rows) == pytest.approx(probability, abs=0.06)
