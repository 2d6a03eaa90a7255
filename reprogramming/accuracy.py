"""Compares predicted class names with the labels of a split."""

from collections.abc import Callable, Sequence

import numpy as np

from offlabel_core.errors import require
from reprogramming.data.task import Split

_MAX_NAMES_SHOWN = 6


def compute_accuracy(
    predict: Callable[[Sequence[str]], Sequence[str | None]],
    class_names: Sequence[str],
    split: Split,
) -> float:
    """Returns the fraction of the split's texts for which `predict` gives the correct class.

    Args:
      predict: maps texts to class names, or to None for no class.
      class_names: the classes of the task that `predict` was trained for.
      split: the texts and their labels.

    Raises:
      InputError: if `split` has other classes. `predict` is not called.
    """
    require_matching_classes(split, class_names)
    pairs = zip(predict(split.texts), split.labels, strict=True)
    return float(np.mean([predicted == class_names[label] for predicted, label in pairs]))


def require_matching_classes(split: Split, class_names: Sequence[str]) -> None:
    """Raises `InputError` unless the labels of `split` are indices into `class_names`."""
    remedy = "pass a split of the task that it was trained for"
    require(
        not split.class_names or split.class_names == tuple(class_names),
        f"The split has {_format_classes(split.class_names)}, but the model has "
        f"{_format_classes(class_names)}; {remedy}.",
    )
    require(len(split.labels), "The split has no texts; pass one with at least one.")
    min_label, max_label = np.min(split.labels), np.max(split.labels)
    require(
        min_label >= 0 and max_label < len(class_names),
        f"The split has labels from {min_label} to {max_label}, but the model has "
        f"{_format_classes(class_names)}; {remedy}.",
    )


def _format_classes(names: Sequence[str]) -> str:
    ellipsis = ", ..." if len(names) > _MAX_NAMES_SHOWN else ""
    return f"{len(names)} classes ({', '.join(map(repr, names[:_MAX_NAMES_SHOWN]))}{ellipsis})"
