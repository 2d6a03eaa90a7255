import jax
import numpy as np
import pytest

from spectral_gan import GanSettings
from spectral_gan.data.scaling import Scaling
from spectral_gan.training.postprocessing import build_generator
from spectral_gan.wgan import wgan
from spectral_gan.wgan.examples import ClassExamples, pack_examples


@pytest.mark.parametrize(("target", "expected_ids"), [(None, [1, 4]), ("class 4", [4])])
def test_build_generator_untrained_state_is_recoloured_to_errors(target, expected_ids):
    rng, classes = np.random.default_rng(0), {}
    for class_id, count in (1, 40), (4, 60):
        spectra = np.float32(100 * class_id + class_id * rng.normal(size=(count, 2)))
        is_error = spectra[:, 0] > 100 * class_id
        classes[class_id] = ClassExamples(f"class {class_id}", spectra, is_error, ~is_error)
    examples = pack_examples(classes, Scaling(np.zeros(2, np.float32), np.ones(2, np.float32)))
    settings = GanSettings(target, weighting="hard")
    state = jax.jit(wgan(settings.resolve_preset(examples.class_names), examples).init)(
        jax.random.key(0)
    )
    band_range = np.float32([0, 0]), np.float32([1000, 1000])

    generator = build_generator(
        settings, examples, state, band_range=band_range, wavelengths=None, victim_classes={}
    )
    assert list(generator.class_names) == expected_ids
    for class_id in expected_ids:
        errors = classes[class_id].spectra[~classes[class_id].is_correct]
        samples = generator.sample(4000, class_id)
        np.testing.assert_allclose(samples.mean(0), errors.mean(0), atol=0.06 * class_id)
        np.testing.assert_allclose(samples.std(0), errors.std(0), rtol=0.06)
