import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral_gan import GanSettings
from spectral_gan.wgan import weighting

SCORES = np.float32([0.0, 0.25, 0.75, 1.0])
W = 4 * np.log(2)  # exp(W * SCORES) is [1, 2, 8, 16]


def test_uniform_weights_are_equal():
    np.testing.assert_allclose(weighting.uniform_weights(SCORES), 0.25)


def test_hard_weights_select_scores_above_half():
    np.testing.assert_allclose(weighting.hard_weights(SCORES), [0, 0, 0.5, 0.5])


def test_soft_weights_match_closed_form():
    np.testing.assert_allclose(weighting.soft_weights(SCORES, W) * 27, [1, 2, 8, 16], rtol=1e-5)


def test_soft_weights_with_cap_are_equal_above_it():
    np.testing.assert_allclose(weighting.soft_weights(SCORES, W, 0.5) * 11, [1, 2, 4, 4], rtol=1e-5)


def test_compute_host_weights_padding_gets_no_weight():
    weights = weighting.compute_host_weights(GanSettings(w=W, cap=0.5).resolve_preset(), SCORES, 6)
    np.testing.assert_allclose(weights * 11, [1, 2, 4, 4, 0, 0], rtol=1e-5)


@pytest.mark.parametrize(("weights", "expected"), [([0, 0.5, 0.5], 2), ([0, 0, 0], 0)])
def test_effective_sample_size_counts_equally_weighted_entries(weights, expected):
    assert weighting.effective_sample_size(np.float32(weights)) == expected


@given(
    name=st.sampled_from(["uniform", "hard", "soft"]),
    scores=st.lists(st.floats(0, 1, width=32), min_size=8, max_size=8),
    count=st.integers(1, 8),
    w=st.floats(1e-3, 1e6),
)
def test_compute_weights_is_distribution_monotonic_in_score(name, scores, count, w):
    scores = np.float32(scores)
    weights = np.asarray(weighting.compute_weights(name, scores, w, 1.0, np.arange(8) < count))
    expected_sum = 0 if name == "hard" and scores[:count].max() <= 0.5 else 1
    assert not weights[count:].any()
    assert weights.sum() == pytest.approx(expected_sum, abs=1e-5)
    assert np.all(np.diff(weights[np.argsort(scores[:count])]) >= -1e-7)
