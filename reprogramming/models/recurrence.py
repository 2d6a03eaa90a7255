"""The LSTM recurrence, with a custom VJP that needs one matrix product for each time step.

The gradient of the recurrent weights is a single product after the loop, which the compiler
eliminates for a frozen victim.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from offlabel_core.training import backend
from offlabel_core.training.precision import matmul


class LSTMState(NamedTuple):
    hidden: jax.Array  # [batch, size]
    cell: jax.Array  # [batch, size]


# The gate pre-activations [batch, 4 * size] of one time step, and the state before it.
_CellInputs = tuple[jax.Array, LSTMState]


class _Residuals(NamedTuple):
    weights: jax.Array
    is_token: jax.Array
    loop_bound: jax.Array | int
    cell_inputs: _CellInputs  # with a leading time axis


def apply_lstm_cell(gates: jax.Array, state: LSTMState, is_token: jax.Array) -> LSTMState:
    """Returns the state after one time step.

    Args:
      gates: [batch, 4 * size] pre-activations, in PyTorch's order.
      state: the state before the step.
      is_token: [batch]; a row that is false keeps its state.
    """
    input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, axis=-1)
    cell = _apply_sigmoid(forget_gate) * state.cell
    cell += _apply_sigmoid(input_gate) * jnp.tanh(candidate)
    hidden = _apply_sigmoid(output_gate) * jnp.tanh(cell)
    mask = is_token[:, None]
    return LSTMState(jnp.where(mask, hidden, state.hidden), jnp.where(mask, cell, state.cell))


@partial(jax.custom_vjp, nondiff_argnums=(5,))
def compute_last_output(
    gate_inputs: jax.Array,
    weights: jax.Array,
    bias: jax.Array,
    is_token: jax.Array,
    loop_bound: jax.Array | int,
    precision: str,
) -> jax.Array:
    """Returns the hidden state [batch, size] after each row's last token.

    Args:
      gate_inputs: [length, batch, 4 * size], the inputs multiplied by the input weights.
      weights: [size, 4 * size], the recurrent weights.
      bias: [4 * size].
      is_token: [length, batch], false on padding.
      loop_bound: from `backend.get_loop_bound`; `is_token` is false from this index on.
      precision: of the matrix products.
    """
    return _run_forward(gate_inputs, weights, bias, is_token, loop_bound, precision)[0]


def _run_forward(
    gate_inputs: jax.Array,
    weights: jax.Array,
    bias: jax.Array,
    is_token: jax.Array,
    loop_bound: jax.Array | int,
    precision: str,
) -> tuple[jax.Array, _Residuals]:
    def run_forward_step(
        state: LSTMState, step_inputs: tuple[jax.Array, jax.Array], is_first: bool
    ) -> tuple[LSTMState, _CellInputs]:
        gates, step_is_token = step_inputs
        gates += bias
        if not is_first:  # the initial hidden state is zero
            gates += matmul(state.hidden, weights, precision)
        return apply_lstm_cell(gates, state, step_is_token), (gates, state)

    zeros = jnp.zeros((gate_inputs.shape[1], len(weights)))
    final_state, cell_inputs = backend.scan_prefix(
        run_forward_step, LSTMState(zeros, zeros), (gate_inputs, is_token), loop_bound
    )
    return final_state.hidden, _Residuals(weights, is_token, loop_bound, cell_inputs)


def _run_backward(
    precision: str, residuals: _Residuals, output_grads: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array, None, None]:
    weights, is_token, loop_bound, cell_inputs = residuals
    transposed_weights = weights.T

    def run_backward_step(
        next_step_grads: _CellInputs, step_inputs: tuple[_CellInputs, jax.Array], is_first: bool
    ) -> tuple[_CellInputs, jax.Array]:
        gate_grads, (hidden_grads, cell_grads) = next_step_grads
        step_cell_inputs, step_is_token = step_inputs
        if not is_first:  # the last time step has no successor
            hidden_grads += matmul(gate_grads, transposed_weights, precision)
        _, cell_vjp = jax.vjp(partial(apply_lstm_cell, is_token=step_is_token), *step_cell_inputs)
        gate_grads, state_grads = cell_vjp(LSTMState(hidden_grads, cell_grads))
        return (gate_grads, state_grads), gate_grads

    gates, states = cell_inputs
    final_grads = jnp.zeros(gates.shape[1:]), LSTMState(output_grads, jnp.zeros_like(output_grads))
    _, gate_grads = backend.scan_prefix(
        run_backward_step, final_grads, (cell_inputs, is_token), loop_bound, reverse=True
    )
    flat_gate_grads = gate_grads.reshape(-1, weights.shape[1])
    flat_hidden = states.hidden.reshape(len(flat_gate_grads), -1)
    weight_grads = matmul(flat_hidden.T, flat_gate_grads, precision)
    return gate_grads, weight_grads, flat_gate_grads.sum(0), None, None


compute_last_output.defvjp(_run_forward, _run_backward)


def _apply_sigmoid(values: jax.Array) -> jax.Array:
    return 0.5 * jnp.tanh(0.5 * values) + 0.5
