"""The training loop: chunks of compiled steps, for one run or a sweep, on a mesh."""

import collections
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from offlabel_core.settings import S
from offlabel_core.training import backend, devices
from offlabel_core.training.algorithm import Info, Step, get_step_count, get_step_key
from offlabel_core.training.compilation import JittedFunction
from offlabel_core.training.divergence import is_finite, require_finite
from offlabel_core.training.step_programs import (
    BLOCK_STEPS,
    Carry,
    CarryUpdate,
    StepPrograms,
    pad_to_block,
)
from offlabel_core.training.sweeps import Sweep

State = TypeVar("State")


class BatchSchedule(NamedTuple):
    """The step function and the batch of each step of a chunk."""

    variants: np.ndarray  # [steps] index of the step function, shared by all runs
    batches: Any = None  # pytree of [runs?, steps, ...] arrays, usually row indices


class _RunInputs(NamedTuple):
    """What a step reads of one run, besides its state."""

    traced_values: dict[str, chex.Array]
    precomputed: tuple[chex.ArrayTree, ...]  # empty, or the result of `precompute`
    batches: chex.ArrayTree  # [BLOCK_STEPS, ...]


class Loop(Generic[S]):
    """Runs chunks of steps, with no host synchronisation inside a chunk.

    Step `i` gets `get_step_key(settings.seed, i)`, so a run does not depend on its chunk
    boundaries. The state passed to `run` is copied, so a caller may keep any state.

    Args:
      build_steps: `(settings, shared_data) -> steps`, traced once for each variant. It returns one
        step function, or one for each batch shape. Its own computations repeat at every step.
      sweep: the settings of each run.
      shared_data: a pytree of arrays that is copied to the devices once.
      chunk_steps: the length of the chunks of `run_until`.
      mesh: the devices that share a sweep's runs, or a single run's batches.
      variant_count: the number of step functions.
      precompute: `(settings, shared_data) -> arrays`, run once. `build_steps` receives the result
        as a third argument.
    """

    def __init__(
        self,
        build_steps: Callable[..., Sequence[Step]],
        sweep: Sweep[S],
        shared_data: Any,
        chunk_steps: int,
        mesh: Mesh | None = None,
        variant_count: int = 1,
        precompute: Callable[[S, Any], Any] | None = None,
    ) -> None:
        self.sweep, self.chunk_steps, self._build_steps = sweep, chunk_steps, build_steps
        run_count = len(sweep.configs)
        self.placement = devices.Placement(mesh or devices.select_mesh(run_count), run_count)
        self.set_shared_data(shared_data)
        self._traced_values = self.placement.put_runs(sweep.traced_values)

        def precompute_run(settings: S, _: None, shared_data: Any) -> tuple[Any, ...]:
            return (precompute(settings, shared_data),) if precompute else ()

        self._precompute = precompute and JittedFunction(
            self.placement.shard_runs(sweep.vectorize_over_runs(precompute_run)),
            self._traced_values,
            None,
            out_shardings=self.placement.run_sharding,
        )
        # Jitted, so that finding the shapes of the info does not trace a step twice.
        self._train_steps = [
            jax.jit(sweep.bind_settings(self._build_train_step(variant)))
            for variant in range(variant_count)
        ]
        carry_updates = [_build_carry_update(train_step) for train_step in self._train_steps]
        self.programs = StepPrograms(carry_updates, self.placement, sweep.is_sweep)
        # NumPy reads host memory in place, which saves a compilation.
        is_on_host = self.placement.mesh.size > 1 or not backend.is_accelerator_path()
        self._is_finite = (
            None if is_on_host else JittedFunction(functools.partial(is_finite, xp=jnp))
        )
        self._zero_totals: Info | None = None
        self._trace_seconds = 0.0  # of `compile`, until a chunk reports them

    def set_shared_data(self, shared_data: Any) -> None:
        """Replaces the shared arrays with others of the same shapes, without compiling."""
        self._shared_data = self.placement.put_shared(shared_data)
        self._precomputed: tuple[chex.ArrayTree, ...] | None = None

    def compile(self, state: Any, schedule: BatchSchedule | None = None) -> None:
        """Starts compiling in the background. `state` may hold only `ShapeDtypeStruct`s."""
        if self._zero_totals is not None:
            return
        start_time, placement, precomputed = time.perf_counter(), self.placement, ()
        if self._precompute:
            precomputed = placement.describe_runs(self._precompute.compile(self._shared_data))
        batches = self._put_batches(schedule, np.arange(1), 0)
        run_inputs = _RunInputs(self._traced_values, precomputed, batches)
        carry = Carry(*placement.describe_runs((self._broadcast_step(0), state)), None)
        with placement.enter_mesh():
            zero_totals = self._create_zero_totals(carry, run_inputs)
            carry = carry._replace(totals=placement.describe_runs(zero_totals))
            self.programs.compile(carry, run_inputs, self._shared_data)
        if self._is_finite:
            self._is_finite.compile(carry.state)
        self._zero_totals, self._trace_seconds = zero_totals, time.perf_counter() - start_time

    def run(
        self, state: State, start: int, stop: int, schedule: BatchSchedule | None = None
    ) -> tuple[State, Info]:
        """Runs steps `start` to `stop`.

        Returns:
          The new state, and the steps' mean info with `step`, `seconds` and `compile_seconds`: the
          time spent on tracing and on waiting for compilation since the last call.

        Raises:
          DivergedError: the new state or a metric is not finite.
        """
        compile_seconds = self._wait_for_programs(state, schedule)
        start_time, placement = time.perf_counter(), self.placement
        variants = np.asarray(schedule.variants if schedule else np.zeros(stop - start), np.int32)
        # The loop of the CPU path would never end on a variant that it does not have.
        assert len(variants) == stop - start
        assert 0 <= variants.min() <= variants.max() < len(self._train_steps)
        carry = placement.put_runs(Carry(self._broadcast_step(start), state, self._zero_totals))
        for block_start, block_stop in iterate_chunks(start, stop, BLOCK_STEPS):
            indices = np.arange(block_start, block_stop) - start
            batches = self._put_batches(schedule, indices, block_start)
            run_inputs = _RunInputs(self._traced_values, self._precomputed or (), batches)
            carry = self.programs.run_block(
                carry, run_inputs, self._shared_data, block_start, variants[indices]
            )
        state, totals = placement.gather_runs((carry.state, carry.totals))
        state_is_finite, totals = jax.device_get(((self._is_finite or is_finite)(state), totals))
        info = {name: total / np.float32(stop - start) for name, total in totals.items()}
        seconds = time.perf_counter() - start_time
        require_finite(state_is_finite, info, start, stop)
        return state, {**info, "step": stop, "seconds": seconds, "compile_seconds": compile_seconds}

    def run_until(self, state: Any, stop: int) -> Iterator[tuple[Any, Info]]:
        """Yields each chunk's result up to step `stop`, or only `(state, {})` if none is left."""
        if get_step_count(state) >= stop:
            yield state, {}
        for start, end in iterate_chunks(get_step_count(state), stop, self.chunk_steps):
            state, info = self.run(state, start, end)
            yield state, info

    def _wait_for_programs(self, state: Any, schedule: BatchSchedule | None) -> float:
        """Compiles and precomputes whatever is missing, and returns the seconds that it took."""
        if self._precomputed is not None:
            return 0.0
        self.compile(state, schedule)
        start_time, trace_seconds = time.perf_counter(), self._trace_seconds
        self._trace_seconds = 0.0
        self._precomputed = self._precompute(self._shared_data) if self._precompute else ()
        self.programs.get_executables()
        if self._is_finite:
            self._is_finite.get_executable(state)
        return trace_seconds + time.perf_counter() - start_time

    def _put_batches(
        self, schedule: BatchSchedule | None, indices: np.ndarray, first_step: int
    ) -> chex.ArrayTree:
        """Copies the schedule's entries `indices`, which start at `first_step`, to the devices."""
        step_axis = int(self.sweep.is_sweep)

        def build_block(batches: np.ndarray) -> np.ndarray:
            return pad_to_block(batches.take(indices, step_axis), first_step, step_axis)

        return self.placement.put_runs(jax.tree.map(build_block, schedule and schedule.batches))

    def _broadcast_step(self, step: int) -> np.ndarray:
        return np.full(len(self.sweep.configs) if self.sweep.is_sweep else (), step, np.int32)

    def _create_zero_totals(self, carry: Carry, run_inputs: _RunInputs) -> Info:
        """Returns zeros in the shapes of every run's info."""
        if self.sweep.is_sweep:
            carry, run_inputs = jax.tree.map(
                lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), (carry, run_inputs)
            )
        _, info = self._train_steps[0].eval_shape(
            *run_inputs, carry.step, carry.state, self._shared_data
        )
        run_shape = self._broadcast_step(0).shape
        return jax.tree.map(lambda leaf: np.zeros(run_shape + leaf.shape, np.float32), info)

    def _build_train_step(self, variant: int) -> Callable[..., tuple[Any, Info]]:
        def train_step(
            settings: Any,
            precomputed: tuple[chex.ArrayTree, ...],
            batches: chex.ArrayTree,
            step: jax.Array,
            state: State,
            shared_data: chex.ArrayTree,
        ) -> tuple[State, Info]:
            batch = jax.tree.map(lambda block: block[step % BLOCK_STEPS], batches)
            step_fn = self._build_steps(settings, shared_data, *precomputed)[variant]
            return step_fn(get_step_key(settings.seed, step), state, devices.shard_batch(batch))

        return train_step


def _build_carry_update(train_step: Callable[..., tuple[Any, Info]]) -> CarryUpdate:
    def update_carry(carry: Carry, run_inputs: _RunInputs, shared_data: chex.ArrayTree) -> Carry:
        state, info = train_step(*run_inputs, carry.step, carry.state, shared_data)
        return Carry(carry.step + 1, state, jax.tree.map(jnp.add, carry.totals, info))

    return update_carry


def iterate_chunks(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """Yields `(start, stop)` pairs split at multiples of `size`, which a resumed run repeats."""
    while start < stop:
        end = min((start // size + 1) * size, stop)
        yield start, end
        start = end


def get_last_state(training: Iterator[tuple[State, Info]]) -> State:
    """Exhausts `training` and returns its last state, keeping no earlier one in memory."""
    return collections.deque(training, maxlen=1)[0][0]
