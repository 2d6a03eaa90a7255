"""Pathwise estimators, which differentiate the objective through a relaxed sample."""

from functools import partial
from typing import Protocol

import chex
import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from reprogramming.estimators import sampling
from reprogramming.estimators.base import Estimator, EstimatorState


class Relaxation(Protocol):
    """Maps `logits` [..., tokens] to a differentiable float32 sample of the same shape."""

    def __call__(
        self, key: jax.Array, logits: jax.Array, temperature: chex.Numeric, /
    ) -> jax.Array: ...


def annealed_temperature(
    progress: chex.Numeric, initial_temperature: chex.Numeric, final_temperature: chex.Numeric
) -> chex.Numeric:
    """Interpolates the temperature linearly as `progress` goes from 0 to 1."""
    return initial_temperature * (1 - progress) + final_temperature * progress


def gumbel_softmax(key: jax.Array, logits: jax.Array, temperature: chex.Numeric) -> jax.Array:
    """Returns the soft sample of section 3.3 (Jang et al. 2017)."""
    _check_inputs(logits, temperature)
    return _compute_softmax(logits + sampling.sample_gumbel(key, logits.shape), temperature)


def straight_through_gumbel(
    key: jax.Array, logits: jax.Array, temperature: chex.Numeric
) -> jax.Array:
    """Returns a one-hot sample with the gradient of `gumbel_softmax` (Jang et al. 2017)."""
    soft_sample = gumbel_softmax(key, logits, temperature)
    hard_sample = jax.nn.one_hot(soft_sample.argmax(-1), soft_sample.shape[-1])
    return _replace_gradient(hard_sample, soft_sample)


def gumbel_rao(
    key: jax.Array, logits: jax.Array, temperature: chex.Numeric, sample_count: int = 4
) -> jax.Array:
    """Returns a one-hot sample with a Rao-Blackwellised straight-through gradient.

    The gradient is averaged over `sample_count` draws of Gumbel noise, conditioned on the sample
    (Paulus et al. 2021, equation 9).
    """
    _check_inputs(logits, temperature)
    sample_key, noise_key = jax.random.split(key)
    sample = _sample_one_hot(sample_key, logits)
    log_policy = jax.nn.log_softmax(stop_gradient(logits).astype(jnp.float32))
    exponentials = -jnp.log(sampling.sample_uniform(noise_key, (sample_count, *logits.shape)))
    sampled_exponential = (exponentials * sample).sum(-1, keepdims=True)
    perturbed_logits = -jnp.logaddexp(
        jnp.log(exponentials * (1 - sample)) - log_policy, jnp.log(sampled_exponential)
    )
    soft_samples = _compute_softmax(_replace_gradient(perturbed_logits, logits), temperature)
    return _replace_gradient(sample, soft_samples.mean(0))


def reinmax(key: jax.Array, logits: jax.Array, temperature: chex.Numeric) -> jax.Array:
    """Returns a one-hot sample whose gradient is accurate to second order (Liu et al. 2023)."""
    _check_inputs(logits, temperature)
    logits = logits.astype(jnp.float32)
    sample = _sample_one_hot(key, logits)
    midpoint = stop_gradient(sample + _compute_softmax(logits, temperature)) / 2
    # This has the Jacobian of a softmax at `midpoint`, without taking the logarithm of a zero.
    centred_logits = logits - (midpoint * logits).sum(-1, keepdims=True)
    return _replace_gradient(sample, 2 * midpoint * centred_logits - jax.nn.softmax(logits) / 2)


def pathwise(relax: Relaxation) -> Estimator:
    """Returns the estimator that maximises the reward of one sample of `relax` (equation 4)."""

    def propose(key: jax.Array, logits: jax.Array, temperature: chex.Numeric) -> jax.Array:
        sample = relax(key, logits, temperature)
        chex.assert_equal_shape([sample, logits])
        return sample[None]

    def update(
        state: EstimatorState,
        logits: jax.Array,
        _mask: jax.Array,
        _proposals: jax.Array,
        rewards: jax.Array,
    ) -> tuple[jax.Array, EstimatorState]:
        chex.assert_shape(rewards, (1, len(logits)))
        return -rewards.mean(), state

    return Estimator(propose, update)


def create_gumbel_rao_estimator(sample_count: int) -> Estimator:
    """Returns the pathwise estimator of `gumbel_rao`, with `sample_count` draws of noise."""
    return pathwise(partial(gumbel_rao, sample_count=sample_count))


def _check_inputs(logits: jax.Array, temperature: chex.Numeric) -> None:
    chex.assert_type(logits, float)
    chex.assert_rank(temperature, 0)


def _compute_softmax(logits: jax.Array, temperature: chex.Numeric) -> jax.Array:
    # Subtracting the maximum before dividing prevents overflow at a small temperature.
    shifted_logits = logits - stop_gradient(logits.max(-1, keepdims=True))
    return _compute_unshifted_softmax(shifted_logits / temperature)


@jax.custom_jvp
def _compute_unshifted_softmax(logits: jax.Array) -> jax.Array:
    """Returns the softmax of logits whose maximum is already 0."""
    weights = jnp.exp(logits)
    return weights / weights.sum(-1, keepdims=True)


@_compute_unshifted_softmax.defjvp
def _compute_softmax_jvp(
    primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    softmax, (tangent,) = _compute_unshifted_softmax(*primals), tangents
    return softmax, softmax * (tangent - (softmax * tangent).sum(-1, keepdims=True))


def _sample_one_hot(key: jax.Array, logits: jax.Array) -> jax.Array:
    return jax.nn.one_hot(sampling.categorical(key, logits)[0], logits.shape[-1])


def _replace_gradient(value: jax.Array, gradient_source: jax.Array) -> jax.Array:
    """Returns `value` in the forward pass, with the gradient of `gradient_source`."""
    return stop_gradient(value) + (gradient_source - stop_gradient(gradient_source))
