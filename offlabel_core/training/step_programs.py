"""The compiled programs that run training steps, one block of steps at a time.

The CPU path has one program that loops over a block. The accelerator path has a program for each
step variant, which the host enqueues once per step without waiting: the device never reports a
loop condition back, and the variants compile in parallel.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import numpy as np

from offlabel_core.training import backend
from offlabel_core.training.algorithm import Info
from offlabel_core.training.compilation import JittedFunction
from offlabel_core.training.devices import Placement

# Programs read step `i`'s inputs at index `i % BLOCK_STEPS`, so no shape depends on a step count.
BLOCK_STEPS = 256


class Carry(NamedTuple):
    """What a program updates in place, for each run."""

    step: chex.Array
    state: Any
    totals: Info | None  # the sum of each metric since the start of the chunk


# `(carry, run_inputs, shared_data) -> carry` for one step of one run.
CarryUpdate = Callable[[Carry, Any, Any], Carry]


class StepPrograms:
    """Runs `carry_updates[variant]` on every run for each step of a block. The carry is donated."""

    def __init__(
        self, carry_updates: Sequence[CarryUpdate], placement: Placement, is_sweep: bool
    ) -> None:
        self._is_per_step = backend.is_accelerator_path()
        self._functions = [
            JittedFunction(
                placement.shard_runs(backend.map_runs(function)) if is_sweep else function,
                donate_argnums=0,
                out_shardings=placement.run_sharding,
            )
            for function in (
                carry_updates if self._is_per_step else [_build_block_loop(carry_updates)]
            )
        ]
        self.arguments: tuple[Any, ...] = ()
        self._executables: list[jax.stages.Compiled] = []

    def compile(self, carry: Carry, run_inputs: Any, shared_data: Any) -> None:
        """Traces each program for these shapes, and compiles it in the background."""
        shared_data = self._add_schedule(shared_data, 0, np.zeros(1, np.int32))
        self.arguments = carry, run_inputs, shared_data
        # The last variant has the widest batches and takes longest to compile.
        for function in reversed(self._functions):
            function.compile(*self.arguments)

    def get_executables(self) -> list[jax.stages.Compiled]:
        """Waits for the compilation, and returns the programs."""
        if not self._executables:
            self._executables = [
                function.get_executable(*self.arguments) for function in self._functions
            ]
        return self._executables

    def run_block(
        self, carry: Carry, run_inputs: Any, shared_data: Any, start: int, variants: np.ndarray
    ) -> Carry:
        """Enqueues one step for each of `variants`, from step `start`, all within one block."""
        executables = self.get_executables()
        if not self._is_per_step:
            return executables[0](
                carry, run_inputs, self._add_schedule(shared_data, start, variants)
            )
        with jax.transfer_guard("disallow"):
            for variant in variants.tolist():
                carry = executables[variant](carry, run_inputs, shared_data)
        return carry

    def _add_schedule(self, shared_data: Any, start: int, variants: np.ndarray) -> Any:
        if self._is_per_step:
            return shared_data
        return shared_data, pad_to_block(variants, start), np.int32(start + len(variants))


def pad_to_block(rows: np.ndarray, start: int, axis: int = 0) -> np.ndarray:
    """Returns `BLOCK_STEPS` entries along `axis`, with `rows[0]` at step `start`'s index."""
    return np.take(rows, np.arange(BLOCK_STEPS) - start % BLOCK_STEPS, axis=axis, mode="clip")


def _build_block_loop(carry_updates: Sequence[CarryUpdate]) -> CarryUpdate:
    """Gives each variant its own inner loop, because `lax.switch` would copy the state."""

    def run_block(carry: Carry, run_inputs: Any, scheduled_inputs: Any) -> Carry:
        shared_data, variants, stop = scheduled_inputs

        def run_variant(variant: int, carry: Carry) -> Carry:
            return jax.lax.while_loop(
                lambda carry: (carry.step < stop) & (variants[carry.step % BLOCK_STEPS] == variant),
                lambda carry: carry_updates[variant](carry, run_inputs, shared_data),
                carry,
            )

        def run_each_variant(carry: Carry) -> Carry:
            for variant in range(len(carry_updates)):
                carry = run_variant(variant, carry)
            return carry

        return jax.lax.while_loop(lambda carry: carry.step < stop, run_each_variant, carry)

    return run_block
