import functools

import jax
import numpy as np
import pytest

from spectral_gan.networks import ConvolutionalCritic, ConvolutionalGenerator

KEY = jax.random.key(0)
LABELS = np.zeros(1, int)


@pytest.mark.parametrize(
    ("network", "input_size", "expected"),
    [
        (ConvolutionalGenerator(48), 128, [(12, 1, 32), (24, 1, 16), (48, 1, 1), (1, 384)]),
        (ConvolutionalCritic(), 48, [(24, 1, 16), (12, 1, 32), (6, 1, 64), (1, 1)]),
    ],
    ids=["generator", "critic"],
)
def test_convolutional_network_at_48_bands_has_shapes_of_figure_10(network, input_size, expected):
    inputs = np.zeros((1, input_size), np.float32)
    variables = jax.eval_shape(network.init, KEY, inputs, LABELS)
    apply = functools.partial(network.apply, capture_intermediates=True)
    _, captured = jax.eval_shape(apply, variables, inputs, LABELS)
    layers = captured["intermediates"]
    assert [layers[name]["__call__"][0].shape for name in sorted(variables["params"])] == expected


@pytest.mark.parametrize("band_count", [1, 51])
def test_convolutional_generator_any_band_count_is_cropped_to_it(band_count):
    init = ConvolutionalGenerator(band_count).init_with_output
    spectra, _ = jax.eval_shape(init, KEY, np.zeros((1, 128), np.float32), LABELS)
    assert spectra.shape == (1, band_count)


@pytest.mark.parametrize("band_count", [1, 51])
def test_convolutional_critic_any_band_count_depends_on_every_band(band_count):
    def compute_score(spectra):
        scores, _ = ConvolutionalCritic().init_with_output(KEY, spectra, LABELS)
        return scores.sum()

    gradient = jax.jit(jax.grad(compute_score))(np.ones((1, band_count), np.float32))
    assert np.all(np.asarray(gradient) != 0)
