import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import spectral_gan as sg
from spectral_gan.evaluation.measures import average_measures


def test_measure_samples_matches_definitions(study):
    spectra, labels, split = study.scene.spectra, study.scene.labels, study.split
    samples = np.tile(spectra[:1], (40, 1))
    samples[:, 0] = np.repeat([900, 1300, 3000, 3001], 10)
    actual = study.measure(samples, 1)
    deviation = np.maximum(spectra[split.training].std(0), 1e-3)
    training = spectra[(labels == 1) & split.training] / deviation
    held_out = spectra[(labels == 1) & split.held_out] / deviation
    errors = spectra[(labels == 1) & (spectra[:, 0] > 1100)] / deviation
    distances = [np.median(cdist(x, training).min(1)) for x in (samples / deviation, held_out)]
    assert actual["fooling_rate"] == 0.75
    assert actual["valid_fooling_rate"] == 0  # every fooling sample lies in another class
    assert actual["novelty"] == pytest.approx(distances[0] / distances[1], rel=1e-3)
    expected_diversity = pdist(samples / deviation).mean() / pdist(errors).mean()
    assert actual["diversity"] == pytest.approx(expected_diversity, rel=1e-3)
    assert [(c["class"], c["share"]) for c in actual["confused_with"]] == [(7, 0.5), (4, 0.25)]


def test_measure_samples_of_misclassified_real_spectra_are_valid_and_novel(scene):
    study = sg.Study(scene, lambda spectra: np.ones(len(spectra)), validate=False)
    actual = study.measure(study.get_spectra(7, study.split.held_out), 7)
    assert (actual["valid_fooling_rate"], actual["novelty"], actual["coverage"]) == (1, 1, 1)


def test_measure_samples_does_not_count_abstentions_as_fooling(scene):
    def predict(spectra):
        return [
            None if x > 3300 else [1, 4, 7][np.digitize(x, [1100, 2100])] for x in spectra[:, 0]
        ]

    samples = np.tile(scene.spectra[:1], (4, 1))
    samples[:, 0] = 3000, 4000, 4000, 1200
    actual = sg.Study(scene, predict).measure(samples, 7)
    assert actual["fooling_rate"] == 0.25
    assert [confusion["class"] for confusion in actual["confused_with"]] == [4]


def test_describe_class_without_errors_reports_too_few(study):
    description = study.describe(7)
    assert (description["enough_errors"], description["training_errors"]) == (False, 0)
    assert description["effective_sample_size"] == pytest.approx(240, rel=1e-3)


def test_average_measures_skips_undefined_values():
    entries = [{"novelty": 1.0, "coverage": None}, {"novelty": None}, {"novelty": 2.0}]
    assert average_measures(entries, ["novelty", "coverage"]) == {"novelty": 1.5, "coverage": None}
