"""One training step of a program, as pure functions: sample proposals, reward them, update."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.errors import require
from reprogramming.estimators import sampling
from reprogramming.estimators.base import Estimator
from reprogramming.estimators.relaxations import annealed_temperature
from reprogramming.kernel import Kernel, compute_context_logits
from reprogramming.programs import factorization
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.token_ops import make_token_mask
from reprogramming.training import optimizer
from reprogramming.training.augmentation import apply_word_dropout, splice_rows
from reprogramming.training.rewards import Rewards
from reprogramming.training.state import TrainState

# Each use of randomness folds its own number into the step's key.
_WORD_DROPOUT_STREAM, _FEATURE_DROPOUT_STREAM, _PROPOSAL_STREAM, _SPLICE_STREAM = range(4)


class Batch(NamedTuple):
    """Padded training texts and their classes."""

    ids: jax.Array  # [batch, length]
    lengths: jax.Array  # [batch]
    labels: jax.Array  # [batch]


class StepConfig(NamedTuple):
    """What is constant over the steps of one run."""

    estimator: Estimator
    settings: ResolvedProgramSettings
    token_class_counts: np.ndarray  # [task vocabulary size, classes] occurrences in training


class StepMetrics(NamedTuple):
    """Means over the proposals of one step."""

    reward: jax.Array
    accuracy: jax.Array


def create_train_state(
    config: StepConfig, key: jax.Array, output_vocabulary_size: int
) -> TrainState:
    """Returns the initial parameters, optimizer state and estimator state."""
    settings = config.settings
    evidence = settings.evidence * factorization.compute_class_evidence(config.token_class_counts)
    params = factorization.init_params(
        key, evidence, settings.context, output_vocabulary_size, settings.rank
    )
    return TrainState(
        params, optimizer.init_opt_state(params), config.estimator.init(), step=jnp.int32(0)
    )


def train_step(
    config: StepConfig,
    key: jax.Array,
    state: TrainState,
    batch: Batch,
    total_steps: chex.Numeric,
    reward_fn: Callable[[jax.Array, Batch], Rewards],
    proposals: jax.Array | None = None,
) -> tuple[TrainState, StepMetrics]:
    """Returns the state after one update on `batch`, and the step's metrics.

    Args:
      total_steps: the step at which the temperature and learning rate schedules end.
      reward_fn: `(proposals, batch) -> Rewards`.
      proposals: the result of `sample_proposals` for the same arguments, if the victim was queried
        outside the compiled step. By default they are sampled here.
    """
    chex.assert_rank(list(batch), [2, 1, 1])
    mask = make_token_mask(batch.lengths, batch.ids.shape[1])
    progress = _compute_progress(state, total_steps)

    def loss_fn(
        features: jax.Array, mixing: Kernel | None
    ) -> tuple[jax.Array, tuple[chex.ArrayTree, StepMetrics]]:
        logits = _compute_logits(config, key, features, mixing)
        samples = _propose_tokens(config, key, logits, progress) if proposals is None else proposals
        rewards, is_correct = reward_fn(samples, batch)
        loss, estimator_state = config.estimator.update(
            state.estimator_state, logits, mask, samples, rewards
        )
        return loss, (estimator_state, StepMetrics(rewards.mean(), is_correct.mean()))

    # The gradient is taken at the gathered features, so that the table's update is sparse.
    table_indices, features = _gather_features(config, key, state, batch)
    grad_fn = jax.grad(loss_fn, argnums=(0, 1), has_aux=True)
    (feature_grads, mixing_grads), (estimator_state, metrics) = grad_fn(
        features, state.params.mixing
    )
    params, opt_state = optimizer.apply_gradients(
        state.params,
        state.opt_state,
        optimizer.Gradients(table_indices, feature_grads, mixing_grads),
        state.step,
        optimizer.compute_learning_rate(config.settings.learning_rate, progress),
    )
    return TrainState(params, opt_state, estimator_state, state.step + 1), metrics


def sample_proposals(
    config: StepConfig, key: jax.Array, state: TrainState, batch: Batch, total_steps: chex.Numeric
) -> jax.Array:
    """Returns the proposals that `train_step` would evaluate for the same arguments."""
    _, features = _gather_features(config, key, state, batch)
    logits = _compute_logits(config, key, features, state.params.mixing)
    return _propose_tokens(config, key, logits, _compute_progress(state, total_steps))


def _compute_progress(state: TrainState, total_steps: chex.Numeric) -> jax.Array:
    return jnp.minimum(state.step / total_steps, 1)


def _gather_features(
    config: StepConfig, key: jax.Array, state: TrainState, batch: Batch
) -> tuple[jax.Array, jax.Array]:
    """Augments the batch, and returns its indices into the table and the sums of those rows."""
    settings, ids = config.settings, batch.ids
    if settings.splice:
        splice_key = jax.random.fold_in(key, _SPLICE_STREAM)
        ids = splice_rows(splice_key, ids, batch.labels, settings.splice)
    uniform = sampling.sample_uniform(jax.random.fold_in(key, _WORD_DROPOUT_STREAM), ids.shape)
    token_counts = jnp.asarray(config.token_class_counts.sum(1))
    ids = apply_word_dropout(ids, uniform, token_counts, settings.rare_dropout)
    table_indices = factorization.get_table_indices(state.params, ids, settings.context)
    return table_indices, compute_context_logits(state.params.table, table_indices)


def _compute_logits(
    config: StepConfig, key: jax.Array, features: jax.Array, mixing: Kernel | None
) -> jax.Array:
    dropout_key, settings = jax.random.fold_in(key, _FEATURE_DROPOUT_STREAM), config.settings
    return factorization.compute_feature_logits(
        dropout_key, features, mixing, settings.dropout, settings.precision
    )


def _propose_tokens(
    config: StepConfig, key: jax.Array, logits: jax.Array, progress: jax.Array
) -> jax.Array:
    settings = config.settings
    temperature = annealed_temperature(progress, settings.temperature, settings.final_temperature)
    estimator = config.estimator
    proposals = estimator.propose(jax.random.fold_in(key, _PROPOSAL_STREAM), logits, temperature)
    expected_shape = estimator.samples, *logits.shape[:2]
    require(
        proposals.shape[:3] == expected_shape,
        f"The estimator's propose returned shape {proposals.shape}, which must start with "
        f"(Estimator.samples, batch, length) = {expected_shape}; queries are counted from that.",
    )
    return proposals
