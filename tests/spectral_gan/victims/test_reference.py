from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from spectral_gan.settings import VictimSettings
from spectral_gan.victims.reference import ReferenceVictim, fit_reference_victim

ARTEFACT_DIRECTORY = Path(__file__).parents[2] / "artefacts"


@pytest.mark.parametrize("architecture", ["cnn", "mlp"])
def test_fit_reference_victim_separable_classes_is_accurate_after_reload(architecture, tmp_path):
    columns = np.arange(90) % 3
    spectra = np.float32(5000 + 100 * columns[:, None] + np.random.default_rng(0).random((90, 4)))
    labels = np.take([-1, 3, 8], columns)
    settings = VictimSettings(architecture, steps=60)
    fitted = fit_reference_victim(settings, spectra, labels, {8: "c", -1: "a", 3: "b"})
    fitted.save(tmp_path / "victim.safetensors")
    victim = ReferenceVictim.load(tmp_path / "victim.safetensors")
    probabilities = victim(spectra)
    assert list(victim.class_names.items()) == [(-1, "a"), (3, "b"), (8, "c")]
    np.testing.assert_array_equal(probabilities.argmax(1), columns)
    np.testing.assert_allclose(probabilities, softmax(fitted.compute_logits(spectra), 1), atol=1e-5)


def test_load_format_1_artefact_classifies_as_trained():
    """The victim was trained on classes whose means in band 0 are 1000, 1200 and 3000."""
    victim = ReferenceVictim.load(ARTEFACT_DIRECTORY / "spectral-victim-v1.safetensors")
    spectra = np.float32([[level, 500, 500, 500, 500, 42] for level in (850, 1350, 3000)])
    assert victim(spectra).argmax(1).tolist() == [0, 1, 2]
    assert victim.class_names == {1: "grass", 4: "trees", 7: "class 7"}
