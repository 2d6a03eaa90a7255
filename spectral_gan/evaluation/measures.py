"""The measures of a class and of its generated spectra, which docs/spectra.md defines.

The results are `TypedDict`s, because their keys are those of `results.json`.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, cast

import numpy as np
from sklearn.metrics import cohen_kappa_score

from spectral_gan.evaluation import metrics
from spectral_gan.evaluation.svm import RbfClassifier
from spectral_gan.settings import ResolvedGanSettings
from spectral_gan.victims.blackbox import find_errors
from spectral_gan.victims.queried_scene import QueriedScene
from spectral_gan.victims.reference import ReferenceVictim
from spectral_gan.wgan import weighting

AVERAGED_MEASURES = (
    "victim_accuracy",
    "fooling_rate",
    "valid_fooling_rate",
    "novelty",
    "diversity",
    "realism_auc",
    "coverage",
    "judge_accuracy",
)

Entry = Mapping[str, object]  # a row of results: measures, and the settings that identify them

_MAX_CONFUSIONS = 3


class ClassDescription(TypedDict):
    """Statistics of a class's real spectra. `judge_*` are those of the reference classifier."""

    target_class: int
    class_name: str
    pixels: int
    victim_accuracy: float
    training_errors: int
    enough_errors: bool
    effective_sample_size: float
    judge_accuracy: float | None
    judge_accuracy_on_errors: float | None


# A wrong class that the victim predicts, with its share of all samples.
Confusion = TypedDict(
    "Confusion", {"class": int, "class_name": str, "share": float, "spectral_angle": float | None}
)


class SampleMeasures(TypedDict):
    """Measures of generated spectra. One that too few real spectra leave undefined is None."""

    fooling_rate: float
    valid_fooling_rate: float
    novelty: float | None
    diversity: float | None
    realism_auc: float | None
    coverage: float | None
    spectral_angle: float | None
    confused_with: list[Confusion]


class RegionScores(TypedDict):
    """A reference victim's scores outside the region that it was trained on."""

    overall_accuracy: float
    kappa: float
    class_accuracy: dict[int, float]


def describe_class(
    queried: QueriedScene,
    reference_classifier: RbfClassifier,
    class_id: int,
    settings: ResolvedGanSettings,
) -> ClassDescription:
    """Returns the statistics of a class; `settings` determines the effective sample size."""

    def compute_reference_accuracy(spectra: np.ndarray) -> float | None:
        if not len(spectra):
            return None
        predicted = reference_classifier.predict(metrics.subsample_rows(spectra))
        return float(np.mean(predicted == class_id))

    held_out = queried.split.held_out
    scores = queried.get_predictions(class_id, queried.split.training).error_scores
    weights = weighting.compute_host_weights(settings, scores, len(queried.scene.labels))
    return ClassDescription(
        target_class=class_id,
        class_name=queried.get_class_name(class_id),
        pixels=len(queried.get_predictions(class_id).class_ids),
        victim_accuracy=queried.compute_accuracy(class_id),
        training_errors=queried.count_training_errors(class_id),
        enough_errors=queried.has_enough_errors(class_id),
        effective_sample_size=float(weighting.effective_sample_size(weights)),
        judge_accuracy=compute_reference_accuracy(queried.get_spectra(class_id, held_out)),
        judge_accuracy_on_errors=compute_reference_accuracy(
            queried.get_misclassified_spectra(class_id, held_out)
        ),
    )


def measure_samples(
    queried: QueriedScene,
    reference_classifier: RbfClassifier,
    samples: np.ndarray,
    class_id: int,
    predicted: np.ndarray,
) -> SampleMeasures:
    """Returns the measures of `samples` [n, bands], given the victim's class ids [n] for them."""

    def compute_angle(other_id: int) -> float | None:
        real_spectra = queried.get_spectra(other_id, split.training)
        if not len(real_spectra):
            return None
        return metrics.compute_spectral_angle(samples, real_spectra.mean(0, np.float64))

    split, scaling = queried.split, queried.scaling
    is_error = find_errors(predicted, class_id)
    is_valid = reference_classifier.predict(samples) == class_id
    standardized = scaling(samples)
    training = scaling(queried.get_spectra(class_id, split.training))
    held_out = queried.get_spectra(class_id, split.held_out)
    errors = scaling(queried.get_misclassified_spectra(class_id))
    held_out_errors = scaling(queried.get_misclassified_spectra(class_id, split.held_out))
    confusions = collections.Counter(predicted[is_error].tolist()).most_common(_MAX_CONFUSIONS)
    return SampleMeasures(
        fooling_rate=float(is_error.mean()),
        valid_fooling_rate=float(np.mean(is_error & is_valid)),
        novelty=metrics.compute_novelty(standardized, training, scaling(held_out)),
        diversity=metrics.compute_diversity(standardized, errors),
        realism_auc=metrics.compute_realism_auc(samples, held_out),
        coverage=metrics.compute_coverage(standardized, held_out_errors, training),
        spectral_angle=compute_angle(class_id),
        confused_with=[
            {
                "class": other_id,
                "class_name": queried.get_class_name(other_id),
                "share": count / len(samples),
                "spectral_angle": compute_angle(other_id),
            }
            for other_id, count in confusions
        ],
    )


def measure_test_region(victim: ReferenceVictim, queried: QueriedScene) -> RegionScores:
    """Returns the accuracy and Cohen's kappa of `victim` on the split's test region."""
    scene, rows = queried.scene, queried.split.test
    predicted, labels = scene.classes[victim(scene.spectra[rows]).argmax(1)], scene.labels[rows]
    return RegionScores(
        overall_accuracy=float(np.mean(predicted == labels)),
        kappa=float(cohen_kappa_score(predicted, labels)),
        class_accuracy={
            int(i): float(np.mean(predicted[labels == i] == i)) for i in np.unique(labels)
        },
    )


def get_defined_values(entries: Sequence[Entry], key: str) -> list[float]:
    """Returns the values of the measure `key` in the entries that define it."""
    return [cast(float, entry[key]) for entry in entries if entry.get(key) is not None]


def average_measures(
    entries: Sequence[Entry], keys: Iterable[str] = AVERAGED_MEASURES
) -> dict[str, float | None]:
    """Returns the mean of each measure over the entries that define it, or None if none does."""
    values = {key: get_defined_values(entries, key) for key in keys}
    return {key: float(np.mean(values[key])) if values[key] else None for key in values}
