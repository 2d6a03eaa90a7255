"""Score-function estimators, which need only the objective's value at hard samples."""

import chex
import jax
import jax.numpy as jnp

from reprogramming.estimators import sampling
from reprogramming.estimators.base import Estimator, EstimatorState


def reward(predictions: jax.Array, labels: jax.Array) -> jax.Array:
    """Returns the reward of section 3.4: twice the correct class's probability, minus 1.

    Args:
      predictions: [..., classes], one-hot or probabilities. One-hot rows give +1 or -1.
      labels: the correct class indices, which broadcast against [...].
    """
    chex.assert_type([predictions, labels], [float, int])
    return 2 * (predictions * jax.nn.one_hot(labels, predictions.shape[-1])).sum(-1) - 1


def compute_log_probability(logits: jax.Array, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    """Returns the log-probability [...] of each sequence. Leading axes broadcast.

    Args:
      logits: [..., length, tokens].
      tokens: ids [..., length].
      mask: [..., length], false on padding.
    """
    chex.assert_type([logits, tokens], [float, int])
    chex.assert_axis_dimension(logits, -2, tokens.shape[-1])
    chex.assert_equal_shape_suffix([tokens, mask], 1)
    weights, max_logits = sampling.compute_unnormalised_weights(logits)
    is_sampled = tokens[..., None] == jnp.arange(logits.shape[-1])
    sampled_logits = jnp.where(is_sampled, logits, 0).sum(-1)
    return ((sampled_logits - max_logits - jnp.log(weights.sum(-1))) * mask).sum(-1)


def reinforce_loss(
    logits: jax.Array, tokens: jax.Array, mask: jax.Array, rewards: jax.Array
) -> jax.Array:
    """Returns the REINFORCE loss of section 3.4, whose gradient estimates that of -E[reward].

    Args:
      logits: [batch, length, tokens].
      tokens: sampled ids [samples, batch, length] or [batch, length].
      mask: [batch, length], false on padding.
      rewards: one for each sequence of `tokens`, less any baseline. They get no gradient.
    """
    chex.assert_shape(rewards, tokens.shape[:-1])
    return -jnp.mean(jax.lax.stop_gradient(rewards) * compute_log_probability(logits, tokens, mask))


def compute_entropy(logits: jax.Array, mask: jax.Array) -> jax.Array:
    """Returns the entropy in nats of each sequence of `logits` [..., length, tokens]."""
    chex.assert_type(logits, float)
    chex.assert_shape(mask, logits.shape[:-1])
    log_policy = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -((jnp.exp(log_policy) * log_policy).sum(-1) * mask).sum(-1)


def create_reinforce_estimator() -> Estimator:
    """Returns REINFORCE as in the paper: one sample for each example, and no baseline."""
    return Estimator(
        propose=lambda key, logits, _temperature: sampling.categorical(key, logits),
        update=lambda state, logits, mask, proposals, rewards: (
            reinforce_loss(logits, proposals, mask, rewards),
            state,
        ),
    )


def create_leave_one_out_estimator(
    sample_count: int, entropy_weight: chex.Numeric = 0.0
) -> Estimator:
    """Returns REINFORCE with the leave-one-out baseline of Kool et al. (2019).

    Each sample's baseline is the mean reward of the other samples of the same example.

    Args:
      sample_count: the number of samples for each example.
      entropy_weight: the weight of an entropy bonus. With 0, the estimator is unbiased.

    Raises:
      ValueError: if `sample_count` is less than 2.
    """
    if sample_count < 2:
        raise ValueError(f"`sample_count` must be at least 2, not {sample_count}.")

    def update(
        state: EstimatorState,
        logits: jax.Array,
        mask: jax.Array,
        proposals: jax.Array,
        rewards: jax.Array,
    ) -> tuple[jax.Array, EstimatorState]:
        chex.assert_shape(rewards, (sample_count, len(logits)))
        advantages = (rewards - rewards.mean(0)) * sample_count / (sample_count - 1)
        entropy_bonus = entropy_weight * compute_entropy(logits, mask).mean()
        return reinforce_loss(logits, proposals, mask, advantages) - entropy_bonus, state

    return Estimator(
        lambda key, logits, _: sampling.categorical(key, logits, sample_count),
        update,
        samples=sample_count,
    )
