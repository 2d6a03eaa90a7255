"""A query strategy that fits a small model to the victim's answers, and trains through it."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax

from offlabel_core.training import compilation
from offlabel_core.training.algorithm import Info, Step, get_step_count
from offlabel_core.training.loop import BatchSchedule, Loop
from offlabel_core.training.stopwatch import measure_time
from offlabel_core.training.supervised import FitState, build_supervised_algorithm
from offlabel_core.training.sweeps import Sweep
from reprogramming.data.bucketing import BucketSampler
from reprogramming.data.ragged import concatenate_rows, gather_rows, pad_rows
from reprogramming.estimators import sampling
from reprogramming.kernel import Kernel, logits
from reprogramming.models.surrogate import SurrogateModel
from reprogramming.programs.program import rewrite_rows
from reprogramming.settings import SURROGATE_QUERIES, ResolvedProgramSettings
from reprogramming.training.augmentation import apply_word_dropout
from reprogramming.training.context import LoopState, TrainingContext
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.state import TrainerState, TrainState
from reprogramming.training.validation import validate_kernels
from reprogramming.victims.client import QueryResults

_FIT_STEPS = 150
_FIT_BATCH_SIZE = 64
_MIN_ROUND_QUERIES = 200
_ROUND_GROWTH = 0.25  # a round's queries, as a fraction of all earlier ones
_MAX_LAST_ROUND_RATIO = 1.5  # the last round grows by up to this factor, to end at the budget
_MAX_VALIDATION_ROWS = 200
# A round validates if it has this many queries for each validation text.
_FIRST_VALIDATION_RATIO, _LATER_VALIDATION_RATIO = 3, 1.5


class SurrogateState(NamedTuple):
    """The `strategy_state` of `SurrogateStrategy`."""

    fit_state: FitState  # with a leading run axis in a sweep
    query_results: tuple[QueryResults, ...]  # every answer so far, for each run


class _FitBatch(NamedTuple):
    ids: chex.Array  # [batch, length]
    lengths: chex.Array  # [batch]
    answers: chex.Array  # [batch, task classes + 1]


class SurrogateStrategy:
    """Each round queries samples of the program, refits the surrogate, and trains through it.

    Rounds grow geometrically until the budget ends them, so a larger budget continues a finished
    run.
    """

    def __init__(self, context: TrainingContext) -> None:
        self.context = context
        model = SurrogateModel(context.output_vocabulary_size, len(context.task.class_names) + 1)

        # One function object, since it is a static part of each `RewardFunction`.
        def apply_model(params: chex.ArrayTree, tokens: jax.Array, lengths: jax.Array) -> jax.Array:
            return cast(jax.Array, model.apply({"params": params}, tokens, lengths))

        self._model, self._apply_model = model, apply_model
        self._fit_algorithm = build_supervised_algorithm(
            lambda params, _key, inputs: apply_model(params, *inputs),
            optax.adamw(1e-2, weight_decay=0.1),
        )
        # Every second bucket length, including the largest, which halves the programs to compile.
        bucket_lengths = context.sampler.bucket_lengths
        self._fit_bucket_lengths = bucket_lengths[(len(bucket_lengths) - 1) % 2 :: 2]
        self._init_fit_state = context.sweep.compile(self._create_fit_state)
        self._fit_loop = self._build_fit_loop()
        self._train_loop = context.build_train_loop()

    def init(self, probes: QueryResults | None) -> SurrogateState:
        """Returns untrained surrogates, with `probes` as their first training data."""
        probes = probes or self._create_placeholder_results()
        return SurrogateState(
            self._init_fit_state(None), (probes,) * len(self.context.sweep.configs)
        )

    def total_steps(self, state: TrainerState) -> int:
        """Returns the step count after the rounds that the budget still pays for."""
        round_count = len(self._plan_rounds())
        return get_step_count(state.train_state) + round_count * self.context.settings.steps

    def run(self, state: TrainerState) -> Iterator[tuple[TrainerState, Info]]:
        """Continues from `state`, and yields after each round."""
        context = self.context
        self._train_loop.set_shared_data(context.build_shared_data(self.total_steps(state)))
        for round_queries in self._plan_rounds():
            validation_rows = self._get_validation_row_count(state, round_queries)
            with measure_time() as timing:
                new_results = self._query_samples(state, round_queries, validation_rows)
                if not len(new_results[0].answers):  # an interruption has used up the budget
                    return
                state, info = self._train_round(_append_query_results(state, new_results))
            state, validation_info, new_results = validate_kernels(context, state, validation_rows)
            state = _append_query_results(state, new_results)
            yield state, info | timing | validation_info

    def compile(self, train_state: TrainState) -> None:
        """Starts compiling both loops for a train state with these shapes."""
        sweep, fit_state = self.context.sweep, self._init_fit_state.compile(None)
        query_results = [self._create_placeholder_results()] * len(sweep.configs)
        self._fit_loop.compile(fit_state, self._build_fit_schedule(query_results, 0))
        self._train_loop.compile(
            LoopState(train_state, self._build_reward_fn(fit_state)),
            self.context.sampler.build_schedule(sweep, 0, 1),
        )

    def _plan_rounds(self) -> list[int]:
        """Returns the number of queries in each remaining round."""
        if self.context.settings.steps == 0:
            return []
        budget = self.context.budget
        limit = SURROGATE_QUERIES if budget.limit is None else budget.limit
        position, round_sizes = budget.answer_count, []
        while position < limit:
            size = max(int(_ROUND_GROWTH * position), _MIN_ROUND_QUERIES)
            if limit - position < _MAX_LAST_ROUND_RATIO * size:
                size = limit - position
            round_sizes.append(size)
            position += size
        return round_sizes

    def _get_validation_row_count(self, state: TrainerState, round_queries: int) -> int:
        row_count = min(len(self.context.task.validation.labels), _MAX_VALIDATION_ROWS)
        has_validated = np.any(state.best_checkpoint.validation_count)
        ratio = _LATER_VALIDATION_RATIO if has_validated else _FIRST_VALIDATION_RATIO
        return row_count if round_queries >= ratio * row_count else 0

    def _query_samples(
        self, state: TrainerState, round_queries: int, validation_rows: int
    ) -> list[QueryResults]:
        """Spends the queries that a round's validation leaves on samples of each run's program."""
        row_count = round_queries - validation_rows
        context, label_map = self.context, self.context.get_label_map(state)
        token_counts = context.token_class_counts.sum(1)
        kernels, samples_by_run = context.sweep.unstack_runs(state.train_state.kernel), []
        for kernel, settings in zip(kernels, context.sweep.configs, strict=True):
            rng = np.random.default_rng([settings.seed, context.budget.answer_count])
            indices = np.resize(rng.permutation(len(context.rows.lengths)), row_count)
            rows = gather_rows(context.rows, indices)
            uniform = rng.random(len(rows.ids))
            ids = apply_word_dropout(rows.ids, uniform, token_counts, settings.rare_dropout)
            sample_block = functools.partial(_sample_block, rng)
            samples_by_run.append(rewrite_rows(kernel, rows._replace(ids=ids), sample_block))
        # Queries that an interruption cost are taken from the samples, so that validation is whole.
        reserved_count = validation_rows if context.budget.remaining > validation_rows else 0
        answers_by_run = context.client.query_runs(samples_by_run, reserved_count)
        return [
            context.translate_answers(samples, answers, label_map)
            for samples, answers in zip(samples_by_run, answers_by_run, strict=True)
        ]

    def _train_round(self, state: TrainerState) -> tuple[TrainerState, Info]:
        """Refits each run's surrogate, and then trains its program through the surrogate."""
        context = self.context
        fit_state, query_results = state.strategy_state
        start = get_step_count(fit_state)
        schedule = self._build_fit_schedule(query_results, start)
        fit_state, fit_info = self._fit_loop.run(fit_state, start, start + _FIT_STEPS, schedule)

        start = get_step_count(state.train_state)
        stop = start + context.settings.steps
        schedule = context.sampler.build_schedule(context.sweep, start, stop)
        loop_state = LoopState(state.train_state, self._build_reward_fn(fit_state))
        loop_state, info = self._train_loop.run(loop_state, start, stop, schedule)
        state = state._replace(
            train_state=loop_state.train_state,
            strategy_state=SurrogateState(fit_state, query_results),
        )
        return state, info | {"agreement": fit_info["accuracy"]}

    def _build_reward_fn(self, fit_state: FitState) -> RewardFunction:
        """Returns each run's reward function. A surrogate's classes are already the task's."""
        sweep, identity = self.context.sweep, np.eye(self._model.class_count, dtype=np.float32)
        return RewardFunction(
            jax.tree_util.Partial(self._apply_model, fit_state.params),
            sweep.stack_runs([identity] * len(sweep.configs)),
            "gradients",
        )

    def _create_placeholder_results(self) -> QueryResults:
        rows = gather_rows(self.context.rows, np.zeros(1, int))
        return QueryResults(rows, np.zeros((1, self._model.class_count), np.float32))

    def _create_fit_state(self, settings: ResolvedProgramSettings, _: None) -> FitState:
        tokens, lengths = jnp.zeros((1, 1), int), jnp.ones(1, int)
        variables = self._model.init(jax.random.key(settings.seed), tokens, lengths)
        return self._fit_algorithm.init(variables["params"])

    def _build_fit_loop(self) -> Loop:
        def fit_step(
            bucket_length: int, key: jax.Array, state: FitState, batch: _FitBatch
        ) -> tuple[FitState, Info]:
            inputs = batch.ids[:, :bucket_length], batch.lengths
            return self._fit_algorithm.step(key, state, (inputs, batch.answers))

        steps: list[Step] = [functools.partial(fit_step, n) for n in self._fit_bucket_lengths]
        context = self.context
        return Loop(lambda *_: steps, context.sweep, None, _FIT_STEPS, context.mesh, len(steps))

    def _build_fit_schedule(
        self, query_results: Sequence[QueryResults], start: int
    ) -> BatchSchedule:
        """Returns each run's batches. A step uses the largest bucket that any run needs."""
        sweep, bucket_lengths = self.context.sweep, self._fit_bucket_lengths
        variants_by_run, batches_by_run = [], []
        for (rows, answers), settings in zip(query_results, sweep.configs, strict=True):
            sampler = BucketSampler(rows.lengths, _FIT_BATCH_SIZE, bucket_lengths)
            variants, indices = sampler.build_schedule(Sweep(settings), start, start + _FIT_STEPS)
            ids, lengths = pad_rows(rows, indices.ravel(), bucket_lengths[-1])
            variants_by_run.append(variants)
            batches_by_run.append(
                _FitBatch(
                    ids.reshape(*indices.shape, -1),
                    lengths.reshape(indices.shape),
                    answers[indices],
                )
            )
        return BatchSchedule(np.max(variants_by_run, axis=0), sweep.stack_runs(batches_by_run))


def _append_query_results(state: TrainerState, new_results: list[QueryResults]) -> TrainerState:
    query_results = tuple(
        QueryResults(
            concatenate_rows([old.rows, new.rows]), np.concatenate([old.answers, new.answers])
        )
        for old, new in zip(state.strategy_state.query_results, new_results, strict=True)
    )
    return state._replace(strategy_state=state.strategy_state._replace(query_results=query_results))


def _sample_block(rng: np.random.Generator, kernel: Kernel, ids: np.ndarray) -> jax.Array:
    return _sample_tokens(rng.integers(2**31), kernel, ids)


@compilation.jit
def _sample_tokens(seed: chex.Numeric, kernel: Kernel, ids: jax.Array) -> jax.Array:
    return sampling.categorical(jax.random.key(seed), logits(kernel, ids))[0]
