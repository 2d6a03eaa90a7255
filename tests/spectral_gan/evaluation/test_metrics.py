import numpy as np
import pytest

from spectral_gan.evaluation import metrics


def test_compute_novelty_ignores_held_out_copies_of_training_spectra():
    training, held_out = np.float32([[0], [10]]), np.float32([[0], [10], [10], [12]])
    assert metrics.compute_novelty(np.float32([[3]]), training, held_out) == 1.5
    assert metrics.compute_novelty(np.float32([[3]]), training, training) is None


def test_compute_realism_auc_is_high_only_for_another_distribution():
    rng = np.random.default_rng(0)
    real, samples = rng.normal(size=(2, 500, 20)).cumsum(-1)
    assert metrics.compute_realism_auc(samples, real) == pytest.approx(0.5, abs=0.1)
    assert metrics.compute_realism_auc(samples + rng.normal(size=samples.shape), real) > 0.9
    assert metrics.compute_realism_auc(samples, real[:2]) is None


def test_compute_spectral_angle_of_parallel_and_orthogonal_sample_is_45_degrees():
    assert metrics.compute_spectral_angle(np.eye(2), np.array([5.0, 0])) == pytest.approx(45)


def test_compute_coverage_counts_errors_with_sample_within_fifth_neighbour():
    training, errors = np.arange(10.0)[:, None], np.array([[-1.0], [10.0]])  # both radii are 5
    assert metrics.compute_coverage(np.array([[-6.0], [15.5]]), errors, training) == 0.5
