"""Checks, before any attack, that a victim's answers can support a verdict."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from offlabel_core.errors import VictimError
from offlabel_core.victims.answers import (
    concatenate_answers,
    find_abstentions,
    find_changed_answers,
    get_top_labels,
)
from offlabel_core.victims.oracle import Inputs, Oracle, select_inputs

QueryFn = Callable[[Any], np.ndarray]  # `Inputs` -> normalized answers

_SINGLE_INPUT_BATCH_COUNT = 4
# Rounding differs between batch shapes, and can flip the label of an input on a boundary.
_MAX_ROUNDING_FLIP_RATE = 0.02


class LabelPermutation(NamedTuple):
    order: np.ndarray  # [classes] the true class that each of the victim's classes matches
    accuracy: float  # after applying `order`


def check_consistency(
    oracle: Oracle,
    inputs: Inputs,
    answers: np.ndarray,
    repeat_count: int,
    query: QueryFn | None = None,
) -> None:
    """Sends some `inputs` again in other batches, and compares the answers.

    Each new batch holds one input, or inputs with the same label. That changes both the statistics
    of a batch and its padding. If any answer differs, the same batches are sent once more, to
    distinguish randomness from dependence on the batch.

    Args:
      oracle: the victim.
      inputs: inputs that the victim has already received together.
      answers: its answers to `inputs`.
      repeat_count: the number of inputs to repeat. At most twice as many queries are sent.
      query: sends inputs to the victim; by default `oracle`.

    Raises:
      VictimError: the answers do not repeat, or depend on the batch.
    """
    batches = _group_into_batches(get_top_labels(answers), repeat_count)
    if not batches:
        return

    def query_batches() -> np.ndarray:
        return concatenate_answers(
            [(query or oracle)(select_inputs(inputs, rows)) for rows in batches]
        )

    repeated = query_batches()
    is_changed = find_changed_answers(answers[np.concatenate(batches)], repeated)
    if not is_changed.any():
        return
    if (is_random := find_changed_answers(repeated, query_batches())).any():
        raise _reject_victim(
            oracle,
            f"The answers of the victim {oracle.name} do not repeat: {is_random.sum()} of "
            f"{len(is_random)} changed when the same batches were sent again. Disable dropout and "
            "sampling (model.eval()), or set `victim_is_random` if it is random by design.",
        )
    allowed_count = max(1, _MAX_ROUNDING_FLIP_RATE * len(repeated)) if answers.ndim == 1 else 0
    if is_changed.sum() > allowed_count:
        raise _reject_victim(
            oracle,
            f"The answers of the victim {oracle.name} depend on the batch: {is_changed.sum()} of "
            f"{len(is_changed)} changed when the inputs were sent in other batches. Use stored "
            "normalization statistics (model.eval()), mask padding, and keep the inputs' order.",
        )


def require_varying_answers(oracle: Oracle, answers: np.ndarray) -> None:
    """Raises `VictimError` if all `answers`, apart from abstentions, are equal."""
    answered = answers[~find_abstentions(answers)]
    if not len(answered):
        raise _reject_victim(
            oracle,
            f"The victim {oracle.name} abstained on all {len(answers):,} inputs; check that it "
            "returns its predictions.",
        )
    if np.all(answered == answered[0]):
        raise _reject_victim(
            oracle,
            f"The answer of the victim {oracle.name} never changes: it returned "
            f"{answered[0].tolist()!r:.60} for {len(answered):,} different inputs; check that it "
            "loads its weights and receives inputs in the form that it expects.",
        )


def find_label_permutation(
    predicted: np.ndarray, expected: np.ndarray, class_count: int
) -> LabelPermutation:
    """Returns the one-to-one relabelling of `predicted` that agrees most with `expected`.

    Args:
      predicted: [n] the victim's class indices, each below `class_count`.
      expected: [n] the true class indices, each below `class_count`.
      class_count: the number of classes.
    """
    from scipy.optimize import linear_sum_assignment

    confusion = np.zeros((class_count, class_count))
    np.add.at(confusion, (predicted, expected), 1)
    # The bonus breaks ties in favour of the identity, and sums to less than one agreement.
    _, order = linear_sum_assignment(confusion + np.eye(class_count) / (class_count + 1), True)
    return LabelPermutation(order, float(np.mean(order[predicted] == expected)))


def _group_into_batches(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Returns batches of indices, `count` in total, that share a label or hold one index."""
    count = min(count, len(labels))
    indices = np.linspace(len(labels) - 1, 0, count).round().astype(int)
    single_count = min(_SINGLE_INPUT_BATCH_COUNT, count // 4)
    singles, rest = indices[:single_count], indices[single_count:]
    return [*singles[:, None], *(rest[labels[rest] == label] for label in np.unique(labels[rest]))]


def _reject_victim(oracle: Oracle, message: str) -> VictimError:
    """Discards the answers of this run so far, so that a corrected victim can start it again."""
    oracle.discard_new_cache()
    return VictimError(message)
