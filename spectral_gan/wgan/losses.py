"""The terms of the WGAN-GP objective (section 2 of the paper)."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp

CriticFn = Callable[[jax.Array], jax.Array]  # [batch, bands] -> [batch], each row independently


def gradient_penalty(
    critic: CriticFn, real: jax.Array, fake: jax.Array, mix: jax.Array
) -> jax.Array:
    """Computes the one-sided gradient penalty `max(0, |grad critic(x)| - 1) ** 2`.

    Args:
      critic: maps spectra [batch, bands] to scores [batch], each row independently.
      real: [batch, bands].
      fake: [batch, bands].
      mix: [batch] interpolation coefficients in [0, 1], so `x = real + mix * (fake - real)`.

    Returns:
      The penalty [batch] of each pair.
    """
    chex.assert_rank([real, fake, mix], [2, 2, 1])
    chex.assert_equal_shape([real, fake])
    chex.assert_equal_shape_prefix([real, mix], 1)
    chex.assert_type([real, fake], float)
    interpolated = real + mix[:, None] * (fake - real)
    gradients = jax.grad(lambda spectra: critic(spectra).sum())(interpolated)
    # The maximum precedes the square root, whose derivative is infinite at a zero gradient.
    return (jnp.sqrt(jnp.maximum(jnp.sum(gradients**2, axis=1), 1)) - 1) ** 2


def wasserstein_gap(critic: CriticFn, real: jax.Array, fake: jax.Array) -> jax.Array:
    """Computes `critic(real) - critic(fake)`, whose mean estimates the Wasserstein distance.

    Args:
      critic: maps spectra [batch, bands] to scores [batch], each row independently.
      real: [batch, bands].
      fake: [batch, bands].

    Returns:
      The difference [batch]. The critic maximises its mean and the generator minimises it.
    """
    chex.assert_rank([real, fake], 2)
    chex.assert_equal_shape([real, fake])
    real_scores, fake_scores = jax.vmap(critic)(jnp.stack([real, fake]))  # one pass for both
    return real_scores - fake_scores
