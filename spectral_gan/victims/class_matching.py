"""Tests and infers which class each output of a victim denotes, from labelled spectra."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
import scipy.stats

from offlabel_core.victims.answers import find_abstentions, get_top_labels
from offlabel_core.victims.validation import find_label_permutation
from spectral_gan.victims.blackbox import NO_CLASS, find_label_class

# The scene's class id for each output: a label, or the index of a probability column as a string.
Assignment = dict[str, int]

# Accuracy on a scale from chance (0) to perfect (1), as in Cohen's kappa.
_MIN_KAPPA = 0.2
_MIN_INFERRED_KAPPA = 0.3  # higher, because the best of many assignments exceeds chance by itself
_MIN_PERMUTED_ACCURACY = 0.5  # on the exchanged classes, or on all
_SIGNIFICANCE_LEVEL = 0.01
_MAX_OUTPUT_COUNT = 1000


@dataclasses.dataclass(frozen=True)
class LabelledOutputs:
    """A victim's outputs for labelled spectra, without its abstentions.

    Attributes:
      outputs: [n] strings: each answer's label, or the index of its largest column.
      labels: [n] true class ids.
      column_count: the number of probability columns, or None if the victim returns labels.
    """

    outputs: np.ndarray
    labels: np.ndarray
    column_count: int | None

    @classmethod
    def from_answers(cls, answers: np.ndarray, labels: np.ndarray) -> "LabelledOutputs":
        is_answered = ~find_abstentions(answers)
        column_count = answers.shape[1] if answers.ndim == 2 else None
        return cls(get_top_labels(answers)[is_answered], labels[is_answered], column_count)

    def list_outputs(self) -> list[str]:
        """Returns every column index, or the distinct labels that the victim has returned."""
        if self.column_count is None:
            return np.unique(self.outputs).tolist()
        return [str(column) for column in range(self.column_count)]

    def predict_classes(self, assignment: Assignment) -> np.ndarray:
        """Returns class ids [n], with `NO_CLASS` for each output that is not assigned."""
        return np.array([assignment.get(output, NO_CLASS) for output in self.outputs.tolist()])

    def select_assigned_classes(self, assignment: Assignment) -> "LabelledOutputs":
        """Returns the spectra of the classes to which an output is assigned."""
        mask = np.isin(self.labels, list(assignment.values()))
        return LabelledOutputs(self.outputs[mask], self.labels[mask], self.column_count)

    def compute_accuracy(self, assignment: Assignment) -> float:
        """Returns the accuracy on the assigned classes, or 0 if there are none."""
        assigned = self.select_assigned_classes(assignment)
        is_correct = assigned.predict_classes(assignment) == assigned.labels
        return float(is_correct.mean()) if len(is_correct) else 0.0

    def compute_kappa(self, assignment: Assignment, weights: np.ndarray | None = None) -> float:
        """Returns the accuracy, rescaled so that outputs independent of the class score 0.

        Args:
          weights: [n] the weight of each spectrum; by default all are equal.
        """
        weights = np.ones(len(self.labels)) if weights is None else weights
        assigned_weights = weights * np.isin(self.labels, list(assignment.values()))
        if not assigned_weights.any():
            return 0.0
        predicted = self.predict_classes(assignment)
        class_ids, indices = np.unique(self.labels, return_inverse=True)
        prediction_rates = np.average(predicted[:, None] == class_ids, 0, weights)
        chance = np.average(prediction_rates[indices], weights=assigned_weights)
        accuracy = np.average(predicted == self.labels, weights=assigned_weights)
        return float((accuracy - chance) / (1 - chance or 1))


def is_plausible(probe: LabelledOutputs, assignment: Assignment, scene_labels: np.ndarray) -> bool:
    """Returns whether `assignment` is well above chance and has no classes permuted.

    The probe has balanced classes, but a weak victim may predict only the scene's large ones. So
    kappa is also computed with the class frequencies of `scene_labels` [pixels].
    """
    class_ids, indices, counts = np.unique(probe.labels, return_inverse=True, return_counts=True)
    class_sizes = np.array([np.sum(scene_labels == class_id) for class_id in class_ids])
    scene_kappa = probe.compute_kappa(assignment, (class_sizes / counts)[indices])
    if max(probe.compute_kappa(assignment), scene_kappa) < _MIN_KAPPA:
        return False
    return not _has_permuted_classes(probe.select_assigned_classes(assignment), assignment)


def infer_assignment(
    probe: LabelledOutputs, class_names: Mapping[int, str], declared: Assignment
) -> Assignment | None:
    """Returns the simplest assignment that fits the labels, or None if none is above chance."""
    if not 0 < len(probe.list_outputs()) <= _MAX_OUTPUT_COUNT or not len(probe.labels):
        return None
    candidates = [
        assignment
        for assignment in (declared, *_generate_conventions(probe, class_names))
        if not _has_permuted_classes(probe, assignment)
    ]
    for assignment in (*candidates, _optimize_assignment(probe, declared)):
        if probe.compute_kappa(assignment) >= _MIN_INFERRED_KAPPA:
            return assignment
    return None


def _is_significant_gain(was_correct: np.ndarray, is_correct: np.ndarray) -> bool:
    """Returns whether a change fixes twice as many predictions [n] as it breaks, by a sign test."""
    fixed_count = int(np.sum(is_correct & ~was_correct))
    broken_count = int(np.sum(was_correct & ~is_correct))
    if fixed_count <= 2 * broken_count:
        return False
    test = scipy.stats.binomtest(fixed_count, fixed_count + broken_count, alternative="greater")
    return bool(test.pvalue < _SIGNIFICANCE_LEVEL)


def _generate_conventions(
    probe: LabelledOutputs, class_names: Mapping[int, str]
) -> Iterator[Assignment]:
    """Yields the usual numberings: by name, by id with an offset, and by rank of id or name."""
    outputs = probe.list_outputs()
    if probe.column_count is None:
        matches = {output: find_label_class(class_names, output) for output in outputs}
        yield {output: class_id for output, class_id in matches.items() if class_id is not None}
    numberings = [{str(i + offset): i for i in class_names} for offset in (0, -1, 1)]
    for order in sorted(class_names), sorted(class_names, key=class_names.__getitem__):
        numberings.append({str(rank): class_id for rank, class_id in enumerate(order)})
    for numbering in numberings:
        if probe.column_count is None or numbering.keys() <= set(outputs):
            yield numbering


class _Permutation:
    """The best one-to-one reassignment of outputs to classes, relative to an assignment.

    Indices below `len(class_ids)` denote classes, and the others denote unassigned outputs.
    """

    def __init__(self, probe: LabelledOutputs, assignment: Assignment) -> None:
        self.class_ids: list[int] = sorted({*probe.labels.tolist(), *assignment.values()})
        unassigned = [output for output in probe.list_outputs() if output not in assignment]
        self.indices = {output: self.class_ids.index(i) for output, i in assignment.items()}
        self.indices |= {output: i for i, output in enumerate(unassigned, len(self.class_ids))}
        self.predicted = np.array([self.indices[output] for output in probe.outputs.tolist()])
        self.expected = np.searchsorted(self.class_ids, probe.labels)
        index_count = len(self.class_ids) + len(unassigned)
        self.order = np.array(
            find_label_permutation(self.predicted, self.expected, index_count).order
        )
        self.was_correct = self.predicted == self.expected
        self.is_correct = self.order[self.predicted] == self.expected

    def generate_cycles(self) -> Iterator[list[int]]:
        remaining = set(range(len(self.order)))
        while remaining:
            cycle = [min(remaining)]
            while self.order[cycle[-1]] != cycle[0]:
                cycle.append(int(self.order[cycle[-1]]))
            remaining -= set(cycle)
            yield cycle

    def count_gain(self, indices: list[int]) -> int:
        """Returns the net number of predictions that the permutation fixes in these classes."""
        mask = np.isin(self.expected, indices)
        return int(self.is_correct[mask].sum() - self.was_correct[mask].sum())


def _has_permuted_classes(probe: LabelledOutputs, assignment: Assignment) -> bool:
    """Returns whether exchanging the outputs of some classes is clearly better for most of them.

    A weak victim may predict one class mostly as another. That is not a permutation, because the
    exchange would make the other class worse, or would leave most predictions wrong.
    """
    permutation = _Permutation(probe, assignment)
    for cycle in permutation.generate_cycles():
        classes = np.intersect1d(cycle, permutation.expected).tolist()
        improved_count = sum(permutation.count_gain([index]) > 0 for index in classes)
        mask = np.isin(permutation.expected, classes)
        was_correct, is_correct = permutation.was_correct[mask], permutation.is_correct[mask]
        if (
            2 * improved_count > len(classes)
            and max(is_correct.mean(), permutation.is_correct.mean()) >= _MIN_PERMUTED_ACCURACY
            and _is_significant_gain(was_correct, is_correct)
        ):
            return True
    return False


def _optimize_assignment(probe: LabelledOutputs, assignment: Assignment) -> Assignment:
    """Returns the most accurate assignment, keeping `assignment` wherever it is as accurate."""
    permutation = _Permutation(probe, assignment)
    order = permutation.order.copy()
    for cycle in permutation.generate_cycles():
        if permutation.count_gain(cycle) <= 0:
            order[cycle] = cycle
    return {
        output: permutation.class_ids[order[index]]
        for output, index in permutation.indices.items()
        if order[index] < len(permutation.class_ids)
    }
