import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from reprogramming.estimators import relaxations, score_function
from reprogramming.estimators.diagnostics import compute_exact_gradient, measure_gradient_error

KEY = jax.random.key(0)
LOGITS = np.float32(np.random.default_rng(0).normal(size=(2, 4)))
TOKEN_REWARDS = np.float32([-1, 1, -1, 0.5])


def sum_token_rewards(ids):
    return jnp.asarray(TOKEN_REWARDS)[ids].sum(-1)


def test_compute_exact_gradient_additive_reward_matches_closed_form():
    policy = scipy.special.softmax(LOGITS, -1)
    expected = policy * (TOKEN_REWARDS - (policy @ TOKEN_REWARDS)[:, None])
    gradient = compute_exact_gradient(sum_token_rewards, LOGITS)
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_measure_gradient_error_reinforce_matches_closed_form_variance():
    policy = scipy.special.softmax(LOGITS[0])
    estimates = TOKEN_REWARDS[:, None] * (np.eye(4) - policy)
    squared_norm = np.sum((policy @ estimates) ** 2)
    expected_variance = policy @ (estimates**2).sum(1) / squared_norm - 1
    estimator = score_function.create_reinforce_estimator()
    error = measure_gradient_error(KEY, estimator, sum_token_rewards, LOGITS[:1])
    assert error.variance == pytest.approx(expected_variance, rel=0.05)
    assert error.bias < 3 * error.noise < 0.05


def test_measure_gradient_error_gumbel_softmax_reports_bias():
    def compute_reward(samples):
        return jnp.tanh((samples @ TOKEN_REWARDS).sum(-1))

    estimator = relaxations.pathwise(relaxations.gumbel_softmax)
    error = measure_gradient_error(KEY, estimator, compute_reward, LOGITS)
    assert error.bias > 10 * error.noise
    assert error.cosine > 0.8
