"""A victim's accuracy on its own labelled inputs, which reveals a faulty wrapper."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import require
from offlabel_core.reporting.rates import Rate, compute_rate
from offlabel_core.victims.answers import ABSTENTION
from offlabel_core.victims.validation import find_label_permutation
from reprogramming.victims.validation import VictimValidation


@dataclasses.dataclass(frozen=True)
class VictimAccuracy:
    """Accuracy on a sample of labelled inputs that takes the classes in turn, without abstentions.

    Attributes:
      accuracy: with the victim's classes named as given.
      majority_accuracy: that of the best constant answer on the same sample.
      matching_classes: a value of `victim_classes` that is significantly more accurate, or None.
      matching_accuracy: the accuracy with `matching_classes`, or None.
    """

    accuracy: Rate
    majority_accuracy: float
    matching_classes: tuple[str, ...] | None = None
    matching_accuracy: Rate | None = None

    @property
    def is_near_chance(self) -> bool:
        """Whether no naming of the victim's classes is better than a constant answer."""
        return not self.matching_classes and _is_near_chance(self.accuracy, self.majority_accuracy)

    def describe(self) -> str:
        """Returns the accuracy in words, and what to change if it is low."""
        accuracy = self.accuracy
        text = f"The victim is {accuracy.rate:.0%} accurate on {accuracy.of:,} labelled inputs"
        if self.matching_classes and self.matching_accuracy:
            return (
                f"{text}, and {self.matching_accuracy.rate:.0%} with "
                f"`victim_classes={','.join(self.matching_classes)}`: its classes have another "
                "order, offset or spelling than the labels. That does not affect the attack."
            )
        if self.is_near_chance:
            return (
                f"{text}, which is near chance ({self.majority_accuracy:.0%}) in any order of its "
                "classes; check its weights and preprocessing, and `label_column`."
            )
        return f"{text}."


def measure_victim_accuracy(
    validation: VictimValidation, victim_classes: Sequence[str] | None = None
) -> VictimAccuracy | None:
    """Returns the accuracy on the labelled inputs of `validation`, with no further queries.

    Args:
      validation: the result of `validate_victim`.
      victim_classes: the true label that each of `validation.class_names` stands for. By
        default, classes numbered from 0 stand for the sorted labels, unless those are numbers.

    Returns:
      None unless the answered inputs have at least two different true labels.

    Raises:
      InputError: `victim_classes` does not have one entry for each of the victim's classes.
    """
    pairs = [pair for pair in validation.label_pairs if pair[0] != ABSTENTION]
    true_classes, expected = np.unique([label for _, label in pairs], return_inverse=True)
    if len(true_classes) < 2:
        return None
    classes = list(dict.fromkeys([*validation.class_names, *(label for label, _ in pairs)]))
    names = list(victim_classes or classes)
    are_indices = classes == [str(index) for index in range(len(true_classes))]
    if not victim_classes and are_indices and not any(map(str.isdecimal, true_classes)):
        names = true_classes.tolist()  # scikit-learn's order of columns
    require(
        len(names) == len(classes),
        f"`victim_classes` has {len(names)} entries; give one for each of the victim's classes "
        f"({', '.join(classes[:20])}), in that order.",
    )
    predicted = np.array([classes.index(label) for label, _ in pairs])
    accuracy = compute_rate(np.array(names)[predicted] == true_classes[expected])
    majority_accuracy = float(np.bincount(expected).max() / len(pairs))

    order, _ = find_label_permutation(predicted, expected, max(len(classes), len(true_classes)))
    best = compute_rate(order[predicted] == expected)
    if best.low <= accuracy.high or _is_near_chance(best, majority_accuracy):
        return VictimAccuracy(accuracy, majority_accuracy)
    matching_classes = tuple(
        str(true_classes[index]) if index < len(true_classes) else name
        for name, index in zip(classes, order, strict=False)
    )
    return VictimAccuracy(accuracy, majority_accuracy, matching_classes, best)


def _is_near_chance(accuracy: Rate, majority_accuracy: float) -> bool:
    # With a small or imbalanced sample, even a perfect victim's lower bound is not above majority.
    is_significant = accuracy.low > majority_accuracy
    return not is_significant and accuracy.rate < (majority_accuracy + 1) / 2
