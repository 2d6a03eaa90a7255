"""Detects NaN and infinity in a train state or its metrics."""

from types import ModuleType

import chex
import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.errors import DivergedError
from offlabel_core.training.algorithm import Info


def is_finite(tree: chex.ArrayTree, xp: ModuleType = np) -> chex.Array:
    """Returns whether every floating-point leaf is finite, computed by `xp`: NumPy or jax.numpy."""
    leaves = (leaf for leaf in jax.tree.leaves(tree) if jnp.issubdtype(leaf.dtype, jnp.floating))
    return xp.asarray([xp.isfinite(leaf).all() for leaf in leaves]).all()


def require_finite(state_is_finite: chex.Array, info: Info, start: int, stop: int) -> None:
    """Raises `DivergedError` if the state or metrics of steps `start` to `stop` are not finite."""
    if not (np.all(state_is_finite) and all(np.isfinite(value).all() for value in info.values())):
        raise DivergedError(
            f"Training became non-finite between steps {start} and {stop}; the state at step "
            f"{start} is intact. Lower `learning_rate`."
        )
