"""The mapping from a victim's labels to a task's classes: the paper's f_L."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from offlabel_core.victims.answers import find_abstentions

UNMAPPED = -1


@dataclasses.dataclass(frozen=True)
class LabelMap:
    """Maps each of the victim's labels to one class of the task, or to none.

    Attributes:
      victim_classes: the victim's labels.
      task_classes: the task's class names.
      targets: for each of `victim_classes`, an index into `task_classes`, or `UNMAPPED`.
    """

    victim_classes: tuple[str, ...]
    task_classes: tuple[str, ...]
    targets: tuple[int, ...]

    @classmethod
    def from_counts(
        cls,
        rule: str,
        victim_classes: Sequence[str],
        victim_counts: np.ndarray,
        task_classes: Sequence[str],
        task_counts: np.ndarray,
    ) -> "LabelMap":
        """Builds a label map from the frequencies of the labels and of the classes.

        Args:
          rule: "index" pairs labels and classes in the given order, as the paper does.
            "frequency" pairs them in order of their counts. "many_to_one" pairs by frequency, and
            then assigns each remaining label to the class with the lowest ratio of victim outputs
            to training examples.
          victim_classes: the victim's labels.
          victim_counts: how often the victim returned each label.
          task_classes: the task's class names.
          task_counts: the number of training examples of each class.
        """
        if rule == "index":
            labels, classes = np.arange(len(victim_classes)), np.arange(len(task_classes))
        else:
            labels = np.argsort(-victim_counts, kind="stable")
            classes = np.argsort(-task_counts, kind="stable")
        pair_count = min(len(labels), len(classes))
        targets = np.full(len(labels), UNMAPPED)
        targets[labels[:pair_count]] = classes[:pair_count]
        if rule == "many_to_one":
            label_fractions = (victim_counts + 1) / (victim_counts + 1).sum()
            for label in labels[pair_count:]:
                is_mapped = targets != UNMAPPED
                class_fractions = np.bincount(
                    targets[is_mapped], label_fractions[is_mapped], len(classes)
                )
                targets[label] = np.argmin(class_fractions / np.maximum(task_counts, 1))
        return cls(tuple(victim_classes), tuple(task_classes), tuple(targets.tolist()))

    @property
    def matrix(self) -> np.ndarray:
        """The one-hot matrix [victim classes, task classes + 1]. Its last column is "no class"."""
        return self._encode_one_hot(self.targets)

    def translate_outputs(self, outputs: np.ndarray, use_scores: bool = False) -> np.ndarray:
        """Converts the victim's outputs to distributions over the task's classes.

        Args:
          outputs: labels [n] or scores [n, victim classes]. An unknown label or an abstention
            (the empty label, or NaN scores) maps to no class.
          use_scores: whether to sum the scores of each class, instead of taking the top label.

        Returns:
          [n, task classes + 1], whose last column is "no class". Rows are one-hot unless scores
          are used.
        """
        if outputs.ndim == 1:
            target_by_label = dict(zip(self.victim_classes, self.targets, strict=True))
            targets = [target_by_label.get(label, UNMAPPED) for label in outputs.tolist()]
            return self._encode_one_hot(targets)
        if not self.targets:  # with a query budget of 0, the victim's classes are unknown
            return self._encode_one_hot([UNMAPPED] * len(outputs))
        if use_scores:
            distributions = (outputs @ self.matrix).astype(np.float32)
        else:
            distributions = self.matrix[outputs.argmax(-1)]
        distributions[find_abstentions(outputs)] = self._encode_one_hot([UNMAPPED])
        return distributions

    def as_dict(self) -> dict[str, str]:
        """Returns the task's class name for each victim label that is mapped."""
        pairs = zip(self.victim_classes, self.targets, strict=True)
        return {label: self.task_classes[target] for label, target in pairs if target != UNMAPPED}

    def to_json(self) -> dict[str, list[str | int]]:
        """Returns the fields as lists, for `json.dumps`."""
        return {name: list(values) for name, values in dataclasses.asdict(self).items()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Sequence]) -> "LabelMap":
        """Restores a label map from the result of `to_json`."""
        return cls(**{name: tuple(values) for name, values in fields.items()})

    def _encode_one_hot(self, targets: Sequence[int]) -> np.ndarray:
        # UNMAPPED is -1, so it selects the last row.
        return np.eye(len(self.task_classes) + 1, dtype=np.float32)[list(targets)]
