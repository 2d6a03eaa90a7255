"""Augmentations of the training texts that reduce a program's overfitting."""

from typing import TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np

from reprogramming.data.vocabulary import PAD, UNKNOWN
from reprogramming.estimators import sampling

Array = TypeVar("Array", np.ndarray, jax.Array)


def apply_word_dropout(ids: Array, uniform: Array, token_counts: Array, strength: float) -> Array:
    """Replaces a token that occurs n times by UNKNOWN with probability strength / (strength + n).

    Args:
      uniform: samples from [0, 1) in the shape of `ids`.
      token_counts: [vocabulary size], the occurrences of each id in the training texts.
    """
    chex.assert_equal_shape([ids, uniform])
    is_dropped = (uniform * (strength + token_counts[ids]) < strength) & (ids != PAD)
    return ids + is_dropped * (UNKNOWN - ids)


def splice_rows(key: jax.Array, ids: jax.Array, labels: jax.Array, probability: float) -> jax.Array:
    """Replaces, with `probability`, a prefix of each text by that of another text of its class.

    Lengths do not change, a text keeps at least its last token, and one text of each class is
    never spliced.

    Args:
      ids: [batch, length], padded.
      labels: [batch].
    """
    chex.assert_rank([ids, labels], [2, 1])
    sort_keys, prefix_fractions, uniform = sampling.sample_uniform(key, (3, len(ids)))
    shuffled = jnp.lexsort((sort_keys, labels))
    source_rows = jnp.zeros_like(shuffled).at[shuffled].set(jnp.roll(shuffled, 1))
    ids, labels = jnp.asarray(ids), jnp.asarray(labels)
    lengths = (ids != PAD).sum(1)  # a batch's own lengths include the padding of `fixed_length`
    common_lengths = jnp.minimum(lengths, lengths[source_rows])
    is_spliced = (uniform < probability) & (labels[source_rows] == labels)
    prefix_lengths = jnp.ceil(prefix_fractions * (common_lengths - 1)) * is_spliced
    return jnp.where(jnp.arange(ids.shape[1]) < prefix_lengths[:, None], ids[source_rows], ids)
