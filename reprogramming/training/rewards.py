"""The rewards of proposals, from a victim's answers or from a victim inside the compiled step."""

from typing import NamedTuple, Protocol

import chex
import jax
import jax.numpy as jnp
from flax import struct

from reprogramming.estimators.score_function import reward
from reprogramming.victims.base import LogitsFn


class LabeledBatch(Protocol):
    """The part of a batch that rewards depend on."""

    @property
    def lengths(self) -> jax.Array: ...

    @property
    def labels(self) -> jax.Array: ...


class Rewards(NamedTuple):
    """The evaluation of a batch's proposals."""

    values: jax.Array  # [samples, batch]
    is_correct: jax.Array  # [samples, batch], whether the victim's answer maps to the true class


def compute_rewards(answers: jax.Array, labels: jax.Array) -> Rewards:
    """Returns the rewards of one-hot answers or probabilities [samples, batch, classes + 1]."""
    chex.assert_shape(answers, (None, len(labels), None))
    return Rewards(reward(answers, labels), answers.argmax(-1) == labels)


@struct.dataclass
class RewardFunction:
    """Computes rewards through a JAX model, and exposes no more of its output than `access`."""

    logits_fn: LogitsFn
    label_matrix: chex.Array  # [victim classes, task classes + 1]
    access: str = struct.field(pytree_node=False)

    def __call__(self, proposals: jax.Array, batch: LabeledBatch) -> Rewards:
        """Evaluates ids [samples, batch, length], or weights [samples, batch, length, tokens]."""
        chex.assert_rank(proposals, {3, 4})
        sample_count = len(proposals)
        # The batch axis comes first, so that each device keeps its own texts.
        inputs = proposals.swapaxes(0, 1).reshape(-1, *proposals.shape[2:])
        logits = self.logits_fn(inputs, batch.lengths.repeat(sample_count)).astype(jnp.float32)
        logits = logits.reshape(-1, sample_count, logits.shape[-1]).swapaxes(0, 1)
        label_matrix = jnp.asarray(self.label_matrix)
        rewards = compute_rewards(label_matrix[logits.argmax(-1)], batch.labels)
        if self.access == "labels":
            return rewards
        if self.access == "scores":
            values = compute_rewards(jax.nn.softmax(logits) @ label_matrix, batch.labels).values
        else:  # the log-probability of the victim classes that map to the true class
            is_target = label_matrix.T[batch.labels] > 0
            values = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=-1, where=is_target)
        return Rewards(values, rewards.is_correct)
