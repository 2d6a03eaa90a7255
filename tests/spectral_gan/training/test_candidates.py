import numpy as np
import pytest

from spectral_gan.training.candidates import add_noise, generate_candidates, interpolate_spectra


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_interpolate_spectra_two_clusters_stays_inside_each(rng):
    spectra = np.float32([*range(6), *range(100, 106)])[:, None]
    offsets = interpolate_spectra(rng, spectra, 500) % 100
    assert offsets.max() <= 5
    assert np.mean(offsets % 1 != 0) > 0.99


def test_interpolate_spectra_single_spectrum_repeats_it(rng):
    assert interpolate_spectra(rng, np.float32([[1, 2]]), 3).tolist() == [[1, 2]] * 3


def test_add_noise_has_requested_rms_norm(rng):
    noise = add_noise(rng, np.ones((1, 16), np.float32), 2000, noise_norm=3) - 1
    assert np.sqrt(np.mean(np.sum(noise**2, axis=1))) == pytest.approx(3, rel=0.02)


def test_generate_candidates_adds_jitter_times_neighbour_difference(rng):
    errors, spectra = np.float32([[7, 7]]), np.float32([[0, 0], [0, 4]])
    candidates = generate_candidates(rng, errors, spectra, 50, jitter=0.25)
    assert np.unique(candidates, axis=0).tolist() == [[7, 6], [7, 8]]
