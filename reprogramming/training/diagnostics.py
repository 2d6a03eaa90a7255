"""Measures the gradient error of a method on a small instance of a real victim's objective."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from reprogramming.estimators.diagnostics import (
    GradientError,
    enumerate_sequences,
    measure_gradient_error,
)
from reprogramming.programs.label_maps import LabelMap
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.training.registry import find_method
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.train_step import Batch
from reprogramming.victims.jax_victim import JaxVictim

_LENGTH = 4
_MAX_TOKEN_COUNT = 5  # with `_LENGTH`, 625 texts to enumerate


def measure_method_error(
    victim: JaxVictim, settings: ResolvedProgramSettings, estimate_count: int = 4000
) -> GradientError | None:
    """Compares the gradient estimates of `settings.estimator` with the exact gradient.

    The problem is one text of four tokens, drawn from the victim's first five, at fixed random
    logits and temperature 1. The target is the label that the victim gives to the closest to half
    of all such texts.

    Args:
      victim: must offer what the estimator needs.
      settings: select and configure the estimator. The entropy bonus is left out.
      estimate_count: the number of independent estimates.

    Returns:
      The error, or None if it is undefined: the method works in rounds, so its gradient depends on
      earlier queries, or the victim gives all the texts the same label.
    """
    method = find_method(settings.estimator)
    token_count = min(len(victim.vocabulary.tokens), _MAX_TOKEN_COUNT)
    label = None if method.strategy else _choose_target_label(victim, token_count)
    if label is None:
        return None
    names = victim.class_names
    reward_function = RewardFunction(
        victim.get_logits_fn(token_count, method.needs == "gradients", "float32"),
        LabelMap(names, names, tuple(range(len(names)))).matrix,
        "scores" if settings.use_scores and method.needs == "labels" else method.needs,
    )
    batch = Batch(jnp.zeros((1, _LENGTH), int), jnp.array([_LENGTH]), jnp.array([label]))

    def compute_rewards(proposals: jax.Array) -> jax.Array:
        return reward_function(proposals[:, None], batch).values[:, 0]

    estimator = method.estimator(dataclasses.replace(settings, entropy=0.0))
    logits_key, sampling_key = jax.random.split(jax.random.key(0))
    logits = jax.random.normal(logits_key, (_LENGTH, token_count))
    return measure_gradient_error(
        sampling_key, estimator, compute_rewards, logits, estimate_count=estimate_count
    )


def _choose_target_label(victim: JaxVictim, token_count: int) -> int | None:
    """Returns the label whose frequency is closest to a half, or None if there is only one."""
    texts = enumerate_sequences(_LENGTH, token_count)
    logits_fn = victim.get_logits_fn(token_count, False, "float32")
    counts = np.bincount(logits_fn(texts, jnp.full(len(texts), _LENGTH)).argmax(-1))
    if np.count_nonzero(counts) == 1:
        return None
    return int(np.abs(counts / len(texts) - 0.5).argmin())
