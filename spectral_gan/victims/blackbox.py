"""Converts a victim's labels or probabilities to class ids and error scores."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import require
from offlabel_core.victims.answers import ABSTENTION, find_abstentions
from offlabel_core.victims.oracle import Oracle, VictimFunction
from spectral_gan.data.classes import find_class_id, format_classes

NO_CLASS = int(np.iinfo(np.int32).min)  # the class id of an abstention

_BATCH_SIZE = 4096
_BOOLEAN_LABELS = {"False": "0", "True": "1"}


class Predictions(NamedTuple):
    """A victim's answers for n spectra of one class. An abstention is not an error."""

    class_ids: np.ndarray  # [n]
    error_scores: np.ndarray  # [n] 1 - p_true, or 1 for each error of a victim that returns labels
    is_error: np.ndarray  # [n] whether the victim predicts another class


class BlackBox:
    """A victim together with the meaning of its outputs.

    Args:
      victim: returns labels [n] or probabilities [n, classes] for spectra in the scene's units.
      class_names: the victim's classes by id, in the order of its probability columns.
      labels: the label that the victim returns for each of `class_names`, if those labels are
        neither the classes' ids nor their names.
    """

    def __init__(
        self,
        victim: VictimFunction,
        class_names: Mapping[int, str],
        labels: Sequence[int | str] | None = None,
    ) -> None:
        self.oracle = to_oracle(victim)
        self.class_names = dict(class_names)
        self.classes = np.array(list(class_names))
        self.labels = None if labels is None else tuple(map(str, labels))
        if self.labels is not None:
            require(
                len(set(self.labels)) == len(self.labels) == len(class_names),
                "`victim_labels` needs one distinct label for each of the classes "
                f"{format_classes(class_names)}; list other classes in `victim_classes`.",
            )

    def __call__(self, spectra: np.ndarray, true_class: int) -> Predictions:
        """Queries the victim with `spectra` [n, bands], which all belong to `true_class`."""
        answers = self.oracle(np.asarray(spectra, np.float32))
        class_ids = self.decode_answers(answers)
        is_error = find_errors(class_ids, true_class)
        if answers.ndim == 1:
            return Predictions(class_ids, is_error.astype(np.float32), is_error)
        true_probability = answers[:, self.classes == true_class].sum(1)
        error_scores = np.clip(1 - true_probability, 0, 1, dtype=np.float32)
        return Predictions(class_ids, np.nan_to_num(error_scores), is_error)

    def decode_answers(self, answers: np.ndarray) -> np.ndarray:
        """Returns the class ids [n] of labels [n] or probabilities [n, classes].

        Raises:
          VictimError: a label is unknown, or the columns are not the classes' probabilities.
        """
        if answers.ndim == 1:
            return self._decode_labels(answers)
        if answers.shape[1] != len(self.classes):
            raise self.oracle.create_error(
                f"returned {answers.shape[1]} columns for {len(self.classes)} classes",
                "list the id or name of each column's class in `victim_classes`",
            )
        self.oracle.require_probabilities(answers)
        return np.where(find_abstentions(answers), NO_CLASS, self.classes[answers.argmax(1)])

    def find_label_class(self, label: str) -> int | None:
        """Returns the id of the class for which the victim returns `label`, or None."""
        if self.labels is None:
            return find_label_class(self.class_names, label)
        return int(self.classes[self.labels.index(label)]) if label in self.labels else None

    def _decode_labels(self, labels: np.ndarray) -> np.ndarray:
        distinct_labels, inverse = np.unique(labels, return_inverse=True)
        class_ids = []
        for label in map(str, distinct_labels):
            class_id = NO_CLASS if label == ABSTENTION else self.find_label_class(label)
            if class_id is None:
                settings = "`victim_classes`" + (" and `victim_labels`" if self.labels else "")
                raise self.oracle.create_error(
                    f"returned the unknown class {label[:40]!r}",
                    f"list it in {settings} after the classes {format_classes(self.class_names)}, "
                    "or give it as `victim_abstention` if it means no class",
                )
            class_ids.append(class_id)
        return np.array(class_ids)[inverse]


def to_oracle(victim: VictimFunction) -> Oracle:
    """Returns `victim` wrapped in an `Oracle`, unless it already is one."""
    return victim if isinstance(victim, Oracle) else Oracle(victim, batch_size=_BATCH_SIZE)


def find_errors(class_ids: np.ndarray, true_class: int) -> np.ndarray:
    """Returns a mask [n] of the predictions that are neither `true_class` nor an abstention."""
    return (class_ids != true_class) & (class_ids != NO_CLASS)


def find_label_class(class_names: Mapping[int, str], label: str) -> int | None:
    """Returns the id of the class that has `label` as its name or id, or None."""
    class_id = find_class_id(class_names, label)
    if class_id is None and (integer := parse_integer_label(label)) in class_names:
        return integer
    return class_id


def parse_integer_label(label: str) -> int | None:
    """Returns the integer that a label such as "3", "3.0" or "True" denotes, or None."""
    match = re.fullmatch(r"(-?\d{1,9})(\.0)?", _BOOLEAN_LABELS.get(label, label))
    return int(match[1]) if match else None
