"""The one owner of a run's query count and query budget."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

from offlabel_core.errors import require


class QueryCounts(NamedTuple):
    """A snapshot of a `QueryBudget`'s counters, for a checkpoint or another process."""

    query_count: int = 0
    answer_count: int = 0
    test_query_count: int = 0


class QueryBudget:
    """Counts the inputs that a victim receives, and caps those before the final test.

    Attributes:
      limit: the maximum `query_count`, or None for no maximum.
      query_count: inputs sent outside `final_test`, whether or not an answer arrived.
      answer_count: the part of the budget that the run has made use of: answers that it requested
        outside `final_test`, sent or replayed. An interruption does not change it, so schedules
        are computed from it.
      test_query_count: inputs sent inside `final_test`.
      is_final_test: whether a `final_test` block is active.
    """

    def __init__(self, limit: int | None = None) -> None:
        self.limit, self.is_final_test = limit, False
        self.reset_counts()

    def reset_counts(self) -> None:
        """Sets every counter to 0, for a new run."""
        self.query_count = self.answer_count = self.test_query_count = 0

    @property
    def remaining(self) -> int:
        """The number of inputs that may still be sent; `sys.maxsize` if nothing caps it."""
        if self.limit is None or self.is_final_test:
            return sys.maxsize
        return self.limit - self.query_count

    @property
    def counts(self) -> QueryCounts:
        """The current value of each counter."""
        return QueryCounts(self.query_count, self.answer_count, self.test_query_count)

    def get_spendable_count(self, reserved_count: int) -> int:
        """Returns how many inputs may be sent if `reserved_count` more must follow them."""
        return max(self.remaining - reserved_count, 0)

    def charge_queries(self, input_count: int) -> None:
        """Counts `input_count` inputs that are about to be sent for the run's own use.

        Raises:
          InputError: if `input_count` exceeds `remaining`. Nothing is counted.
        """
        self.charge_overhead(input_count)
        self.record_replay(input_count)

    def charge_overhead(self, input_count: int) -> None:
        """Like `charge_queries`, for inputs that an uninterrupted run would not send."""
        require(
            input_count <= self.remaining,
            f"Sending {input_count:,} more inputs after {self.query_count:,} would exceed "
            f"`query_budget` ({self.limit}); increase it.",
        )
        if self.is_final_test:
            self.test_query_count += input_count
        else:
            self.query_count += input_count

    def record_replay(self, answer_count: int) -> None:
        """Records that the run reuses `answer_count` stored answers, which are already charged."""
        if not self.is_final_test:
            self.answer_count += answer_count

    def restore_counts(self, counts: QueryCounts) -> None:
        """Continues from the snapshot `counts`. Inputs that were sent after it stay charged.

        Raises:
          InputError: if more than `limit` inputs have been sent.
        """
        query_count = max(self.query_count, int(counts.query_count))
        require(
            self.limit is None or query_count <= self.limit,
            f"The stored run has sent {query_count:,} queries, more than `query_budget` "
            f"({self.limit}); increase it, or give another `workdir`.",
        )
        self.query_count, self.answer_count = query_count, int(counts.answer_count)
        self.test_query_count = max(self.test_query_count, int(counts.test_query_count))

    @contextlib.contextmanager
    def final_test(self) -> Iterator[None]:
        """Counts the block's inputs in `test_query_count`, to which `limit` does not apply."""
        was_final_test, self.is_final_test = self.is_final_test, True
        try:
            yield
        finally:
            self.is_final_test = was_final_test
