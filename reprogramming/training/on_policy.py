"""The default query strategy: the victim evaluates the proposals of every training step."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from offlabel_core.training.algorithm import Info, get_step_count, get_step_key
from offlabel_core.training.divergence import is_finite, require_finite
from offlabel_core.training.loop import Loop, iterate_chunks
from offlabel_core.training.stopwatch import measure_time
from reprogramming.data.bucketing import choose_chunk_steps
from reprogramming.data.ragged import pad_rows, unpad_rows
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.training.context import LoopState, TrainingContext
from reprogramming.training.rewards import RewardFunction, compute_rewards
from reprogramming.training.state import TrainerState, TrainState
from reprogramming.training.train_step import (
    Batch,
    StepConfig,
    StepMetrics,
    sample_proposals,
    train_step,
)
from reprogramming.training.validation import validate_kernels
from reprogramming.victims.client import QueryResults
from reprogramming.victims.jax_victim import JaxVictim

VALIDATION_COUNT = 10
_VALIDATION_BUDGET_DIVISOR = 10
_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS = 30, 1000


class OnPolicyState(NamedTuple):
    """The `strategy_state` of `OnPolicyStrategy`."""

    first_step_position: np.ndarray  # the budget's `answer_count` before the first training step
    validated_step: np.ndarray  # the step count at the latest validation


class OnPolicyStrategy:
    """Runs as many steps as the budget allows, and validates at ten evenly spaced steps."""

    def __init__(self, context: TrainingContext) -> None:
        self.context, settings = context, context.settings
        self._queries_per_step = settings.batch_size * context.method.estimator(settings).samples
        self._validation_rows = self._get_validation_row_count()
        self._sample_proposals = context.sweep.compile(self._propose_step)
        self._apply_answers = context.sweep.compile(self._update_step, donate_run_inputs=True)

    def init(self, probes: QueryResults | None) -> OnPolicyState:
        """Returns the initial strategy state, which records where the training queries start."""
        return OnPolicyState(np.array(self.context.budget.answer_count), np.array(0))

    def total_steps(self, state: TrainerState) -> int:
        """Returns `steps`, or fewer if the budget cannot pay for them and for the validations."""
        steps, limit = self.context.settings.steps, self.context.budget.limit
        if limit is None:
            return steps
        training_queries = (
            limit
            - int(state.strategy_state.first_step_position)
            - VALIDATION_COUNT * self._validation_rows
        )
        return min(steps, max(training_queries // self._queries_per_step, 0))

    def run(self, state: TrainerState) -> Iterator[tuple[TrainerState, Info]]:
        """Continues from `state`, and yields after each chunk of steps."""
        context, total_steps = self.context, self.total_steps(state)
        validation_period = max(math.ceil(total_steps / VALIDATION_COUNT), 1)
        tokens_per_step = (
            context.rows.lengths.mean() * self._queries_per_step * len(context.sweep.configs)
        )
        chunk_steps = choose_chunk_steps(validation_period, tokens_per_step)
        if isinstance(context.victim, JaxVictim):
            run_chunk = functools.partial(
                self._run_compiled_chunk, self.get_loop(state, total_steps)
            )
        else:
            run_chunk = functools.partial(self._run_host_chunk, total_steps)
        periods = iterate_chunks(get_step_count(state.train_state), total_steps, validation_period)
        for period_start, period_stop in periods:
            for start, stop in iterate_chunks(period_start, period_stop, chunk_steps):
                with measure_time() as timing:
                    state, info = run_chunk(state, start, stop)
                step = get_step_count(state.train_state)
                if step == state.strategy_state.validated_step:
                    return
                is_budget_spent = step < stop  # earlier than planned, after an interruption
                if is_budget_spent or stop == period_stop:
                    state, validation_info, _ = validate_kernels(
                        context, state, self._validation_rows
                    )
                    strategy_state = state.strategy_state._replace(validated_step=np.array(step))
                    state = state._replace(strategy_state=strategy_state)
                    info |= validation_info
                yield state, info | timing | {"step": step}
                if is_budget_spent:
                    return

    def compile(self, train_state: TrainState) -> None:
        """Starts compiling every step for a train state with these shapes."""
        context, batch_size = self.context, self.context.settings.batch_size
        if isinstance(context.victim, JaxVictim):
            schedule = context.sampler.build_schedule(context.sweep, 0, 1)
            self._loop.compile(LoopState(train_state), schedule)
            return
        for bucket_length in context.sampler.bucket_lengths:
            shapes = (batch_size, bucket_length), batch_size, batch_size
            batch = Batch._make(np.zeros(shape, np.int32) for shape in shapes)
            proposals = self._sample_proposals.compile(train_state, batch, 1)
            answers = np.zeros((*proposals.shape[:2], len(context.task.class_names) + 1))
            self._apply_answers.compile(train_state, batch, 1, proposals, answers)

    def get_loop(self, state: TrainerState, total_steps: int) -> Loop:
        """Returns the compiled loop for a `JaxVictim`, set up with the label map of `state`."""
        reward_fn = self._build_reward_fn(state.label_map.matrix)
        self._loop.set_shared_data(self.context.build_shared_data(total_steps, reward_fn))
        return self._loop

    @functools.cached_property
    def _loop(self) -> Loop:
        """The loop with a placeholder label map, so that it compiles while labels are probed."""
        context = self.context
        assert isinstance(context.victim, JaxVictim)
        shape = len(context.victim.class_names), len(context.task.class_names) + 1
        return context.build_train_loop(self._build_reward_fn(np.zeros(shape, np.float32)))

    def _build_reward_fn(self, label_matrix: np.ndarray) -> RewardFunction:
        context, settings = self.context, self.context.settings
        assert isinstance(context.victim, JaxVictim)
        is_soft = context.method.needs == "gradients"
        logits_fn = context.victim.get_logits_fn(
            context.output_vocabulary_size, is_soft, settings.precision
        )
        hard_access = "scores" if settings.use_scores else "labels"
        return RewardFunction(logits_fn, label_matrix, "gradients" if is_soft else hard_access)

    def _get_validation_row_count(self) -> int:
        """Returns the texts in one validation, or 0 if the budget allows too few to be useful."""
        available = min(len(self.context.task.validation.labels), _MAX_VALIDATION_ROWS)
        limit = self.context.budget.limit
        if limit is None:
            return available
        row_count = min(available, limit // (_VALIDATION_BUDGET_DIVISOR * VALIDATION_COUNT))
        return row_count if row_count >= min(available, _MIN_VALIDATION_ROWS) else 0

    def _run_compiled_chunk(
        self, loop: Loop, state: TrainerState, start: int, stop: int
    ) -> tuple[TrainerState, Info]:
        """Runs steps `start` to `stop` with the victim inside the compiled loop."""
        context = self.context
        spendable_count = context.budget.get_spendable_count(self._validation_rows)
        stop = min(stop, start + spendable_count // self._queries_per_step)
        if stop == start:
            return state, {}
        context.budget.charge_queries((stop - start) * self._queries_per_step)
        schedule = context.sampler.build_schedule(context.sweep, start, stop)
        loop_state, info = loop.run(LoopState(state.train_state), start, stop, schedule)
        return state._replace(train_state=loop_state.train_state), info

    def _run_host_chunk(
        self, total_steps: int, state: TrainerState, start: int, stop: int
    ) -> tuple[TrainerState, Info]:
        """Runs steps `start` to `stop`, querying the victim between their two compiled halves."""
        context, label_map = self.context, self.context.get_label_map(state)
        # A copy, because `_apply_answers` donates its buffers.
        train_state = jax.device_put(state.train_state, may_alias=False)
        step_metrics = []
        schedule = context.sampler.build_schedule(context.sweep, start, stop)
        for bucket_index, indices in zip(*schedule, strict=True):
            bucket_length = context.sampler.bucket_lengths[bucket_index]
            ids, lengths = pad_rows(context.rows, indices, bucket_length)
            batch = Batch(ids, lengths, context.task.train.labels[indices])
            proposals = np.asarray(self._sample_proposals(train_state, batch, total_steps))
            sample_count = len(proposals)
            rows = unpad_rows(proposals.reshape(-1, bucket_length), np.tile(lengths, sample_count))
            if (
                context.client.count_affordable(rows, self._validation_rows)
                < self._queries_per_step
            ):
                break
            answers = context.translate_answers(rows, context.client.query(rows), label_map).answers
            answers = answers.reshape(sample_count, len(indices), -1)
            train_state, metrics = self._apply_answers(
                train_state, batch, total_steps, proposals, answers
            )
            step_metrics.append(metrics._asdict())
        if not step_metrics:
            return state, {}
        info = jax.tree.map(lambda *values: np.mean(values), *jax.device_get(step_metrics))
        require_finite(is_finite(train_state), info, start, stop)
        return state._replace(train_state=train_state), info

    def _propose_step(
        self, settings: ResolvedProgramSettings, state: TrainState, batch: Batch, total_steps: int
    ) -> jax.Array:
        config, key = self._get_step_inputs(settings, state)
        return sample_proposals(config, key, state, batch, total_steps)

    def _update_step(
        self,
        settings: ResolvedProgramSettings,
        state: TrainState,
        batch: Batch,
        total_steps: int,
        proposals: jax.Array,
        answers: jax.Array,
    ) -> tuple[TrainState, StepMetrics]:
        config, key = self._get_step_inputs(settings, state)
        rewards = compute_rewards(answers, batch.labels)
        return train_step(config, key, state, batch, total_steps, lambda *_: rewards, proposals)

    def _get_step_inputs(
        self, settings: ResolvedProgramSettings, state: TrainState
    ) -> tuple[StepConfig, jax.Array]:
        """Returns the step's constants, and the key that the compiled loop would give it."""
        return self.context.build_step_config(settings), get_step_key(settings.seed, state.step)
