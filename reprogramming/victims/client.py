"""Queries a text victim from the host, within a query budget."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offlabel_core.victims.answers import find_abstentions
from offlabel_core.victims.budget import QueryBudget
from reprogramming.data.ragged import gather_rows, pack_rows
from reprogramming.data.vocabulary import RaggedTokens
from reprogramming.victims.base import Victim, decode_rows
from reprogramming.victims.function_victim import FunctionVictim


class QueryResults(NamedTuple):
    """Texts that were sent to the victim, and its answers in the task's classes."""

    rows: RaggedTokens
    answers: np.ndarray  # [n, task classes + 1]


class VictimClient:
    """Sends a run's queries to the victim, and charges them to `budget`.

    Args:
      token_count: the size of the output vocabulary.
      use_scores: whether a Python victim must return probabilities.
    """

    def __init__(
        self, victim: Victim, budget: QueryBudget, token_count: int, use_scores: bool
    ) -> None:
        self.victim, self.budget = victim, budget
        self._token_count, self._use_scores = token_count, use_scores
        self._oracle = victim.oracle if isinstance(victim, FunctionVictim) else None
        # An oracle that has the run's budget charges it itself, because it may replay answers.
        self._charging_oracle = (
            self._oracle if self._oracle and self._oracle.budget is budget else None
        )

    def count_affordable(self, rows: RaggedTokens, reserved_count: int = 0) -> int:
        """Returns how many `rows`, from the first, leave `reserved_count` in the budget."""
        spendable_count = self.budget.get_spendable_count(reserved_count)
        if len(rows.lengths) > spendable_count and self._charging_oracle:
            texts = decode_rows(rows, self.victim.vocabulary)
            return self._charging_oracle.count_affordable(texts, reserved_count)
        return min(len(rows.lengths), spendable_count)

    def query(self, rows: RaggedTokens) -> np.ndarray:
        """Returns labels [n] or scores [n, classes] for the first `count_affordable` rows."""
        return self.query_runs([rows])[0]

    def query_runs(
        self, rows_by_run: Sequence[RaggedTokens], reserved_count: int = 0
    ) -> list[np.ndarray]:
        """Like `query`, for equally many rows from each run of a sweep.

        The budget applies to each run, so it is charged for one of them.
        """
        row_count = self.count_affordable(rows_by_run[0], reserved_count)
        if row_count == 0:
            return [np.zeros(0, str) for _ in rows_by_run]
        if not self._charging_oracle:
            self.budget.charge_queries(row_count)
        return [self._query_victim(truncate_rows(rows, row_count)) for rows in rows_by_run]

    def _query_victim(self, rows: RaggedTokens) -> np.ndarray:
        answers = self.victim.query(rows, self._token_count)
        if self._oracle and self._use_scores and not find_abstentions(answers).all():
            if answers.ndim == 1:
                raise self._oracle.create_error(
                    "returned labels", "return scores, or do not set `use_scores`"
                )
            self._oracle.require_probabilities(answers)
        return answers


def truncate_rows(rows: RaggedTokens, row_count: int) -> RaggedTokens:
    """Returns the first `row_count` of `rows`."""
    return rows if row_count == len(rows.lengths) else gather_rows(rows, np.arange(row_count))


def get_label_sort_key(label: str) -> tuple[float, str]:
    """Returns a key that sorts integer labels by value, before the others in lexical order."""
    return (int(label) if label.removeprefix("-").isdecimal() else np.inf), label


def generate_random_texts(
    rng: np.random.Generator, lengths: np.ndarray, token_count: int
) -> RaggedTokens:
    """Returns rows of the given `lengths`, with ids below `token_count`.

    Even rows draw from all tokens, as an untrained program does. Odd rows draw from two tokens
    each, which reaches labels that the others rarely do.
    """
    row_indices = np.repeat(np.arange(len(lengths)), lengths)
    token_pairs = rng.integers(token_count, size=(len(lengths), 2))
    pair_ids = token_pairs[row_indices, rng.integers(2, size=len(row_indices))]
    uniform_ids = rng.integers(token_count, size=len(row_indices))
    return pack_rows(np.where(row_indices % 2, pair_ids, uniform_ids), lengths)
