"""The interface of a query strategy, which schedules victim queries and training steps."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

import chex

from offlabel_core.training.algorithm import Info
from reprogramming.victims.client import QueryResults

State = TypeVar("State")


class Strategy(Protocol[State]):
    """Decides when to query the victim and when to run training steps.

    `Trainer` calls a `Method`'s `strategy` with a `TrainingContext`, and passes it a
    `TrainerState` as `State`. A strategy may also define `compile(train_state_shapes)`, which a
    new run calls before it probes the victim, to start compiling in the background.
    """

    def init(self, probes: QueryResults | None) -> chex.ArrayTree:
        """Returns the initial `TrainerState.strategy_state`.

        Args:
          probes: the queries from which the label map was computed. None requests a template for
            restoring a checkpoint: a tree with the same structure, and arrays of any shape.
        """

    def total_steps(self, state: State) -> int:
        """Returns the step count at which `run(state)` ends."""

    def run(self, state: State) -> Iterator[tuple[State, Info]]:
        """Continues from `state`, and yields the new state and its metrics after each chunk."""
