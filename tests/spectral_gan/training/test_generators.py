import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan import SpectrumGenerator
from spectral_gan.networks import DenseGenerator
from spectral_gan.training.generators import GeneratorArrays

ARTEFACT_DIRECTORY = Path(__file__).parents[2] / "artefacts"


@pytest.fixture(scope="module")
def recoloured_generator():
    """Saved by version 0.1.0, for the spectra of class 1 that exceed 1100 in band 0."""
    return SpectrumGenerator.load(ARTEFACT_DIRECTORY / "generator-v1.safetensors")


@pytest.fixture(scope="module")
def constant_generator():
    """Its network outputs 0, so each sample is its class's centre, clipped to [0, 10]."""
    latents, labels = np.zeros((1, 16), np.float32), np.zeros(1, int)
    shapes = jax.eval_shape(DenseGenerator(2, 2).init, jax.random.key(0), latents, labels)
    arrays = GeneratorArrays(
        params=jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes),
        centres=np.float32([[1, 2], [-3, 40]]),
        scales=np.ones((2, 2), np.float32),
        low=np.float32([0, 0]),
        high=np.float32([10, 10]),
    )
    return SpectrumGenerator("dense", {-1: "water", 4: "trees"}, arrays, None, {})


def test_load_format_1_dense_artefact_samples_as_trained(recoloured_generator):
    samples = recoloured_generator.sample(1000)
    assert recoloured_generator.class_names == {1: "grass"}
    assert np.mean(samples[:, 0] > 1100) > 0.9
    np.testing.assert_allclose(samples.mean(0)[1:], [500, 500, 500, 500, 42], rtol=0.02)


def test_load_format_1_convolutional_artefact_gives_samples_of_release_0_1_0():
    path = ARTEFACT_DIRECTORY / "convolutional-generator-v1.safetensors"
    generator = SpectrumGenerator.load(path)
    expected = [[1031.192, 492.246, 494.579], [1100.988, 495.857, 494.084]]
    np.testing.assert_allclose(generator.sample(2), expected, rtol=1e-5)
    assert generator.wavelengths.tolist() == [450, 550, 650]


def test_save_then_load_preserves_samples_and_victim_classes(recoloured_generator, tmp_path):
    saved = dataclasses.replace(
        recoloured_generator, victim_classes={4: "b", 1: "a"}, victim_labels=("x", "y")
    )
    saved.save(tmp_path / "generator.safetensors")
    loaded = SpectrumGenerator.load(tmp_path / "generator.safetensors")
    np.testing.assert_array_equal(loaded.sample(7), saved.sample(7))
    assert list(loaded.victim_classes.items()) == [(4, "b"), (1, "a")]
    assert loaded.victim_labels == ("x", "y")


def test_sample_larger_count_extends_same_sequence(recoloured_generator):
    samples = recoloured_generator.sample(1030)
    np.testing.assert_array_equal(samples[:7], recoloured_generator.sample(7))
    assert len(np.unique(samples, axis=0)) == 1030


def test_sample_other_seed_shares_no_spectrum(recoloured_generator):
    samples = [recoloured_generator.sample(1030, seed=seed) for seed in (0, 1)]
    assert len(np.unique(np.concatenate(samples), axis=0)) == 2060


@pytest.mark.parametrize(("target", "expected"), [(-1, [1, 2]), (4, [0, 10]), ("trees", [0, 10])])
def test_sample_class_id_or_name_gives_its_clipped_centre(constant_generator, target, expected):
    assert constant_generator.sample(1, target).tolist() == [expected]


@pytest.mark.parametrize(("target", "message"), [(None, "`target_class`"), (2, "no class 2")])
def test_sample_missing_or_unknown_class_raises(constant_generator, target, message):
    with pytest.raises(InputError, match=message):
        constant_generator.sample(1, target)
