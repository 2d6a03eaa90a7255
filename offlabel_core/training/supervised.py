"""Supervised fitting, for victims and surrogates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from offlabel_core.training.algorithm import Algorithm, Info


class FitState(NamedTuple):
    """The train state of a supervised model."""

    params: optax.Params
    opt_state: optax.OptState
    step: jax.Array


def build_supervised_algorithm(
    logits_fn: Callable[[Any, jax.Array, Any], Any], optimizer: optax.GradientTransformation
) -> Algorithm:
    """Minimises the cross-entropy of `logits_fn(params, key, inputs)`, of shape [batch, classes].

    `init(params)` starts from the given parameters. A batch is `(inputs, targets)`, where targets
    are class indices [batch] or probabilities [batch, classes].
    """

    def init(params: optax.Params) -> FitState:
        return FitState(params, optimizer.init(params), jnp.int32(0))

    def compute_loss(
        params: optax.Params, key: jax.Array, inputs: chex.ArrayTree, targets: jax.Array
    ) -> tuple[jax.Array, Info]:
        logits = logits_fn(params, key, inputs).astype(jnp.float32)
        chex.assert_rank([logits, targets], [2, {1, 2}])
        chex.assert_equal_shape_prefix([logits, targets], 1)
        if targets.ndim == 1:
            targets = jax.nn.one_hot(targets, logits.shape[-1])
        loss = optax.softmax_cross_entropy(logits, targets).mean()
        accuracy = jnp.mean(logits.argmax(-1) == targets.argmax(-1))
        return loss, {"loss": loss, "accuracy": accuracy}

    def step(
        key: jax.Array, state: FitState, batch: tuple[chex.ArrayTree, jax.Array]
    ) -> tuple[FitState, Info]:
        grads, info = jax.grad(compute_loss, has_aux=True)(state.params, key, *batch)
        updates, opt_state = optimizer.update(grads, state.opt_state, state.params)
        params = optax.apply_updates(state.params, updates)
        return FitState(params, opt_state, state.step + 1), info

    return Algorithm(init, step)
