import numpy as np
import pytest

import spectral_gan as sg
from spectral_gan.evaluation import label_noise

TRUE_CLASSES = np.arange(600) % 3
CENTRES = 2 * np.random.default_rng(1).normal(size=(3, 40))
SPECTRA = CENTRES[TRUE_CLASSES] + np.random.default_rng(2).normal(size=(600, 40))


def predict_nearest_centre(spectra):
    return np.linalg.norm(spectra[:, None] - CENTRES, axis=-1).argmin(1)


def run_check(labels, victim):
    study = sg.Study(sg.Scene(SPECTRA, labels), victim)
    return study, label_noise.check_labels(study, study.classes, seed=0)


@pytest.mark.parametrize("noise_rate", [0.08, 0.3])
def test_check_labels_with_perfect_victim_confirms_no_error(noise_rate):
    is_mislabelled = np.random.default_rng(3).random(600) < noise_rate
    labels = (TRUE_CLASSES - is_mislabelled) % 3
    study, check = run_check(labels, predict_nearest_centre)
    rows = np.flatnonzero(is_mislabelled & study.split.training)
    assert np.mean(study.reference_classifier.predict(SPECTRA[rows]) == labels[rows]) > 0.9
    np.testing.assert_array_equal(check.classifier.predict(SPECTRA[rows]), TRUE_CLASSES[rows])
    assert check.confirmed_errors == {0: 0, 1: 0, 2: 0}
    assert len(check.suspect_labels) > 0.6 * is_mislabelled.sum()
    for row, label, predicted in check.suspect_labels:
        assert (is_mislabelled[row], label, predicted) == (True, labels[row], TRUE_CLASSES[row])


def test_check_labels_without_errors_fits_no_classifier(monkeypatch):
    monkeypatch.delattr(label_noise, "fit_reference_classifier")
    _, check = run_check(TRUE_CLASSES, predict_nearest_centre)
    assert check == label_noise.LabelCheck([], {0: 0, 1: 0, 2: 0}, None)


def test_check_labels_separates_real_errors_from_wrong_labels():
    def predict_with_errors(spectra):
        classes = predict_nearest_centre(spectra)
        return np.where((classes == 0) & (spectra[:, 0] > CENTRES[0, 0] + 1), 1, classes)

    labels = TRUE_CLASSES.copy()
    labels[2:30:3] = 0  # ten pixels of class 2
    _, check = run_check(labels, predict_with_errors)
    error_count = np.sum(predict_with_errors(SPECTRA) != TRUE_CLASSES)
    assert error_count > 20
    assert check.confirmed_errors == {0: error_count, 1: 0, 2: 0}
    assert [suspect.row for suspect in check.suspect_labels] == list(range(2, 30, 3))
