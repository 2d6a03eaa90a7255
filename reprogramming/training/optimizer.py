"""A program's optimizer: sparse Adam on the table, and dense Adam on the mixing factor."""

from typing import NamedTuple

import chex
import jax
import optax

from reprogramming.kernel import Kernel
from reprogramming.programs.factorization import ProgramParams
from reprogramming.training.sparse_adam import (
    Moments,
    apply_dense_adam,
    apply_sparse_adam,
    create_zero_moments,
)

# Every step updates all of `mixing`, but only the vectors of a few tokens.
_MIXING_LEARNING_RATE_SCALE = 0.5
# Its argument counts halves of the run: constant over the first, linear to 0 over the second.
_LEARNING_RATE_SCHEDULE = optax.linear_schedule(1.0, 0.0, transition_steps=1, transition_begin=1)


class OptState(NamedTuple):
    """Adam's moments for each field of `ProgramParams`."""

    table: Moments
    mixing: Moments | None


class Gradients(NamedTuple):
    """The loss's gradient, with that of the table in sparse form."""

    table_indices: jax.Array  # [batch, positions, table's k]
    features: jax.Array  # [batch, positions, size], with respect to the sums of those table rows
    mixing: Kernel | None


def init_opt_state(params: ProgramParams) -> OptState:
    """Returns zero moments for `params`."""
    mixing = None if params.mixing is None else create_zero_moments(params.mixing)
    return OptState(create_zero_moments(params.table), mixing)


def compute_learning_rate(peak_learning_rate: chex.Numeric, progress: chex.Numeric) -> chex.Numeric:
    """Returns the learning rate at `progress`, which goes from 0 to 1 over a run."""
    return peak_learning_rate * _LEARNING_RATE_SCHEDULE(2 * progress)


def apply_gradients(
    params: ProgramParams,
    opt_state: OptState,
    grads: Gradients,
    step: jax.Array,
    learning_rate: chex.Numeric,
) -> tuple[ProgramParams, OptState]:
    """Returns the parameters and moments after one Adam update; `step` counts earlier updates."""
    table, table_moments = apply_sparse_adam(
        params.table, opt_state.table, grads.table_indices, grads.features, step, learning_rate
    )
    if params.mixing is None or opt_state.mixing is None or grads.mixing is None:
        return ProgramParams(table, None), OptState(table_moments, None)
    mixing_learning_rate = _MIXING_LEARNING_RATE_SCALE * learning_rate
    mixing, *mixing_moments = apply_dense_adam(
        step, mixing_learning_rate, grads.mixing, params.mixing, *opt_state.mixing
    )
    return ProgramParams(table, mixing), OptState(table_moments, Moments(*mixing_moments))
