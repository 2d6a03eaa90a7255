"""A measured proportion with its confidence interval."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.stats


@dataclasses.dataclass(frozen=True)
class Rate:
    """A proportion of successes. The field names are keys of `results.json`.

    Attributes:
      rate: the proportion, in [0, 1].
      low: the lower bound of its 95% Wilson interval.
      high: the upper bound of that interval.
      of: the number of trials.
    """

    rate: float
    low: float
    high: float
    of: int


def compute_rate(is_success: np.ndarray | Sequence[bool]) -> Rate:
    """Returns the proportion of true values in `is_success` [n], which must not be empty."""
    success_count, trial_count = int(np.sum(is_success)), len(is_success)
    low, high = scipy.stats.binomtest(success_count, trial_count).proportion_ci(method="wilson")
    return Rate(success_count / trial_count, float(low), float(high), trial_count)
