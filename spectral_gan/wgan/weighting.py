"""The paper's re-weighted empirical distribution (section 2).

The *error score* of a spectrum is `1 - p_true`. For a label-only victim it is 1 or 0.
"""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from spectral_gan.settings import METHOD_PRESETS, GanSettings, ResolvedGanSettings

HARD_THRESHOLD = 0.5  # hard weights select the error scores above this
_PAPER_CAP = float(METHOD_PRESETS["paper"]["cap"])


def uniform_weights(scores: jax.Array) -> jax.Array:
    """Returns the weight 1 / n for each of the error `scores` [n] (Figure 1)."""
    return compute_weights("uniform", scores)


def hard_weights(scores: jax.Array) -> jax.Array:
    """Returns weights [n] proportional to `round(scores)`, or zeros if all are 0 (Figure 2)."""
    return compute_weights("hard", scores)


def soft_weights(
    scores: jax.Array, w: ArrayLike = GanSettings.w, cap: ArrayLike = _PAPER_CAP
) -> jax.Array:
    """Returns the weights `softmax(w * min(scores, cap))` (equation 1, Figures 3 to 6).

    Args:
      scores: error scores [n].
      w: the inverse temperature.
      cap: the upper bound applied to `scores`.
    """
    return compute_weights("soft", scores, w, cap)


@functools.partial(jax.jit, static_argnums=0)
def compute_weights(
    weighting: str,
    scores: jax.Array,
    w: ArrayLike = GanSettings.w,
    cap: ArrayLike = _PAPER_CAP,
    where: ArrayLike = True,
) -> jax.Array:
    """Computes the sampling weights [n] of error `scores` [n].

    Args:
      weighting: "uniform", "hard" or "soft".
      w: the inverse temperature of soft weights.
      cap: the upper bound that soft weights apply to `scores`.
      where: a mask [n]. Entries that are false get weight 0.
    """
    chex.assert_rank(scores, 1)
    where = jnp.broadcast_to(where, scores.shape)
    if weighting == "soft":
        return jax.nn.softmax(w * jnp.minimum(scores, cap), where=where)
    is_selected = {"uniform": where, "hard": where & (scores > HARD_THRESHOLD)}[weighting]
    return is_selected / jnp.maximum(is_selected.sum(), 1)


def compute_host_weights(
    settings: ResolvedGanSettings, scores: np.ndarray, padded_size: int
) -> np.ndarray:
    """Returns the weights of `scores` [n] as a NumPy array [padded_size], padded with zeros.

    Classes of different sizes share one compilation if they use the same `padded_size`.
    """
    padded, where = np.resize(scores, padded_size), np.arange(padded_size) < len(scores)
    return np.asarray(compute_weights(settings.weighting, padded, settings.w, settings.cap, where))


@jax.jit
def effective_sample_size(weights: jax.Array) -> jax.Array:
    """Returns Kish's effective sample size `1 / sum(weights ** 2)`, or 0 if all `weights` are 0."""
    chex.assert_rank(weights, 1)
    sum_of_squares = jnp.sum(weights**2)
    return jnp.where(sum_of_squares > 0, 1 / sum_of_squares, 0)
