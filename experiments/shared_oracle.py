"""A user's victim in a `--distributed` run: one process queries it and broadcasts the answers."""

from collections.abc import Callable

import numpy as np

from experiments import cluster
from offlabel_core.errors import VictimError
from offlabel_core.victims.budget import QueryBudget, QueryCounts
from offlabel_core.victims.oracle import Inputs, Oracle
from offlabel_core.victims.query_log import decode_array, encode_array


def share_oracle(load_oracle: Callable[[], Oracle], source_index: int) -> Oracle:
    """Calls `load_oracle` on process `source_index` only. All processes must make equal calls."""
    if cluster.get_process_count() == 1:
        return load_oracle()
    oracle = load_oracle() if cluster.get_process_index() == source_index else None
    return _SharedOracle(oracle, source_index)


class _SharedOracle(Oracle):
    """On the source process it has the budget of `oracle`, and on the others a copy of it."""

    def __init__(self, oracle: Oracle | None, source_index: int) -> None:
        self._oracle, self._source_index = oracle, source_index
        attributes = oracle and [oracle.name, oracle.batch_size, oracle.budget.limit]
        name, batch_size, limit = cluster.all_gather("load victim", attributes)[source_index]
        budget = oracle.budget if oracle else QueryBudget(limit)
        super().__init__(self.query_batch, name, batch_size, budget=budget)
        self._broadcast_answers(np.zeros(0))

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self._class_names

    def query_batch(self, batch: Inputs) -> np.ndarray:
        cluster.raise_if_preempted(f"query {len(batch)} inputs")
        answers, message = np.zeros(0), None
        try:
            answers = self._oracle(batch) if self._oracle else answers
        except VictimError as error:
            message = str(error)
        # Every process must raise, because a caller may catch the error and continue.
        if message := cluster.all_gather("report victim error", message)[self._source_index]:
            raise VictimError(message)
        return self._broadcast_answers(answers)

    def count_affordable(self, inputs: Inputs, reserved_count: int = 0) -> int:
        count = self._oracle and self._oracle.count_affordable(inputs, reserved_count)
        return cluster.all_gather("count affordable inputs", count)[self._source_index]

    def create_error(self, cause: str, remedy: str) -> VictimError:
        error = self._oracle and self._oracle.create_error(cause, remedy)
        cluster.all_gather("reject answers")  # no process exits before the cache discards them
        return error or super().create_error(cause, remedy)

    def discard_new_cache(self) -> None:
        if self._oracle:
            self._oracle.discard_new_cache()
        cluster.all_gather("discard query cache")

    def _broadcast_answers(self, answers: np.ndarray) -> np.ndarray:
        """Returns the source's `answers`, and copies its query counts and class names."""
        message = self._oracle and [
            encode_array(answers),
            list(self.budget.counts),
            list(self._oracle.class_names or ()),
        ]
        content, counts, class_names = cluster.broadcast_value(
            "answers", message, self._source_index
        )
        self.budget.restore_counts(QueryCounts(*counts))
        self._class_names = tuple(class_names) or None
        return decode_array(content)
