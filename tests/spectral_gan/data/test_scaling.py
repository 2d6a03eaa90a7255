import numpy as np

from spectral_gan.data.scaling import Scaling


def test_scaling_constant_band_is_only_centred():
    scaling = Scaling.from_spectra(np.array([[1.0, 7], [5, 7]]))
    assert scaling(np.array([[7.0, 10]])).tolist() == [[2, 3]]
