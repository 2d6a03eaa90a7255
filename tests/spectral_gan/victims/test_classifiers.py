import jax
import numpy as np
import pytest

from spectral_gan.victims import SpectralCNN
from spectral_gan.victims.classifiers import PooledConv1D


@pytest.mark.parametrize(
    ("band_count", "kernel_size", "pool_size"), [(1, 1, 1), (48, 6, 2), (200, 23, 5)]
)
def test_pooled_conv_matches_convolution_and_max_pooling(band_count, kernel_size, pool_size):
    rng = np.random.default_rng(0)
    spectra, kernel, bias = (
        np.float32(rng.normal(size=shape)) for shape in [(3, band_count), (kernel_size, 2), 2]
    )
    outputs = np.lib.stride_tricks.sliding_window_view(spectra, kernel_size, 1) @ kernel + bias
    expected = np.maximum.reduceat(outputs, np.arange(0, outputs.shape[1], pool_size), axis=1)
    actual = jax.jit(PooledConv1D(2).apply)({"params": {"kernel": kernel, "bias": bias}}, spectra)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("band_count", [1, 51])
def test_spectral_cnn_any_band_count_depends_on_every_band(band_count):
    def sum_logits(spectra):
        logits, _ = SpectralCNN(3).init_with_output(jax.random.key(0), spectra)
        return logits.sum()

    spectra = np.float32(np.random.default_rng(0).normal(size=(4, band_count)))
    assert np.asarray(jax.jit(jax.grad(sum_logits))(spectra)).any(axis=0).all()
