"""Separates a victim's real errors from wrong labels in the scene.

The reference classifier fits its training labels almost exactly, wrong ones included. It therefore
accepts samples near a mislabelled pixel, which an accurate victim appears to misclassify. Here each
error is instead checked by a classifier that was not trained on that pixel.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

from spectral_gan.evaluation.svm import RbfClassifier, fit_reference_classifier, subsample_classes
from spectral_gan.victims.queried_scene import QueriedScene

_FOLD_COUNT = 3
_SIGNIFICANCE_LEVEL = 0.001


class SuspectLabel(NamedTuple):
    """A pixel that the victim and the cross-validated classifier assign to the same other class."""

    row: int  # the index into the scene's spectra
    label: int
    predicted: int


@dataclasses.dataclass(frozen=True)
class LabelCheck:
    """The outcome of checking the victim's errors on the labelled pixels.

    Attributes:
      confirmed_errors: by class id, the number of errors whose label cross-validation confirms.
      classifier: the reference classifier, refitted without the unconfirmed errors. It is None if
        the victim makes no errors, or if all of them are confirmed.
    """

    suspect_labels: list[SuspectLabel]
    confirmed_errors: dict[int, int]
    classifier: RbfClassifier | None


def _predict_out_of_fold(spectra: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Returns cross-validated class ids [n]. Rows grouped by class give stratified folds."""
    folds, class_ids = np.arange(len(labels)) % _FOLD_COUNT, np.empty_like(labels)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        classifier = fit_reference_classifier(spectra[~is_held_out], labels[~is_held_out], seed)
        class_ids[is_held_out] = classifier.predict(spectra[is_held_out])
    return class_ids


def check_labels(queried: QueriedScene, class_ids: Sequence[int], seed: int) -> LabelCheck:
    """Compares the victim's errors on `class_ids` with the cross-validated predictions."""
    scene, rows = queried.scene, subsample_classes(queried.scene.labels, seed)
    labels = scene.labels[rows]
    victim_ids = scene.labels.copy()  # equal to the label, except at the victim's errors
    for class_id in class_ids:
        predictions = queried.get_predictions(class_id)
        error_rows = np.flatnonzero(scene.labels == class_id)[predictions.is_error]
        victim_ids[error_rows] = predictions.class_ids[predictions.is_error]
    victim_ids = victim_ids[rows]
    is_error = victim_ids != labels
    if not is_error.any():
        return LabelCheck([], dict.fromkeys(class_ids, 0), None)

    out_of_fold_ids = _predict_out_of_fold(scene.spectra[rows], labels, seed)
    is_confirmed = is_error & (out_of_fold_ids == labels)
    for class_id in class_ids:
        is_class = labels == class_id
        if not _exceeds_chance(
            int(is_confirmed[is_class].sum()),
            victim_ids[is_error & is_class],
            labels[~is_error],
            out_of_fold_ids[~is_error] == class_id,
        ):
            is_confirmed[is_class] = False

    is_suspect = is_error & (out_of_fold_ids == victim_ids)
    suspects = np.stack([rows, labels, victim_ids], axis=1)[is_suspect].tolist()
    is_unconfirmed, classifier = is_error & ~is_confirmed, None
    if is_unconfirmed.any():
        trusted = rows[queried.split.training[rows] & ~is_unconfirmed]
        classifier = fit_reference_classifier(scene.spectra[trusted], scene.labels[trusted], seed)
    return LabelCheck(
        sorted(SuspectLabel(*values) for values in suspects),
        {class_id: int(is_confirmed[labels == class_id].sum()) for class_id in class_ids},
        classifier,
    )


def _exceeds_chance(
    confirmed_count: int, error_ids: np.ndarray, labels: np.ndarray, is_predicted: np.ndarray
) -> bool:
    """Returns whether more of a class's errors are confirmed than if they were all mislabelled.

    A mislabelled pixel belongs to the class that the victim predicts, so the classifier confirms
    its label as often as it gives that label to the pixels of that class. Fisher's exact test
    compares the two rates, unless most errors are confirmed.

    Args:
      confirmed_count: the number of errors that the classifier assigns to their labelled class.
      error_ids: [errors] the classes that the victim predicts for them.
      labels: [m] the labels of the cross-validated pixels that are not errors of the victim.
      is_predicted: [m] whether the classifier assigns that pixel to the errors' labelled class.
    """
    if not confirmed_count or 2 * confirmed_count > len(error_ids):
        return confirmed_count > 0
    other_ids, counts = np.unique(error_ids, return_counts=True)
    rates = [is_predicted[labels == i].mean() if i in labels else 0 for i in other_ids]
    control_count = int(np.isin(labels, other_ids).sum())
    chance_count = round(np.average(rates, weights=counts) * control_count)
    table = [
        [confirmed_count, len(error_ids) - confirmed_count],
        [chance_count, control_count - chance_count],
    ]
    p_value = scipy.stats.fisher_exact(table, alternative="greater").pvalue
    return not control_count or bool(p_value < _SIGNIFICANCE_LEVEL)
