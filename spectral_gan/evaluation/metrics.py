"""Metrics of generated spectra. Arrays are [n, bands], and distances need standardized bands.

A metric is None if there are too few real spectra to define it.
"""

import numpy as np
from sklearn import metrics
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

_MAX_COMPARED_ROWS = 2000  # where the cost is quadratic
_MAX_REALISM_ROWS = 500
_REALISM_FOLD_COUNT = 3
_COVERAGE_NEIGHBOUR_COUNT = 5


def find_nearest(spectra: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each of `spectra`, the index of the nearest of `others` and its distance."""
    indices = metrics.pairwise_distances_argmin(spectra, others)
    return indices, np.linalg.norm(spectra - others[indices], axis=1)


def compute_median_distance(spectra: np.ndarray, others: np.ndarray) -> float:
    """Returns the median distance from one of `spectra` to the nearest of `others`."""
    return float(np.median(find_nearest(subsample_rows(spectra), others)[1]))


def compute_held_out_distance(held_out: np.ndarray, training: np.ndarray) -> float:
    """Returns the median distance from a held-out spectrum to the nearest training spectrum.

    Exact copies, which occur in resampled images, are excluded.
    """
    distances = find_nearest(subsample_rows(held_out), training)[1]
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def compute_novelty(
    samples: np.ndarray, training: np.ndarray, held_out: np.ndarray
) -> float | None:
    """Returns the samples' median distance to `training`, relative to that of `held_out`."""
    return _compute_ratio(
        compute_median_distance(samples, training), compute_held_out_distance(held_out, training)
    )


def compute_diversity(samples: np.ndarray, errors: np.ndarray) -> float | None:
    """Returns the mean distance between two samples, relative to that between two real errors."""
    if min(len(samples), len(errors)) < 2:
        return None
    return _compute_ratio(_compute_mean_distance(samples), _compute_mean_distance(errors))


def compute_coverage(
    samples: np.ndarray, held_out_errors: np.ndarray, training: np.ndarray
) -> float | None:
    """Returns the share of held-out errors that are covered by a sample.

    An error is covered if a sample is at least as near as its fifth-nearest training spectrum.
    """
    if not len(held_out_errors):
        return None
    errors = subsample_rows(held_out_errors)
    neighbour_count = min(_COVERAGE_NEIGHBOUR_COUNT, len(training))
    search = NearestNeighbors(n_neighbors=neighbour_count, algorithm="brute").fit(training)
    radii = search.kneighbors(errors)[0][:, -1]
    return float(np.mean(find_nearest(errors, samples)[1] <= radii))


def compute_realism_auc(samples: np.ndarray, held_out: np.ndarray) -> float | None:
    """Returns the ROC AUC of an RBF SVM that separates samples from real spectra; 0.5 is best.

    The SVM takes band-to-band differences, and is cross-validated on equal numbers of each kind.
    """
    count = min(len(samples), len(held_out), _MAX_REALISM_ROWS)
    if count < 2 * _REALISM_FOLD_COUNT or samples.shape[1] < 2:
        return None
    differences = np.diff(
        np.concatenate([subsample_rows(samples, count), subsample_rows(held_out, count)])
    )
    classifier, is_sample = make_pipeline(StandardScaler(), SVC()), np.arange(2 * count) < count
    areas = cross_val_score(
        classifier, differences, is_sample, scoring="roc_auc", cv=_REALISM_FOLD_COUNT
    )
    return float(areas.mean())


def compute_spectral_angle(samples: np.ndarray, reference: np.ndarray) -> float:
    """Returns the mean angle in degrees between a sample and the spectrum `reference` [bands]."""
    cosines = metrics.pairwise.cosine_similarity(samples.astype(np.float64), reference[None])
    return float(np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean())


def subsample_rows(spectra: np.ndarray, count: int = _MAX_COMPARED_ROWS) -> np.ndarray:
    """Returns at most `count` rows, in a fixed random order."""
    return spectra[np.random.default_rng(0).permutation(len(spectra))[:count]]


def _compute_mean_distance(spectra: np.ndarray) -> float:
    distances = metrics.pairwise_distances(subsample_rows(spectra).astype(np.float64))
    return float(distances.sum() / (distances.size - len(distances)))


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator > 0 else None
