"""The reference classifier: an RBF SVM, independent of the victim, that validates samples."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import gen_batches

_BLOCK_ROWS = 256
_REFERENCE_PENALTY = 100
_TARGET_ROW_COUNT = 10_000
_MIN_CLASS_ROW_COUNT = 200


class RbfClassifier:
    """`StandardScaler` and `SVC(C=penalty)`, fitted to `spectra` [n, bands] and `labels` [n].

    libsvm predicts with one dot product for each spectrum and support vector. `predict` evaluates
    the same float64 decision functions with matrix products, which is several times faster.
    """

    def __init__(self, spectra: np.ndarray, labels: np.ndarray, penalty: float) -> None:
        self._scaler = StandardScaler().fit(spectra)
        inputs = self._standardize_bands(spectra)
        # The value of SVC's default, gamma="scale", which it does not expose after fitting.
        variance = inputs.var()
        self._gamma = 1 / (inputs.shape[1] * variance) if variance else 1.0
        self._svc, self._classes = SVC(C=penalty, gamma=self._gamma), np.unique(labels)
        if len(self._classes) > 1:
            self._svc.fit(inputs, labels)

    def predict(self, spectra: np.ndarray) -> np.ndarray:
        """Returns the labels [n] of `spectra` [n, bands], by one-against-one voting."""
        if len(self._classes) == 1:
            return np.repeat(self._classes, len(spectra))
        inputs = self._standardize_bands(spectra)
        blocks = gen_batches(len(inputs), _BLOCK_ROWS)
        return np.concatenate([self._predict_block(inputs[rows]) for rows in blocks])

    def _predict_block(self, inputs: np.ndarray) -> np.ndarray:
        svc, class_count = self._svc, len(self._classes)
        kernel = rbf_kernel(svc.support_vectors_, inputs, gamma=self._gamma)
        boundaries = np.cumsum(svc.n_support_)[:-1]
        # sums[i, k] is the weighted sum over class i's support vectors in its decision function
        # against the k-th of the other classes.
        sums = np.stack(
            [
                coefficients @ class_kernel
                for coefficients, class_kernel in zip(
                    np.split(svc.dual_coef_, boundaries, axis=1),
                    np.split(kernel, boundaries),
                    strict=True,
                )
            ]
        )
        first, second = np.triu_indices(class_count, 1)
        decisions = sums[first, second - 1] + sums[second, first] + svc.intercept_[:, None]
        if class_count == 2:  # scikit-learn negates libsvm's coefficients for two classes
            decisions = -decisions
        winners = np.where(decisions > 0, first[:, None], second[:, None])
        votes = [np.bincount(column, minlength=class_count) for column in winners.T]
        return self._classes[np.argmax(votes, axis=1)]

    def _standardize_bands(self, spectra: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._scaler.transform(spectra), np.float64)


def fit_reference_classifier(
    spectra: np.ndarray, labels: np.ndarray, seed: int = 0
) -> RbfClassifier:
    """Fits the SVM (C = 100) to a stratified subsample of `spectra` [n, bands]."""
    rows = subsample_classes(labels, seed)
    return RbfClassifier(spectra[rows], labels[rows], _REFERENCE_PENALTY)


def subsample_classes(labels: np.ndarray, seed: int) -> np.ndarray:
    """Returns about 10,000 indices into `labels`, grouped by class and shuffled within each.

    A class keeps its share of the rows, but at least 200 if it has that many.
    """
    rng = np.random.default_rng(seed)
    share = min(1, _TARGET_ROW_COUNT / len(labels))
    class_rows = []
    for class_id in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == class_id))
        class_rows.append(rows[: max(round(share * len(rows)), _MIN_CLASS_ROW_COUNT)])
    return np.concatenate(class_rows)
