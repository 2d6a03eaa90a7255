"""The interface of a gradient estimator."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import chex
import jax

EstimatorState: TypeAlias = chex.ArrayTree


class ProposeFn(Protocol):
    """Samples from the categorical distributions of `logits` [batch, length, tokens].

    It returns ids [samples, batch, length] or, if the objective is differentiable, relaxed samples
    [samples, batch, length, tokens].
    """

    def __call__(
        self, key: jax.Array, logits: jax.Array, temperature: chex.Numeric, /
    ) -> jax.Array: ...


class UpdateFn(Protocol):
    """Returns a scalar loss, whose gradient with respect to `logits` is used, and the next state.

    `mask` [batch, length] is false on padding, and `rewards` [samples, batch] is the objective's
    value for each proposal. The rewards of relaxed samples are differentiable.
    """

    def __call__(
        self,
        state: EstimatorState,
        logits: jax.Array,
        mask: jax.Array,
        proposals: jax.Array,
        rewards: jax.Array,
        /,
    ) -> tuple[jax.Array, EstimatorState]: ...


class Estimator(NamedTuple):
    """A gradient estimator, as three pure functions.

    The caller evaluates its objective on the result of `propose`, and passes the rewards to
    `update`. In reprogramming, the reward of a relaxed sample is the log-probability of the correct
    class. The reward of ids is +1 or -1 or, with scores, twice that class's probability minus 1.

    Attributes:
      propose: draws the samples.
      update: computes the loss and the next state.
      init: returns the initial state, a pytree that is carried from step to step.
      samples: the number of objective evaluations for each example.
    """

    propose: ProposeFn
    update: UpdateFn
    init: Callable[[], EstimatorState] = tuple
    samples: int = 1
