"""The paper's baseline [9]: unrestricted adversarial examples (Song et al. 2018).

Gradient descent on an AC-GAN's latent vector looks for a spectrum that the victim misclassifies
and the auxiliary head classifies correctly. It needs the victim's gradients.
"""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from spectral_gan.settings import SearchSettings

BatchFn = Callable[[jax.Array], jax.Array]  # treats each row of its input independently

UNTARGETED = -1


class SearchResult(NamedTuple):
    """The outcome of n independent searches."""

    spectra: jax.Array  # [n, bands]
    success: jax.Array  # [n] the victim predicts a goal class and the auxiliary head the true one


def latent_search(
    settings: SearchSettings,
    starts: jax.Array,
    decode: BatchFn,
    victim_logits: BatchFn,
    auxiliary_logits: BatchFn,
    columns: tuple[chex.Numeric, chex.Numeric],
    goal: chex.Numeric = UNTARGETED,
) -> SearchResult:
    """Runs one search from each initial latent vector. It is pure, so `jit` and `vmap` apply.

    Args:
      starts: [n, latent_size] initial latent vectors.
      decode: maps latents [n, latent_size] to spectra [n, bands] of the true class.
      victim_logits: maps spectra to the victim's logits [n, victim classes].
      auxiliary_logits: maps spectra to the auxiliary head's logits [n, generator classes].
      columns: the true class's column in the victim's logits and in the auxiliary head's.
      goal: the column that the victim should predict, or `UNTARGETED` for any wrong one.
    """
    chex.assert_rank(starts, 2)
    chex.assert_type(starts, float)
    victim_column, auxiliary_column = columns
    optimizer = optax.adam(settings.learning_rate)

    def build_goal_mask(column_count: int) -> jax.Array:
        indices = jnp.arange(column_count)
        return jnp.where(goal == UNTARGETED, indices != victim_column, indices == goal)

    def compute_loss(latents: jax.Array) -> jax.Array:
        spectra = decode(latents)
        log_probs = jax.nn.log_softmax(victim_logits(spectra))
        is_goal = build_goal_mask(log_probs.shape[1])
        adversarial_loss = -jnp.max(log_probs, axis=1, where=is_goal, initial=-jnp.inf)
        distance_penalty = jnp.maximum((latents - starts) ** 2 - settings.radius**2, 0).mean(1)
        auxiliary_loss = -jax.nn.log_softmax(auxiliary_logits(spectra))[:, auxiliary_column]
        return jnp.sum(
            adversarial_loss
            + settings.distance_weight * distance_penalty
            + settings.class_weight * auxiliary_loss
        )

    def step(_: int, carry: tuple[jax.Array, optax.OptState]) -> tuple[jax.Array, optax.OptState]:
        latents, opt_state = carry
        updates, opt_state = optimizer.update(jax.grad(compute_loss)(latents), opt_state)
        return jnp.asarray(optax.apply_updates(latents, updates)), opt_state

    latents, _ = jax.lax.fori_loop(0, settings.steps, step, (starts, optimizer.init(starts)))
    spectra = decode(latents)
    logits = victim_logits(spectra)
    reaches_goal = build_goal_mask(logits.shape[1])[logits.argmax(1)]
    keeps_class = auxiliary_logits(spectra).argmax(1) == auxiliary_column
    return SearchResult(spectra, reaches_goal & keeps_class)
