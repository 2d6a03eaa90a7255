"""Trains a program: creates or restores the state, runs the strategy, and returns the result."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import overload

import jax
import numpy as np
from jax.sharding import Mesh

from offlabel_core.errors import require
from offlabel_core.training import devices
from offlabel_core.training.algorithm import Info
from offlabel_core.training.loop import get_last_state
from offlabel_core.training.restoring import NamedArrays, restore_state
from offlabel_core.training.stopwatch import measure_time
from offlabel_core.training.sweeps import Sweep
from offlabel_core.victims.budget import QueryBudget, QueryCounts
from offlabel_core.victims.query_cache import CachedOracle
from reprogramming.attack import Strategy
from reprogramming.data.task import Task
from reprogramming.data.vocabulary import RaggedTokens
from reprogramming.programs.label_maps import LabelMap
from reprogramming.programs.program import Program
from reprogramming.settings import ProgramSettings, ResolvedProgramSettings
from reprogramming.training.context import TrainingContext
from reprogramming.training.label_probing import generate_probe_batches, probe_labels
from reprogramming.training.on_policy import OnPolicyStrategy
from reprogramming.training.presets import resolve_settings
from reprogramming.training.registry import find_method
from reprogramming.training.requirements import require_feasible_run
from reprogramming.training.state import TrainerState, TrainState, encode_label_map
from reprogramming.training.train_step import create_train_state
from reprogramming.training.validation import create_best_checkpoint
from reprogramming.victims.base import Victim
from reprogramming.victims.client import QueryResults
from reprogramming.victims.function_victim import FunctionVictim

SettingsOrSweep = ProgramSettings | Sequence[ProgramSettings]
SavedState = TrainerState | NamedArrays


class Trainer:
    """Trains one program or, for a list of settings, a sweep. The constructor sends no query.

    Args:
      mesh: the devices that share each batch, or the runs of a sweep.
      budget: a budget that the run shares with earlier queries, such as the victim's validation.
        Its limit must equal `query_budget`. The default is that of the victim's query cache, or
        else a new budget, which counts from 0 whenever training starts from the beginning.

    Raises:
      InputError: if the victim, the task or the memory limit does not admit these settings.
    """

    def __init__(
        self,
        victim: Victim,
        task: Task,
        settings: SettingsOrSweep = ProgramSettings(),
        mesh: Mesh | None = None,
        budget: QueryBudget | None = None,
    ) -> None:
        sweep = Sweep(
            resolve_settings(settings, victim.access, task)
            if isinstance(settings, ProgramSettings)
            else [resolve_settings(config, victim.access, task) for config in settings]
        )
        if isinstance(victim, FunctionVictim) and isinstance(victim.oracle, CachedOracle):
            budget = budget or victim.oracle.budget
        self._owns_budget = budget is None
        self.budget = budget or QueryBudget(sweep.first.query_budget)
        require(
            self.budget.limit == sweep.first.query_budget,
            f"`query_budget` is {sweep.first.query_budget} but the QueryBudget has the limit "
            f"{self.budget.limit}; make them equal.",
        )
        method = find_method(sweep.first.estimator)
        mesh = mesh or devices.select_mesh(len(sweep.configs), sweep.first.batch_size)
        self.context = TrainingContext(victim, task, sweep, method, mesh, self.budget)
        require_feasible_run(self.context)
        self._init_train_state = sweep.compile(self._create_train_state)
        self.strategy: Strategy[TrainerState] = (method.strategy or OnPolicyStrategy)(self.context)

    def init(self, saved: SavedState | None = None) -> TrainerState:
        """Returns the initial state, for which the victim is probed, or restores `saved`.

        Queries that were sent after `saved` was taken stay charged to the budget.
        """
        if saved is None:
            if self._owns_budget:
                self.budget.reset_counts()
            return self._create_state(*probe_labels(self.context))
        template = self._create_state(LabelMap((), self.context.task.class_names, ()), None)
        state = restore_state(template, saved, ("label_map", "strategy_state"))
        self.budget.restore_counts(state.query_counts)
        return self._record_query_counts(state)

    def train(self, saved: SavedState | None = None) -> Iterator[tuple[TrainerState, Info]]:
        """Yields the starting state with an empty info, and then the state after each chunk.

        A chunk's info has `step`, `queries`, `reward`, `accuracy`, `seconds`, `compile_seconds`
        and, when it was measured, `validation_accuracy`.
        """
        # Strategies time whole chunks and replace their loops' timings, so that tracing at start-up
        # is counted here only.
        with measure_time() as startup_timing:
            if saved is None and self.context.settings.steps and hasattr(self.strategy, "compile"):
                self.strategy.compile(self._init_train_state.compile(None))
            state = self.init(saved)
        del saved  # only the latest state stays in memory
        yield state, {}
        chunks = self.strategy.run(state)
        for state, info in chunks:
            if "compile_seconds" in info:
                info["compile_seconds"] += startup_timing.pop("compile_seconds", 0)
            if info:
                info["queries"] = self.budget.query_count
            yield self._record_query_counts(state), info

    def generate_first_queries(self) -> RaggedTokens:
        """Returns the first batch of label probes, which may be empty, without sending it."""
        return next(generate_probe_batches(self.context))

    def get_total_steps(self, state: TrainerState) -> int:
        """Returns the step count at which training ends, given the latest `state`."""
        return self.strategy.total_steps(state)

    def get_validation_accuracies(self, state: TrainerState) -> list[float | None]:
        """Returns the accuracy of each run's program, or None if it was not validated."""
        checkpoint = state.best_checkpoint
        results = self.context.sweep.unstack_runs((checkpoint.is_validated, checkpoint.accuracy))
        return [float(accuracy) if is_validated else None for is_validated, accuracy in results]

    def programs(self, state: TrainerState) -> list[Program]:
        """Returns each run's program, with the kernel that validation selected."""
        context, vocabulary = self.context, self.context.victim.vocabulary
        output_tokens = vocabulary.tokens[: context.output_vocabulary_size]
        return [
            Program(
                kernel,
                context.task.vocabulary,
                dataclasses.replace(vocabulary, tokens=output_tokens),
                context.get_label_map(state),
                context.settings.fixed_length,
            )
            for kernel in context.sweep.unstack_runs(state.best_checkpoint.kernel)
        ]

    def _create_state(self, label_map: LabelMap, probes: QueryResults | None) -> TrainerState:
        sweep, train_state = self.context.sweep, self._init_train_state(None)
        checkpoints = list(map(create_best_checkpoint, sweep.unstack_runs(train_state.kernel)))
        return TrainerState(
            train_state,
            sweep.stack_runs(checkpoints),
            encode_label_map(label_map),
            self.strategy.init(probes),
            self._get_query_counts(),
        )

    def _create_train_state(self, settings: ResolvedProgramSettings, _: None) -> TrainState:
        config, key = self.context.build_step_config(settings), jax.random.key(settings.seed)
        return create_train_state(config, key, self.context.output_vocabulary_size)

    def _get_query_counts(self) -> QueryCounts:
        return jax.tree.map(np.array, self.budget.counts)

    def _record_query_counts(self, state: TrainerState) -> TrainerState:
        return state._replace(query_counts=self._get_query_counts())


def train(
    victim: Victim,
    task: Task,
    settings: SettingsOrSweep = ProgramSettings(),
    saved: SavedState | None = None,
    mesh: Mesh | None = None,
) -> Iterator[tuple[TrainerState, Info]]:
    """Returns `Trainer(victim, task, settings, mesh).train(saved)`."""
    return Trainer(victim, task, settings, mesh).train(saved)


@overload
def reprogram(victim: Victim, task: Task, settings: ProgramSettings = ...) -> Program: ...
@overload
def reprogram(victim: Victim, task: Task, settings: Sequence[ProgramSettings]) -> list[Program]: ...
def reprogram(
    victim: Victim, task: Task, settings: SettingsOrSweep = ProgramSettings()
) -> Program | list[Program]:
    """Trains to the end, and returns the program, or one program for each entry of a list."""
    trainer = Trainer(victim, task, settings)
    programs = trainer.programs(get_last_state(trainer.train()))
    return programs if trainer.context.sweep.is_sweep else programs[0]
