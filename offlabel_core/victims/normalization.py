"""Converts the return values of users' classifiers to the form that `answers.py` describes."""

import enum
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from offlabel_core.victims.answers import ABSTENTION, are_probabilities, find_abstentions

# A dict with such a key is a record of one prediction, and not a score for each class.
_RECORD_KEY = re.compile("score|confidence|^prob(a|ability)?$|^pred(iction)?$", re.IGNORECASE)
_RETURN_REMEDY = "return a label, a probability or a row of scores for each input"


class AnswerError(Exception):
    """A return value cannot be used. Its `args` are the cause and the remedy."""


class AnswerNormalizer:
    """Normalizes one victim's return values, batch by batch.

    Some batches are ambiguous: probabilities can all be 0 or 1, and every input can be declined.
    Those are read in the form that earlier batches had.

    Attributes:
      abstention_label: a label that means that the victim declined to classify the input.
      answer_shape: the shape of one answer, () or (classes,); None before the first answer.
      column_names: the class of each column of scores, if the victim returns them by name.
    """

    def __init__(self, abstention_label: str | None = None) -> None:
        self.abstention_label = abstention_label
        self.answer_shape: tuple[int, ...] | None = None
        self.column_names: tuple[str, ...] | None = None
        self._has_numeric_answers = False

    def normalize_output(self, output: object, input_count: int) -> np.ndarray:
        """Returns labels [input_count] or scores [input_count, classes].

        Raises:
          AnswerError: `output` is not a supported form, or not the form of earlier batches.
        """
        items = _split_output(output, input_count)
        if isinstance(items, np.ndarray) and self.abstention_label is None:
            answers = self._normalize_numbers(items)
        else:
            answers = self._normalize_items([_to_builtin(item) for item in items])
        self.record_shape(answers)
        return answers

    def record_shape(self, answers: np.ndarray) -> None:
        """Stores the shape of one answer, and raises `AnswerError` if it has changed."""
        if answers.ndim == 1 and find_abstentions(answers).all():
            return
        if self.answer_shape not in (None, answers.shape[1:]):
            raise AnswerError(
                f"returned per-input shape {answers.shape[1:]}, and earlier batches had "
                f"{self.answer_shape}",
                "return one form for all inputs",
            )
        self.answer_shape = answers.shape[1:]
        self._has_numeric_answers |= answers.dtype.kind != "U"

    def _normalize_items(self, items: list[Any]) -> np.ndarray:
        items = [self._unwrap_item(item) for item in items]
        if any(isinstance(item, dict) for item in items):
            items = self._order_named_scores(items)
        # A string among numbers is a message such as "refused", and not one more class.
        is_numeric = self._has_numeric_answers or any(
            not isinstance(item, str | None) for item in items
        )
        is_answered = np.array([not self._is_abstention(item, is_numeric) for item in items])
        values = [item for item, answered in zip(items, is_answered, strict=True) if answered]
        if values and is_numeric:
            if self.answer_shape != (2,) and all(map(_is_label_with_confidence, values)):
                values = [label for label, _ in values]
            answers = self._normalize_numbers(_stack_numbers(values))
        else:
            answers = np.array(values, str)
        if is_answered.all():
            return answers
        shape = answers.shape[1:] if values else self.answer_shape or ()
        filled = np.full((len(items), *shape), np.nan if shape else ABSTENTION, object)
        if values:
            filled[is_answered] = answers
        return filled.astype(float if shape else str)

    def _is_abstention(self, item: object, is_numeric: bool) -> bool:
        if item is None or (is_numeric and isinstance(item, str)):
            return True
        return self.abstention_label is not None and str(item) == self.abstention_label

    def _unwrap_item(self, item: Any) -> Any:
        """Reduces one input's answer to None, a scalar, a list, or a dict of scores by class."""
        if isinstance(item, dict):
            if "label" in item:
                return item["label"]
            if len(item) < 2 or any(_RECORD_KEY.search(str(key)) for key in item):
                raise AnswerError('returned dicts with no "label" key', _RETURN_REMEDY)
        if not isinstance(item, list):
            return item
        if len(item) <= 1:
            return self._unwrap_item(item[0]) if item else None
        if all(isinstance(entry, dict) and {"label", "score"} <= entry.keys() for entry in item):
            return {entry["label"]: entry["score"] for entry in item}
        if all(isinstance(entry, list) and _is_named_score(entry) for entry in item):
            return dict(item)
        return item[0] if _is_named_score(item) else item

    def _order_named_scores(self, items: list[Any]) -> list[Any]:
        """Replaces each dict by a row in sorted class order, or by its top class if keys vary."""
        rows = [item for item in items if isinstance(item, dict)]
        if not all(type(score) in (int, float) for row in rows for score in row.values()):
            raise AnswerError('returned dicts with no "label" key', _RETURN_REMEDY)
        class_sets = {tuple(map(str, sorted(row))) for row in rows}
        if self.answer_shape == () or (len(class_sets) > 1 and not self.column_names):
            return [
                max(item, key=item.__getitem__) if isinstance(item, dict) else item
                for item in items
            ]
        self.column_names = self.column_names or min(class_sets)
        if class_sets != {self.column_names}:
            raise AnswerError(
                "returned scores for different classes for different inputs",
                "return the scores of all classes, or only the top label",
            )
        self.answer_shape = (len(self.column_names),)  # so that no row is read as a label pair
        return [
            [item[key] for key in sorted(item)] if isinstance(item, dict) else item
            for item in items
        ]

    def _normalize_numbers(self, values: np.ndarray) -> np.ndarray:
        self._has_numeric_answers = True
        if values.ndim > 2 or not values.size:
            raise AnswerError(f"returned shape {values.shape}", _RETURN_REMEDY)
        if not np.isfinite(values).all():
            raise AnswerError(
                "returned NaN or infinity", "return finite numbers, or None to abstain"
            )
        if values.ndim == 2 and (values.shape[1] == 1 or self._are_label_confidence_pairs(values)):
            values = values[:, 0]
        if values.ndim == 2:
            return values if values.dtype.kind == "f" else values.astype(np.float64)
        return self._normalize_scalars(values)

    def _are_label_confidence_pairs(self, values: np.ndarray) -> bool:
        if values.shape[1] != 2 or values.dtype.kind != "f" or self.answer_shape == (2,):
            return False
        labels, confidences = values.T
        if np.any(labels % 1) or confidences.min() < 0 or confidences.max() > 1:
            return False
        return self.answer_shape == () or bool(
            np.any(confidences % 1) and not are_probabilities(values)
        )

    def _normalize_scalars(self, values: np.ndarray) -> np.ndarray:
        """Reads one number for each input as a label, or as the probability of class 1."""
        is_fractional = values.dtype.kind == "f" and bool(np.any(values % 1))
        is_probability = values.min() >= 0 and values.max() <= 1
        if is_probability and (is_fractional or self.answer_shape == (2,)):
            if self.answer_shape == ():  # earlier batches held only 0 and 1
                return (values > 0.5).astype(np.int64)
            probabilities = values.astype(np.float64)
            return np.stack([1 - probabilities, probabilities], -1)
        if is_fractional:
            raise AnswerError(
                f"returned one number for each input, from {values.min():.3g} to "
                f"{values.max():.3g}, which is neither a label nor a probability",
                "apply a sigmoid or a threshold",
            )
        return values.astype(np.int64) if values.dtype.kind == "f" else values


def _split_output(output: Any, input_count: int) -> np.ndarray | Sequence[Any]:
    """Returns one item for each input: a numeric array if possible, and otherwise a list."""
    output = getattr(output, "logits", output)  # a transformers model's output
    if isinstance(output, tuple) and _is_labels_with_confidences(output, input_count):
        output = output[0]
    if hasattr(output, "__array__"):
        output = _to_array(output)
        if output.dtype.kind not in "biuf" or not output.ndim:
            output = output.tolist()
    elif isinstance(output, Iterator | tuple | range):
        output = list(output)
    is_batch = isinstance(output, list | np.ndarray)
    if input_count == 1 and not (is_batch and len(output) == 1):  # the batch axis was squeezed
        return [output]
    if not is_batch:
        raise AnswerError(
            f"returned a value of type {type(output).__name__} for {input_count} inputs",
            f"accept a batch, and {_RETURN_REMEDY}",
        )
    if len(output) != input_count:
        raise AnswerError(
            f"returned {len(output)} answers for {input_count} inputs", _RETURN_REMEDY
        )
    if isinstance(output, list) and set(map(type, output)) == {int}:
        return np.array(output)
    return output


def _is_labels_with_confidences(output: tuple[Any, ...], input_count: int) -> bool:
    """Returns whether `output` is `(labels, confidences)`, as fastText returns."""
    if len(output) != 2:
        return False
    labels, confidences = map(_to_builtin, output)
    if not all(
        isinstance(part, list) and len(part) == input_count for part in (labels, confidences)
    ):
        return False
    return all(isinstance(value, str | int) for value in _flatten_items(labels)) and all(
        isinstance(value, float) for value in _flatten_items(confidences)
    )


def _flatten_items(items: list[Any]) -> list[Any]:
    return [value for item in items for value in (item if isinstance(item, list) else [item])]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _is_named_score(item: list[Any]) -> bool:
    return len(item) == 2 and isinstance(item[0], str | None) and _is_number(item[1])


def _is_label_with_confidence(item: object) -> bool:
    match item:
        case [int(), float(confidence)]:
            return 0 <= confidence <= 1
    return False


def _stack_numbers(values: list[Any]) -> np.ndarray:
    try:
        array = np.array(values)
    except ValueError as error:
        raise AnswerError("returned rows of different lengths", _RETURN_REMEDY) from error
    if array.dtype.kind not in "biuf":
        raise AnswerError(f"returned the answer {values[0]!r:.60}", _RETURN_REMEDY)
    return array


def _to_array(tensor: Any) -> np.ndarray:
    if hasattr(tensor, "detach"):  # PyTorch: NumPy accepts no gradient, device or bfloat16
        tensor = tensor.detach().cpu()
        if tensor.is_floating_point() and tensor.element_size() < 4:
            tensor = tensor.float()
    array = np.asarray(tensor)
    return array.astype(np.float32) if "bfloat" in array.dtype.name else array


def _to_builtin(value: Any) -> Any:
    """Converts arrays, tensors, tuples, enums and bytes to lists, dicts, numbers and strings."""
    if type(value) in (str, int, float):
        return value
    if isinstance(value, enum.Enum):
        return _to_builtin(value.value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "__array__"):
        return _to_builtin(_to_array(value).tolist())
    if isinstance(value, list | tuple):
        return [_to_builtin(entry) for entry in value]
    if isinstance(value, Mapping):
        return {_to_builtin(key): _to_builtin(entry) for key, entry in value.items()}
    return value
