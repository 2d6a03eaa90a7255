import jax
import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

from reprogramming import kernel
from reprogramming.programs import factorization

KEY = jax.random.key(0)


@pytest.mark.parametrize("context", [1, 2, 5])
def test_feature_logits_equal_those_of_the_multiplied_kernel(context):
    ids = np.array([[2, 5, 3], [4, 1, 0]])

    @jax.jit
    def compute_both_logits(ids):
        params = factorization.init_params(KEY, np.eye(6, 2), context, 4, rank=3)
        params = jax.tree.map(lambda leaf: leaf + 0.1, params)  # so that the biases matter
        indices = factorization.get_table_indices(params, ids, context)
        features = kernel.compute_context_logits(params.table, indices)
        return (
            factorization.compute_feature_logits(KEY, features, params.mixing, 0.0, "float32"),
            kernel.logits(factorization.compute_kernel(params), ids),
        )

    np.testing.assert_allclose(*compute_both_logits(ids), atol=1e-5)


def test_feature_dropout_zeroes_its_rate_and_rescales_the_rest():
    identity = kernel.Kernel(np.ones((1, 1, 1), np.float32), np.zeros(1, np.float32))
    features = np.ones((100, 100, 1), np.float32)
    logits = factorization.compute_feature_logits(KEY, features, identity, 0.2, "float32")
    assert np.unique(logits).tolist() == pytest.approx([0, 1.25])
    assert np.mean(logits == 0) == pytest.approx(0.2, abs=0.02)


def test_class_evidence_equals_naive_bayes_log_odds():
    counts = np.array([[5, 1, 0], [0, 2, 6], [3, 5, 2], [0, 0, 0]])
    log_probabilities = MultinomialNB(alpha=0.5).fit(counts.T, [0, 1, 2]).feature_log_prob_.T
    expected = log_probabilities - log_probabilities.mean(1, keepdims=True)
    np.testing.assert_allclose(factorization.compute_class_evidence(counts), expected, atol=1e-9)


def test_class_evidence_of_equal_frequencies_in_unequal_classes_is_zero():
    evidence = factorization.compute_class_evidence(np.array([[2, 20], [6, 60]]))
    np.testing.assert_allclose(evidence, 0, atol=1e-9)
