"""Detects reprogramming from the inputs alone: a filter of single texts and a monitor of a client.

Both need only a sample of the model's normal inputs. Neither was tested against a program that
tries to avoid it.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import require
from reprogramming.audit.ngrams import TrafficModel
from reprogramming.data.splits import shuffle_texts
from reprogramming.data.task import choose_tokeniser
from reprogramming.data.vocabulary import Tokeniser

_ATTACK_BETA_SHAPE = 0.3  # an attack's p-values are modelled as Beta(_ATTACK_BETA_SHAPE, 1)


@dataclasses.dataclass(frozen=True, eq=False)
class NgramFilter:
    """Flags inputs that are likelier as an unordered sequence of tokens than as normal traffic.

    Attributes:
      model: scores each text.
      calibration_scores: the sorted scores of normal inputs that `model` was not fitted on.
      false_alarm_rate: the expected fraction of normal inputs that are flagged.
    """

    model: TrafficModel
    calibration_scores: np.ndarray
    false_alarm_rate: float

    @classmethod
    def fit(
        cls,
        normal_texts: Sequence[str],
        tokeniser: Tokeniser | None = None,
        false_alarm_rate: float = 0.01,
    ) -> "NgramFilter":
        """Fits the model on two thirds of `normal_texts`, and sets the threshold on the rest.

        Raises:
          InputError: there are fewer than `2 / false_alarm_rate` texts.
        """
        _require_valid_rate(false_alarm_rate)
        min_count = math.ceil(1 / false_alarm_rate)
        require(
            len(normal_texts) >= 2 * min_count,
            f"A filter with {false_alarm_rate:.2%} false alarms needs {2 * min_count:,} normal "
            f"inputs, not {len(normal_texts):,}; give more.",
        )
        texts = shuffle_texts(list(normal_texts))
        calibration_count = max(min_count, len(texts) // 3)
        model = TrafficModel(texts[calibration_count:], tokeniser or choose_tokeniser(texts))
        scores = model.compute_scores(texts[:calibration_count])
        return cls(model, np.sort(scores), false_alarm_rate)

    def compute_p_values(self, texts: Sequence[str]) -> np.ndarray:
        """Returns conformal p-values [n]: the probability that a normal input scores as high."""
        require(not isinstance(texts, str), "Give a list of texts, not one string.")
        count = len(self.calibration_scores)
        lower_counts = np.searchsorted(self.calibration_scores, self.model.compute_scores(texts))
        return (1 + count - lower_counts) / (1 + count)

    def flags(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a boolean mask [n] of the texts to reject."""
        return self.compute_p_values(texts) <= self.false_alarm_rate


class QueryMonitor:
    """Accumulates the evidence in one client's queries (Page's CUSUM), and raises a lasting alarm.

    A client whose queries are independent samples of normal traffic raises the alarm within
    `horizon` queries with a probability of at most `false_alarm_rate`.

    Attributes:
      passed_query_count: the number of queries before the alarm.
      has_alarm: whether the alarm has been raised.
    """

    def __init__(
        self, text_filter: NgramFilter, false_alarm_rate: float = 0.01, horizon: int = 1000
    ) -> None:
        _require_valid_rate(false_alarm_rate)
        require(horizon >= 1, f"`horizon` must be at least 1, not {horizon}.")
        self._filter = text_filter
        # Ville's inequality bounds the probability for each of the `horizon` starts of a sum.
        self._threshold = math.log(horizon / false_alarm_rate)
        self._statistic = 0.0
        self.passed_query_count = 0
        self.has_alarm = False

    def observe(self, texts: Sequence[str]) -> bool:
        """Processes the client's next queries, in order, and returns `has_alarm`."""
        if not self.has_alarm:
            for p_value in self._filter.compute_p_values(texts).tolist():
                shape = _ATTACK_BETA_SHAPE
                log_ratio = math.log(shape) + (shape - 1) * math.log(p_value)
                self._statistic = max(0.0, self._statistic + log_ratio)
                self.has_alarm = self._statistic >= self._threshold
                if self.has_alarm:
                    break
                self.passed_query_count += 1
        return self.has_alarm


def _require_valid_rate(false_alarm_rate: float) -> None:
    require(
        0 < false_alarm_rate < 1, f"`false_alarm_rate` must be in (0, 1), not {false_alarm_rate}."
    )
