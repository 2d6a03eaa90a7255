"""The normalized form of a victim's answers, and operations on it.

Answers are either labels [n] (integers, booleans or strings) or scores [n, classes]. An input that
the victim declined to classify has the label `ABSTENTION`, or a row of NaN.
"""

from collections.abc import Sequence

import numpy as np

ABSTENTION = ""

# Both are wide enough for scores that were rounded or computed in bfloat16.
_SUM_TOLERANCE = 0.02
_ROUNDING_TOLERANCE = 0.03


def find_abstentions(answers: np.ndarray) -> np.ndarray:
    """Returns a boolean mask [n] of the inputs that the victim declined to classify."""
    if answers.ndim == 2:
        return np.isnan(answers[:, 0])
    return answers == ABSTENTION if answers.dtype.kind == "U" else np.zeros(len(answers), bool)


def get_top_labels(answers: np.ndarray, class_names: Sequence[str] | None = None) -> np.ndarray:
    """Returns the answers as string labels [n].

    Args:
      answers: labels [n] or scores [n, classes].
      class_names: the name of each column of scores; by default, the column's index.
    """
    if answers.ndim == 1:
        return answers.astype(str)
    names = np.array(class_names or range(answers.shape[1])).astype(str)
    return np.where(find_abstentions(answers), ABSTENTION, names[answers.argmax(-1)])


def concatenate_answers(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenates batches of answers, among which a batch of abstentions may have any shape."""
    score_parts = [part for part in parts if part.ndim == 2]
    if not score_parts:
        return np.concatenate(parts)
    class_count = score_parts[0].shape[1]
    return np.concatenate(
        [part if part.ndim == 2 else np.full((len(part), class_count), np.nan) for part in parts]
    )


def are_probabilities(scores: np.ndarray) -> bool:
    """Returns whether each row of `scores` is non-negative and sums to 1, or is an abstention."""
    return not (np.any(scores < 0) or np.any(np.abs(scores.sum(-1) - 1) > _SUM_TOLERANCE))


def find_changed_answers(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns a boolean mask [n] of the answers that differ by more than rounding error."""
    if first.shape != second.shape:
        return ~(find_abstentions(first) & find_abstentions(second))
    if first.ndim == 1:
        return first.astype(str) != second.astype(str)
    scale = np.abs(np.nan_to_num(first)).max(initial=0)
    is_close = np.isclose(first, second, rtol=0, atol=_ROUNDING_TOLERANCE * scale, equal_nan=True)
    return ~is_close.all(-1)
