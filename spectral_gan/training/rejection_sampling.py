"""Operations on a stream of sample blocks: rejection by the victim, and truncation."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from offlabel_core.errors import require
from spectral_gan.victims.blackbox import BlackBox

_MIN_ACCEPTANCE_RATE = 0.001
_MIN_QUERY_COUNT = 100_000  # before the acceptance rate is compared with its minimum


@dataclasses.dataclass
class FoolingFilter:
    """Keeps only the samples of `target_class` that `victim` misclassifies.

    Attributes:
      query_count: the number of samples sent to the victim so far.
      accepted_count: the number of them that it misclassified.
    """

    victim: BlackBox
    target_class: int
    query_count: int = 0
    accepted_count: int = 0

    @property
    def acceptance_rate(self) -> float:
        return self.accepted_count / max(self.query_count, 1)

    def __call__(self, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """Yields the misclassified rows of each block [n, bands].

        Raises:
          InputError: the acceptance rate is below 0.001 after 100,000 samples.
        """
        for block in blocks:
            accepted = block[self.victim(block, self.target_class).is_error]
            self.query_count += len(block)
            self.accepted_count += len(accepted)
            require(
                self.query_count < _MIN_QUERY_COUNT or self.acceptance_rate >= _MIN_ACCEPTANCE_RATE,
                f"Only {self.accepted_count} of {self.query_count:,} samples fool the victim; "
                "train the generator longer, or sample without `only_fooling`.",
            )
            yield accepted


def take_rows(blocks: Iterator[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """Yields the blocks that hold the first `count` rows, and truncates the last one."""
    require(count > 0, f"The number of samples must be at least 1, not {count}.")
    while count > 0:
        block = next(blocks)[:count]
        count -= len(block)
        yield block
