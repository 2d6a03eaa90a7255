import numpy as np
import pytest
from scipy.special import softmax

from spectral_gan import Scene, Study


@pytest.fixture(scope="session")
def scene():
    """Classes 1, 4 and 7 have means 1000, 1200 and 3000 in band 0. Band 5 is constant."""
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 4, 7], 300)
    spectra = 500 + 10 * rng.normal(size=(900, 6))
    spectra[:, 0] = np.repeat([1000, 1200, 3000], 300) + 100 * rng.normal(size=900)
    spectra[:, 5] = 42
    return Scene(spectra, labels, {1: "grass", 4: "trees"})


@pytest.fixture(scope="session")
def victim():
    """Predicts class 1 below 1100 in band 0, class 4 up to 2100, and class 7 above."""
    return lambda spectra: softmax(-((spectra[:, :1] - [1000, 1200, 3000]) ** 2) / 2e4, axis=1)


@pytest.fixture
def study(scene, victim):
    return Study(scene, victim)
