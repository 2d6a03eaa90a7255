import numpy as np
import pytest

from spectral_gan.data.scaling import Scaling
from spectral_gan.wgan.examples import ClassExamples


@pytest.fixture
def class_examples():
    """Class 5 has three spectra, of which two are errors. Class -1 has two, both errors."""
    return {
        5: ClassExamples(
            "soil",
            spectra=np.float32([[10, 0], [12, 4], [14, 8]]),
            error_scores=np.float32([0, 1, 1]),
            is_correct=np.array([True, False, False]),
        ),
        -1: ClassExamples(
            "water",
            spectra=np.float32([[1, 2], [3, 6]]),
            error_scores=np.float32([1, 1]),
            is_correct=np.array([False, False]),
        ),
    }


@pytest.fixture
def scaling():
    return Scaling(mean=np.float32([1, 2]), deviation=np.float32([1, 2]))
