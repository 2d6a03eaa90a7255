"""Measures an estimator's bias and variance against the exact gradient of a small problem."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from reprogramming.estimators.base import Estimator
from reprogramming.estimators.score_function import compute_log_probability

# Maps ids [samples, length] or relaxed samples [samples, length, tokens] to rewards [samples].
Objective = Callable[[jax.Array], jax.Array]


class GradientError(NamedTuple):
    """The error of a gradient estimator, relative to the norm of the exact gradient.

    Attributes:
      bias: the distance between the mean estimate and the exact gradient.
      noise: the distance that sampling error alone would give an unbiased estimator.
      variance: the total variance of one estimate, relative to the squared norm.
      cosine: the cosine similarity of the mean estimate and the exact gradient.
    """

    bias: float
    noise: float
    variance: float
    cosine: float


def enumerate_sequences(length: int, token_count: int) -> jax.Array:
    """Returns all sequences of ids, [token_count ** length, length]."""
    return jnp.array(list(itertools.product(range(token_count), repeat=length)))


def compute_exact_gradient(objective: Objective, logits: jax.Array) -> jax.Array:
    """Returns the gradient of the expected reward, by enumerating all sequences.

    Args:
      objective: takes ids.
      logits: [length, tokens].
    """
    chex.assert_rank(logits, 2)
    sequences = enumerate_sequences(*logits.shape)
    rewards, mask = objective(sequences), jnp.ones(len(logits), bool)
    chex.assert_shape(rewards, (len(sequences),))

    def compute_expected_reward(logits: jax.Array) -> jax.Array:
        return jnp.exp(compute_log_probability(logits, sequences, mask)) @ rewards

    return jax.grad(compute_expected_reward)(logits)


def measure_gradient_error(
    key: jax.Array,
    estimator: Estimator,
    objective: Objective,
    logits: jax.Array,
    temperature: float = 1.0,
    estimate_count: int = 20_000,
) -> GradientError:
    """Compares independent gradient estimates for one sequence with the exact gradient.

    Args:
      key: a PRNG key.
      estimator: used in its initial state.
      objective: takes the kind of sample that `estimator` proposes.
      logits: [length, tokens]; small enough to enumerate `tokens ** length` sequences.
      temperature: of a relaxation.
      estimate_count: the number of estimates.
    """
    chex.assert_rank(logits, 2)
    mask = jnp.ones((1, len(logits)), bool)
    is_relaxed = jax.eval_shape(estimator.propose, key, logits[None], temperature).ndim == 4

    def evaluate_ids(ids: jax.Array) -> jax.Array:
        return objective(jax.nn.one_hot(ids, logits.shape[-1]) if is_relaxed else ids)

    def compute_loss(logits: jax.Array, key: jax.Array) -> jax.Array:
        proposals = estimator.propose(key, logits[None], temperature)
        rewards = objective(proposals[:, 0])[:, None]
        return estimator.update(estimator.init(), logits[None], mask, proposals, rewards)[0]

    @jax.jit
    def compute_errors(keys: jax.Array) -> tuple[jax.Array, ...]:
        loss_grads = jax.vmap(jax.grad(compute_loss), (None, 0))(logits, keys)
        estimates = -loss_grads.reshape(estimate_count, -1)
        exact, mean = compute_exact_gradient(evaluate_ids, logits).ravel(), estimates.mean(0)
        exact_norm = jnp.linalg.norm(exact)
        bias = jnp.linalg.norm(mean - exact) / exact_norm
        variance = estimates.var(0).sum() / exact_norm**2
        cosine = mean @ exact / (exact_norm * jnp.linalg.norm(mean))
        return bias, jnp.sqrt(variance / estimate_count), variance, cosine

    return GradientError(*map(float, compute_errors(jax.random.split(key, estimate_count))))
