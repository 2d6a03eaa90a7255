import jax.numpy as jnp
import numpy as np
import pytest

from spectral_gan.latent_search import UNTARGETED, latent_search
from spectral_gan.settings import SearchSettings


def compute_victim_logits(points):
    """Class 1 begins at x0 = 1, and class 2 at x1 = 2."""
    return 4 * jnp.stack([0 * points[:, 0], points[:, 0] - 1, points[:, 1] - 2], axis=1)


def search_from_origin(settings, goal, class_boundary=4):
    def compute_auxiliary_logits(points):
        """Class 0 ends at x0 + x1 = class_boundary."""
        return 4 * jnp.stack([0 * points[:, 0], points.sum(1) - class_boundary], axis=1)

    starts = jnp.zeros((2, 2))
    return latent_search(
        settings, starts, lambda z: z, compute_victim_logits, compute_auxiliary_logits, (0, 0), goal
    )


@pytest.mark.parametrize(("goal", "expected"), [(UNTARGETED, 1), (2, 2)])
def test_latent_search_crosses_victim_boundary_but_not_auxiliary_boundary(goal, expected):
    result = search_from_origin(SearchSettings(distance_weight=0.01, class_weight=1.0), goal)
    assert result.success.all()
    assert np.all(compute_victim_logits(result.spectra).argmax(1) == expected)
    assert np.all(result.spectra.sum(1) < 4)


def test_latent_search_large_distance_weight_stays_near_start_and_fails():
    result = search_from_origin(SearchSettings(distance_weight=1e4), UNTARGETED)
    assert np.abs(result.spectra).max() < 0.2
    assert not result.success.any()


def test_latent_search_crossing_auxiliary_boundary_is_no_success():
    settings = SearchSettings(distance_weight=0.01, class_weight=0.0)
    result = search_from_origin(settings, UNTARGETED, class_boundary=-10)
    assert np.all(compute_victim_logits(result.spectra).argmax(1) == 1)
    assert not result.success.any()
