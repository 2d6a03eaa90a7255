"""Weighted sampling of training spectra inside a compiled step, by inverse transform."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from spectral_gan.settings import ResolvedGanSettings
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.weighting import compute_weights


class SamplingTables(NamedTuple):
    """The sampling distributions of the classes that a generator learns, indexed by label."""

    starts: jax.Array  # [classes] the first row in `Examples.spectra`
    counts: jax.Array  # [classes]
    cumulative_weights: jax.Array  # [classes, m] of the re-weighted distribution
    cumulative_correct: jax.Array  # [classes, m] counts of correctly classified spectra


def compute_sampling_tables(settings: ResolvedGanSettings, examples: Examples) -> SamplingTables:
    """Computes the tables of `settings.target_class`, which may be traced, or of every class."""
    class_indices = jnp.arange(len(examples.class_ids))
    if settings.target_class is not None:
        class_indices = jnp.argmax(examples.class_ids == settings.target_class)[None]
    starts, counts, error_scores, is_correct = (
        jnp.asarray(table)[class_indices]
        for table in (examples.starts, examples.counts, examples.error_scores, examples.is_correct)
    )

    def compute_class_weights(scores: jax.Array, count: jax.Array) -> jax.Array:
        is_example = jnp.arange(len(scores)) < count
        return compute_weights(settings.weighting, scores, settings.w, settings.cap, is_example)

    weights = jax.vmap(compute_class_weights)(error_scores, counts)
    return SamplingTables(starts, counts, weights.cumsum(1), jnp.cumsum(is_correct, 1, jnp.float32))


def sample_indices(cumulative: jax.Array, labels: jax.Array, uniforms: jax.Array) -> jax.Array:
    """Samples one index from the distribution `cumulative[label]` for each of `labels`.

    This is a binary search. `jnp.searchsorted` under `vmap` would copy the row for each draw.

    Args:
      cumulative: [classes, m] cumulative weights, which need not be normalised.
      labels: row indices of `cumulative`, of any shape.
      uniforms: random numbers in [0, 1), in the shape of `labels`.
    """
    chex.assert_rank(cumulative, 2)
    chex.assert_equal_shape([labels, uniforms])
    size = cumulative.shape[1]
    thresholds = (1 - uniforms) * cumulative[labels, -1]
    indices = jnp.zeros_like(labels)
    for bit in reversed(range((size - 1).bit_length())):
        probes = jnp.minimum(indices + 2**bit, size)
        indices = jnp.where(cumulative[labels, probes - 1] < thresholds, probes, indices)
    return indices
