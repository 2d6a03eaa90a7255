import jax
import numpy as np
import pytest

from spectral_gan.networks.layers import Linear, StridedConv1D, UpsampleConv1D


def sample_arrays(*shapes):
    rng = np.random.default_rng(0)
    return [np.float32(rng.normal(size=shape)) for shape in shapes]


@pytest.mark.parametrize("kernel_size", [3, 5])
@pytest.mark.parametrize(
    ("layer_type", "upsampling", "stride"), [(StridedConv1D, 1, 2), (UpsampleConv1D, 2, 1)]
)
def test_convolution_matches_lax(layer_type, upsampling, stride, kernel_size):
    inputs, kernel, bias = sample_arrays((6, 2, 3), (kernel_size, 3, 4), 4)
    expected = bias + jax.lax.conv_general_dilated(
        inputs.repeat(upsampling, 0),
        kernel,
        [stride],
        "SAME",
        dimension_numbers=("WNC", "WIO", "WNC"),
    )
    variables = {"params": {"kernel": kernel, "bias": bias}}
    actual = jax.jit(layer_type(4, kernel_size).apply)(variables, inputs)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_linear_sequence_input_matches_flattened_product_with_class_bias():
    inputs, kernel, biases = sample_arrays((5, 2, 3), (15, 4), (3, 4))
    labels = np.array([2, 0])
    expected = inputs.swapaxes(0, 1).reshape(2, 15) @ kernel + biases[labels]
    variables = {"params": {"kernel": kernel, "bias": biases}}
    actual = jax.jit(Linear(4, class_count=3).apply)(variables, inputs, labels)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
