"""Adam on only the kernel rows of a batch's tokens, so that a step's cost depends on the batch."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import chex
import jax
import jax.numpy as jnp
import optax

from offlabel_core.training import backend
from reprogramming.kernel import Kernel

Params = TypeVar("Params")
Tables = tuple[jax.Array, ...]  # the weights and their two moments


class Moments(NamedTuple):
    """Adam's moving averages of a kernel's gradient and squared gradient."""

    first: Kernel
    second: Kernel


def create_zero_moments(kernel: Kernel) -> Moments:
    """Returns the moments of `kernel` before the first update."""
    return Moments(optax.tree.zeros_like(kernel), optax.tree.zeros_like(kernel))


def apply_dense_adam(
    step: jax.Array,
    learning_rate: chex.Numeric,
    grads: Params,
    params: Params,
    first_moment: Params,
    second_moment: Params,
) -> tuple[Params, Params, Params]:
    """Returns `params` and its two moments after one Adam update of an array or a pytree."""
    state = optax.ScaleByAdamState(step, first_moment, second_moment)
    direction, new_state = optax.scale_by_adam().update(grads, state)
    _, first_moment, second_moment = cast(optax.ScaleByAdamState, new_state)
    return optax.tree.add_scale(params, -learning_rate, direction), first_moment, second_moment


def apply_sparse_adam(
    kernel: Kernel,
    moments: Moments,
    context_ids: jax.Array,
    logit_grads: jax.Array,
    step: jax.Array,
    learning_rate: chex.Numeric,
) -> tuple[Kernel, Moments]:
    """Applies one Adam update as `torch.optim.SparseAdam` does: other rows are left unchanged.

    Args:
      context_ids: [..., k], from the batch's own tokens, the padding id and the unknown id.
      logit_grads: [..., output tokens], the loss's gradient with respect to the contexts' logits.
      step: the number of earlier updates.
    """
    vocabulary_size, k, output_size = kernel.weights.shape
    context_ids, logit_grads = context_ids.reshape(-1, k), logit_grads.reshape(-1, output_size)
    max_distinct_ids = min(vocabulary_size, len(context_ids) + 2)
    is_present = jnp.zeros(vocabulary_size, bool).at[context_ids].set(True)
    apply_adam: Callable[..., Tables] = functools.partial(apply_dense_adam, step, learning_rate)
    tables: Tables
    tables, biases = zip(kernel, *moments, strict=True)
    if backend.prefers_dense_update(vocabulary_size, max_distinct_ids):
        updated = apply_adam(_sum_by_row(context_ids, logit_grads, vocabulary_size), *tables)
        row_masks = [is_present[:, None, None]] * len(tables)
        tables = tuple(map(jnp.where, row_masks, updated, tables))
    else:
        block_rows = backend.get_block_rows(max_distinct_ids, k * output_size)
        capacity = math.ceil(max_distinct_ids / block_rows) * block_rows
        compact_indices = (jnp.cumsum(is_present) - 1)[context_ids]
        # The distinct ids in ascending order, followed by ids that are out of range.
        distinct_ids = (vocabulary_size + jnp.arange(capacity)).at[compact_indices].set(context_ids)
        row_grads = _sum_by_row(compact_indices, logit_grads, capacity)
        tables = _update_rows(apply_adam, tables, distinct_ids, row_grads, block_rows)
    kernel, *new_moments = map(Kernel, tables, apply_adam(logit_grads.sum(0), *biases))
    return kernel, Moments(*new_moments)


def _sum_by_row(rows: jax.Array, logit_grads: jax.Array, row_count: int) -> jax.Array:
    """Returns [row_count, k, outputs], the gradient of equation 2's gather of `rows` [n, k]."""
    k, output_size = rows.shape[1], logit_grads.shape[1]
    indices, sums = rows * k + jnp.arange(k), jnp.zeros((row_count * k, output_size))
    # One scatter for all taps is one kernel launch, but a CPU would store its k-fold updates.
    for taps in [indices] if backend.prefers_fewer_kernels() else jnp.split(indices, k, axis=1):
        sums = sums.at[taps].add(logit_grads[:, None], mode="promise_in_bounds")
    return sums.reshape(row_count, k, output_size)


def _update_rows(
    apply_adam: Callable[..., Tables],
    tables: Tables,
    row_ids: jax.Array,
    row_grads: jax.Array,
    block_rows: int,
) -> Tables:
    """Updates the rows `row_ids` of each table in blocks, up to the last id that is in range."""

    def update_block(index: jax.Array, tables: Tables) -> Tables:
        rows, grads = (
            jax.lax.dynamic_slice_in_dim(array, index * block_rows, block_rows)
            for array in (row_ids, row_grads)
        )
        updated = apply_adam(grads, *(table.at[rows].get(mode="clip") for table in tables))
        return tuple(
            table.at[rows].set(values, mode="drop", unique_indices=True, indices_are_sorted=True)
            for table, values in zip(tables, jax.lax.optimization_barrier(updated), strict=True)
        )

    block_count = (jnp.sum(row_ids < len(tables[0])) + block_rows - 1) // block_rows
    bound = backend.get_loop_bound(block_count, len(row_ids) // block_rows)
    return jax.lax.fori_loop(0, bound, update_block, tables)
