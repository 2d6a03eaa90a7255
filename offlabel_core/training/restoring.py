"""Converts a training state to host arrays named by key path, and back."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.errors import InputError
from offlabel_core.training.host_arrays import is_random_key

State = TypeVar("State")
NamedArrays: TypeAlias = dict[str, np.ndarray]  # by key path, such as "opt_state.0.mu.kernel"

_REMEDY = "Give another `workdir`, or `overwrite` to start again."


def flatten_state(state: object) -> NamedArrays:
    """Returns the leaves of a pytree on the host. A PRNG key becomes its `key_data`.

    Flattening the result again does not change it.
    """
    return {
        _format_key_path(path): np.asarray(
            jax.random.key_data(leaf) if is_random_key(leaf) else leaf
        )
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def restore_state(initial: State, saved: object, resizable: Sequence[str] = ()) -> State:
    """Returns the arrays of `saved` in the structure of `initial`.

    Args:
      initial: a state with the expected structure and shapes. It is returned if `saved` is None.
      saved: a state, or the `NamedArrays` of one from a checkpoint.
      resizable: key paths of `initial`, such as "strategy_state", below which any shape is valid.

    Raises:
      InputError: if a leaf is missing or unexpected, or has another shape.
    """
    if saved is None:
        return initial
    remaining_arrays = flatten_state(saved)

    def restore_leaf(path: jax.tree_util.KeyPath, expected: jax.Array) -> jax.Array | np.ndarray:
        name = _format_key_path(path)
        if name not in remaining_arrays:
            raise InputError(f"The checkpoint has no leaf {name}. {_REMEDY}")
        array = remaining_arrays.pop(name)
        is_key = is_random_key(expected)
        expected_shape = np.shape(jax.random.key_data(expected) if is_key else expected)
        is_resizable = any(f"{name}.".startswith(f"{prefix}.") for prefix in resizable)
        if array.shape != expected_shape and not is_resizable:
            raise InputError(
                f"Checkpoint leaf {name} has shape {array.shape}; expected {expected_shape}. "
                f"{_REMEDY}"
            )
        if is_key:
            return jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(expected))
        return array

    state = jax.tree.map_with_path(restore_leaf, initial)
    if remaining_arrays:
        raise InputError(f"Checkpoint leaf {min(remaining_arrays)} is unexpected. {_REMEDY}")
    return state


def _format_key_path(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".") or "state"
