"""Applies NumPy functions to pytrees that may hold random keys, which NumPy cannot represent."""

from collections.abc import Callable
from typing import Any, TypeVar

import chex
import jax

T = TypeVar("T")


def is_random_key(leaf: object) -> bool:
    """Returns whether `leaf` is an array of typed keys, as `jax.random.key` returns."""
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def map_arrays(function: Callable[..., chex.Array], tree: T, *others: T) -> T:
    """Returns `jax.tree.map(function, tree, *others)`, passing keys as their uint32 data.

    A key's data has one more trailing axis, which `function` must preserve.
    """

    def map_leaf(*leaves: Any) -> chex.Array:
        if not is_random_key(leaves[0]):
            return function(*leaves)
        key_data = function(*map(jax.random.key_data, leaves))
        return jax.random.wrap_key_data(key_data, impl=jax.random.key_impl(leaves[0]))

    return jax.tree.map(map_leaf, tree, *others)
