import jax
import jax.numpy as jnp
import numpy as np
import pytest

from reprogramming.estimators import score_function

# One example with the policy (1/4, 3/4) at its only token. The second position is padding.
LOGITS = np.log(np.float32([[[1, 3], [5, 1]]]))
MASK = np.array([[True, False]])


def test_reward_one_hot_and_soft_predictions_is_twice_probability_minus_one():
    predictions = jnp.array([[1, 0], [0, 1], [0.25, 0.75]])
    assert score_function.reward(predictions, jnp.array([0, 0, 1])).tolist() == [1, -1, 0.5]


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_reinforce_loss_one_sample_matches_closed_form_and_ignores_padding(transform):
    compute_loss_and_grads = transform(jax.value_and_grad(score_function.reinforce_loss))
    loss, grads = compute_loss_and_grads(LOGITS, np.array([[[1, 0]]]), MASK, np.float32([[2]]))
    assert loss == pytest.approx(-2 * np.log(0.75))
    np.testing.assert_allclose(grads[0], [[0.5, -0.5], [0, 0]], atol=1e-6)


def test_reinforce_loss_transposed_rewards_fails_shape_check():
    with pytest.raises(AssertionError, match="assert_shape"):
        score_function.reinforce_loss(LOGITS, np.zeros((3, 1, 2), int), MASK, np.ones((1, 3)))


def test_leave_one_out_two_samples_subtracts_other_reward_and_entropy_bonus():
    estimator = score_function.create_leave_one_out_estimator(sample_count=2, entropy_weight=0.1)
    proposals, rewards = np.array([[[1, 0]], [[0, 0]]]), np.float32([[5], [2]])
    loss, _ = estimator.update(estimator.init(), LOGITS, MASK, proposals, rewards)
    entropy = -0.25 * np.log(0.25) - 0.75 * np.log(0.75)
    expected = -(3 * np.log(0.75) - 3 * np.log(0.25)) / 2 - 0.1 * entropy
    assert loss == pytest.approx(expected, rel=1e-5)


def test_leave_one_out_one_sample_raises():
    with pytest.raises(ValueError, match="at least 2, not 1"):
        score_function.create_leave_one_out_estimator(sample_count=1)
