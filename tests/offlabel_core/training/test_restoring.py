from typing import NamedTuple

import jax
import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.training.restoring import flatten_state, restore_state


class ToyState(NamedTuple):
    params: dict
    opt_state: tuple


INITIAL = ToyState({"bias": np.zeros(2), "bias_scale": np.zeros(2)}, (None, np.int32(0)))
SAVED = {"opt_state.1": 7, "params.bias_scale": np.full(2, 2), "params.bias": np.ones(2)}


def test_restore_state_matches_leaves_by_key_path():
    state = restore_state(INITIAL, SAVED)
    expected = ToyState({"bias": [1, 1], "bias_scale": [2, 2]}, (None, 7))
    assert jax.tree.map(np.ndarray.tolist, state) == expected
    assert jax.tree.map(np.ndarray.tolist, restore_state(INITIAL, state)) == expected
    assert restore_state(INITIAL, None) is INITIAL


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (
            SAVED | {"params.bias_scale": np.ones(3)},
            r"leaf params.bias_scale has shape \(3,\); expected \(2,\)",
        ),
        (SAVED | {"params.extra": 1}, "leaf params.extra is unexpected"),
        ({"params.bias": np.ones(2)}, "no leaf params.bias_scale"),
    ],
)
def test_restore_state_mismatch_names_leaf(saved, message):
    with pytest.raises(InputError, match=message):
        restore_state(INITIAL, saved, ["params.bias"])


@pytest.mark.parametrize("prefix", ["params", "params.bias"])
def test_restore_state_resizable_leaf_takes_saved_shape(prefix):
    state = restore_state(INITIAL, SAVED | {"params.bias": np.ones(5)}, [prefix])
    assert state.params["bias"].shape == (5,)


@pytest.mark.parametrize("implementation", ["threefry2x32", "rbg"])
def test_restore_state_prng_key_round_trips(implementation):
    initial_key, key = (jax.random.key(seed, impl=implementation) for seed in (0, 1))
    assert restore_state({"key": initial_key}, flatten_state({"key": key}))["key"] == key
