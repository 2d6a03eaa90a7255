"""Linear operations on padded batches of tokens, given as ids or as dense vectors."""

import functools

import jax
import jax.numpy as jnp

from offlabel_core.training import backend
from offlabel_core.training.precision import matmul


def make_token_mask(lengths: jax.Array, padded_length: int) -> jax.Array:
    """Returns a mask [batch, padded_length] that is true on tokens and false on padding."""
    return jnp.arange(padded_length) < lengths[:, None]


def project_tokens(inputs: jax.Array, weights: jax.Array, precision: str) -> jax.Array:
    """Applies a linear layer to token ids, as a gather, or to vectors, as a matrix product.

    Args:
      inputs: integer ids [...] or floating-point vectors [..., input_size].
      weights: [input_size, features].
      precision: of the matrix product.

    Returns:
      [..., features].
    """
    if jnp.issubdtype(inputs.dtype, jnp.integer):
        return jnp.asarray(weights).at[inputs].get(mode="promise_in_bounds")
    flat_outputs = matmul(inputs.reshape(-1, inputs.shape[-1]), weights, precision)
    return flat_outputs.reshape(*inputs.shape[:-1], -1)


def convolve_tokens(
    inputs: jax.Array, weights: jax.Array, mask: jax.Array, precision: str
) -> jax.Array:
    """Applies a centred convolution that reads zeros beyond the ends of each text.

    Args:
      inputs: ids [batch, length] or vectors [batch, length, input_size].
      weights: [kernel_size, input_size, features].
      mask: [batch, length], false on padding.
      precision: of the matrix products.

    Returns:
      [batch, length, features].
    """
    kernel_size, length = len(weights), mask.shape[1]
    if inputs.ndim == 3:
        padding = get_convolution_padding(kernel_size)
        return backend.convolve(inputs * mask[..., None], weights, padding, precision)
    padded_ids = pad_for_convolution(inputs, kernel_size)
    padded_mask = pad_for_convolution(mask[..., None], kernel_size)
    terms = (
        project_tokens(padded_ids[:, offset : offset + length], table, precision)
        * padded_mask[:, offset : offset + length]
        for offset, table in enumerate(weights)
    )
    return functools.reduce(jnp.add, terms)


def get_convolution_padding(kernel_size: int) -> tuple[int, int]:
    """Returns the padding before and after a sequence that keeps its length in a convolution."""
    return (kernel_size - 1) // 2, kernel_size // 2


def pad_for_convolution(values: jax.Array, kernel_size: int) -> jax.Array:
    """Pads `values` [batch, length, ...] with zeros to [batch, length + kernel_size - 1, ...]."""
    feature_padding = [(0, 0)] * (values.ndim - 2)
    return jnp.pad(values, [(0, 0), get_convolution_padding(kernel_size), *feature_padding])
