"""Random sampling in float32, fast for distributions over many tokens.

With a thousand tokens, `jax.random` and the Gumbel-max trick dominate a training step on a CPU. So
noise comes from an integer hash, and a categorical sample needs only two uniform numbers.
"""

import math

import chex
import jax
import jax.numpy as jnp

_GROUP_SIZE = 32


def sample_uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Samples uniformly from the open interval (0, 1), by two keyed rounds of MurmurHash3."""
    bits = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
    for round_key in jax.random.bits(key, (2,), jnp.uint32):
        bits = bits + round_key
        bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) / 2**23


def sample_gumbel(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Samples from the standard Gumbel distribution."""
    return -jnp.log(-jnp.log(sample_uniform(key, shape)))


def categorical(key: jax.Array, logits: jax.Array, samples: int = 1) -> jax.Array:
    """Samples from `softmax(logits)`, by drawing a group of tokens and then a token in the group.

    Args:
      key: a PRNG key.
      logits: [..., tokens].
      samples: the number of independent samples from each distribution.

    Returns:
      Token ids [samples, ...].
    """
    chex.assert_type(logits, float)
    weights, _ = compute_unnormalised_weights(jax.lax.stop_gradient(logits))
    token_count, batch_rank = weights.shape[-1], weights.ndim - 1
    group_size = min(_GROUP_SIZE, token_count)
    window = (1,) * batch_rank + (group_size,)
    padding = [(0, 0)] * batch_rank + [(0, -token_count % group_size)]
    group_weights = jax.lax.reduce_window(weights, 0.0, jax.lax.add, window, window, padding)
    group_quantiles, token_quantiles = sample_uniform(key, (2, samples, *logits.shape[:-1]))
    first_ids = group_size * _invert_cdf(group_weights, group_quantiles)
    group_ids = first_ids[..., None] + jnp.arange(group_size)
    token_weights = jnp.take_along_axis(weights[None], group_ids, -1, mode="fill", fill_value=0)
    return first_ids + _invert_cdf(token_weights, token_quantiles)


def compute_unnormalised_weights(logits: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns `exp(logits - max_logits)` [..., tokens] and `max_logits` [...].

    Sampling and the log-probability both use this, so that XLA computes the exponential once.
    """
    logits = logits.astype(jnp.float32)
    max_logits = jax.lax.stop_gradient(logits).max(-1)
    return jnp.exp(logits - max_logits[..., None]), max_logits


def _invert_cdf(weights: jax.Array, quantiles: jax.Array) -> jax.Array:
    """Returns the last index of positive weight whose exclusive CDF is at most `quantiles`."""
    size = weights.shape[-1]
    exclusive_sums = jnp.matmul(weights, jnp.triu(jnp.ones((size, size)), 1), precision="highest")
    is_below = exclusive_sums <= quantiles[..., None] * weights.sum(-1, keepdims=True)
    return jnp.where(is_below & (weights > 0), jnp.arange(size), 0).max(-1)
