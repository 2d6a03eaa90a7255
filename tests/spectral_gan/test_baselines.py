import pytest

from offlabel_core.errors import InputError
from spectral_gan import baselines


def test_interpolate_errors_returns_misclassified_near_copies(study):
    spectra = baselines.interpolate_errors(study, 1, 300)
    assert spectra[:, 0].min() > 1100
    assert 0 < study.measure(spectra, 1)["novelty"] < 0.7


def test_perturb_errors_reaches_requested_novelty(study):
    spectra = baselines.perturb_errors(study, 1, 300, novelty=0.9)
    assert study.measure(spectra, 1)["novelty"] == pytest.approx(0.9, abs=0.05)


def test_interpolate_errors_without_errors_raises(study):
    with pytest.raises(InputError, match="no error on class 7"):
        baselines.interpolate_errors(study, 7, 300)
