import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from spectral_gan.evaluation.svm import RbfClassifier, subsample_classes


@pytest.mark.parametrize("class_ids", [(3, 7), (1, 2, 5), (0, 2, 3, 4, 8, 9)])
def test_predict_with_overlapping_classes_matches_libsvm(class_ids):
    rng = np.random.default_rng(0)
    labels = rng.choice(class_ids, 900)
    spectra = np.float32(rng.normal(labels[:, None] / 4, size=(900, 5)) * [1, 2, 30, 4, 0])
    classifier = RbfClassifier(spectra[:300], labels[:300], penalty=100)
    reference = make_pipeline(StandardScaler(), SVC(C=100)).fit(spectra[:300], labels[:300])
    expected = reference.predict(spectra[300:])
    assert set(expected) == set(class_ids)
    np.testing.assert_array_equal(classifier.predict(spectra[300:]), expected)


def test_predict_with_one_training_class_returns_that_class():
    classifier = RbfClassifier(np.eye(3), np.array([5, 5, 5]), penalty=100)
    assert classifier.predict(np.zeros((2, 3))).tolist() == [5, 5]


def test_subsample_classes_of_large_scene_keeps_shares_and_small_classes():
    labels = np.repeat([1, 2, 3], [30_000, 9_700, 300])
    rows = subsample_classes(labels, seed=0)
    assert np.bincount(labels[np.unique(rows)]).tolist() == [0, 7500, 2425, 200]
