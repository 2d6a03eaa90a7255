"""The interface of a training algorithm: pure `init` and `step` functions over a state pytree."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import chex
import jax
import numpy as np

# Metrics by name. A step returns scalars; a chunk returns their means, one for each run of a sweep.
Info = dict[str, Any]


class Step(Protocol):
    """Computes one update. The state and batch types belong to the algorithm."""

    def __call__(self, key: jax.Array, state: Any, batch: Any, /) -> tuple[Any, Info]: ...


class Algorithm(NamedTuple):
    """`init(key, ...) -> state` and `step(key, state, batch) -> (state, info)`, both pure."""

    init: Callable[..., Any]
    step: Step


class HasStep(Protocol):
    """A train state that counts its updates."""

    @property
    def step(self) -> chex.Array: ...


def get_step_key(seed: chex.Numeric, step: chex.Numeric) -> jax.Array:
    """Returns the random key of update number `step` in the run with this `seed`."""
    return jax.random.fold_in(jax.random.key(seed), step)


def get_step_count(state: HasStep) -> int:
    """Returns the number of updates behind `state`, which all runs of a sweep share."""
    return int(np.asarray(state.step).max())
