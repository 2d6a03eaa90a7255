"""The context-remapping kernel of equations 2 and 3, computed as a gather and a sum.

`k` is the paper's context size: the number of input tokens that determine one output token.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from reprogramming.data.vocabulary import PAD


class Kernel(NamedTuple):
    """A program's parameters. `weights[t, j]` is the paper's theta[j, t].

    The token axis is first, so that the rows of one token are contiguous in memory.
    """

    weights: jax.Array  # [task vocabulary size, k, output tokens]
    bias: jax.Array  # [output tokens]


def create_zero_kernel(vocabulary_size: int, context: int, output_tokens: int) -> Kernel:
    """Returns the kernel whose policy is uniform over the output tokens."""
    return Kernel(jnp.zeros((vocabulary_size, context, output_tokens)), jnp.zeros(output_tokens))


def pad_context(ids: jax.Array, k: int) -> jax.Array:
    """Pads `ids` [..., length] to [..., length + k - 1], so that every token has a full context."""
    padding = [(0, 0)] * (ids.ndim - 1) + [((k - 1) // 2, k // 2)]
    return jnp.pad(ids, padding, constant_values=PAD)


def gather_contexts(ids: jax.Array, k: int) -> jax.Array:
    """Returns the contexts [..., length, k] of `ids` [..., length].

    Entry (i, j) is token `i + k // 2 - j`, or padding if that index is out of range.
    """
    padded_ids, length = pad_context(ids, k), ids.shape[-1]
    starts = reversed(range(k))
    return jnp.stack([padded_ids[..., start : start + length] for start in starts], axis=-1)


def compute_context_logits(kernel: Kernel, context_ids: jax.Array) -> jax.Array:
    """Returns the sum in equation 2 for `context_ids` [..., k]; NaN if an id is out of range."""
    vocabulary_size, k, output_tokens = kernel.weights.shape
    chex.assert_axis_dimension(context_ids, -1, k)
    rows = kernel.weights.reshape(-1, output_tokens)
    total = sum((rows[context_ids[..., j] * k + j] for j in range(k)), start=kernel.bias)
    # This also keeps XLA from moving the sum into a later reduction, and storing all k gathers.
    is_valid = ((context_ids >= 0) & (context_ids < vocabulary_size)).all(-1, keepdims=True)
    return jnp.where(is_valid, total, jnp.nan)


def logits(kernel: Kernel, ids: jax.Array) -> jax.Array:
    """Computes equation 2, with a bias: ids [..., length] -> [..., length, output tokens]."""
    chex.assert_type(ids, int)
    return compute_context_logits(kernel, gather_contexts(ids, kernel.weights.shape[1]))


def policy(kernel: Kernel, ids: jax.Array) -> jax.Array:
    """Computes equation 3: each position's distribution, [..., length, output tokens]."""
    return jax.nn.softmax(logits(kernel, ids))


def rewrite(kernel: Kernel, ids: jax.Array) -> jax.Array:
    """Returns each position's most likely output token, [..., length]."""
    return logits(kernel, ids).argmax(-1)
