import numpy as np

from reprogramming import Tokeniser
from reprogramming.audit.ngrams import KneserNey, TrafficModel


def test_kneser_ney_on_four_bigrams_matches_manual_calculation():
    model = KneserNey(np.array([12, 12, 13, 32]), vocabulary_size=10, order=2)
    # Token 2 follows two distinct tokens, and token 3 follows one.
    unigram = (2 - 0.75 + 0.75 * 2 / 10) / 3
    expected = [(2 - 0.75 + 0.75 * 2 * unigram) / 3, unigram]
    np.testing.assert_allclose(model.compute_probabilities(np.array([12, 92])), expected)


def test_kneser_ney_in_every_context_sums_to_one():
    model = KneserNey(np.random.default_rng(0).integers(0, 125, 40), vocabulary_size=5, order=3)
    np.testing.assert_allclose(model.compute_probabilities(np.arange(125)).reshape(25, 5).sum(1), 1)


def test_traffic_model_scores_in_batch_equal_single_scores():
    model = TrafficModel(["a b c", "b c a a", "c d"], Tokeniser("word"))
    texts = ["", "a", "a b c", "never seen", "b " * 5000]
    expected = [model.compute_scores([text])[0] for text in texts]
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(model.compute_scores(texts), expected)
    assert model.compute_scores([]).shape == (0,)
