"""The layers of the generators and critics.

Convolutions take [length, batch, channels], so that a shift along the spectrum moves contiguous
memory. `vmap` would not choose that layout, which is why these layers are written for a batch.
"""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.training import backend
from offlabel_core.training.precision import matmul

Params = Mapping[str, Any]  # nested dictionaries of arrays, as Flax returns them

NEGATIVE_SLOPE = 0.2


def leaky_relu(values: jax.Array) -> jax.Array:
    """Applies the activation function of every generator and critic."""
    return nn.leaky_relu(values, NEGATIVE_SLOPE)


class Linear(nn.Module):
    """A dense layer with one bias for each class.

    It maps [batch, inputs] or [length, batch, channels] to [batch, features].
    """

    features: int
    precision: str = "float32"
    class_count: int = 1

    @nn.compact
    def __call__(self, inputs: jax.Array, labels: jax.Array) -> jax.Array:
        kernel_shape = inputs.size // inputs.shape[-2], self.features
        kernel = self.param("kernel", nn.initializers.lecun_normal(), kernel_shape)
        biases = self.param("bias", nn.initializers.zeros, (self.class_count, self.features))
        if inputs.ndim == 2:
            outputs = matmul(inputs, kernel, self.precision)
        else:
            position_kernels = kernel.reshape(len(inputs), -1, self.features)
            outputs = matmul(inputs, position_kernels, self.precision).sum(0)
        return outputs + _select_rows(biases, labels)


def _select_rows(table: jax.Array, labels: jax.Array) -> jax.Array:
    """Returns `table[labels]` as a matrix product, whose gradient needs no scatter."""
    if len(table) == 1:
        return table[0]
    return jnp.dot(jax.nn.one_hot(labels, len(table)), table, precision="highest")


class _Conv1D(nn.Module):
    """The hyperparameters and parameters that both convolutions share."""

    features: int
    kernel_size: int
    precision: str = "float32"

    def create_params(self, channel_count: int) -> tuple[jax.Array, jax.Array]:
        """Returns the kernel [kernel_size, channel_count, features] and the bias [features]."""
        kernel_shape = self.kernel_size, channel_count, self.features
        kernel = self.param("kernel", nn.initializers.lecun_normal(), kernel_shape)
        return kernel, self.param("bias", nn.initializers.zeros, (self.features,))


class StridedConv1D(_Conv1D):
    """A convolution with stride 2 and `SAME` padding: length 2n -> n."""

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel, bias = self.create_params(inputs.shape[2])
        total_padding = self.kernel_size - 2
        padding = total_padding // 2, total_padding - total_padding // 2
        return backend.convolve(inputs, kernel, padding, self.precision, stride=2, axis=0) + bias


class UpsampleConv1D(_Conv1D):
    """Nearest-neighbour upsampling followed by a `SAME` convolution: length n -> 2n.

    Taps that read copies of the same input are summed first, so the upsampled array is never
    materialised and a kernel of size 3 costs 2 taps. `kernel_size` must be odd.
    """

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        length, batch_size, channel_count = inputs.shape
        kernel, bias = self.create_params(channel_count)
        radius = self.kernel_size // 2
        # With outputs numbered from -(radius % 2), each pair reads the same radius + 1 inputs.
        # tap_inputs[phase, tap] is the input that a tap reads for either output of the pair.
        tap_inputs = (np.arange(2)[:, None] + np.arange(self.kernel_size)) // 2

        def sum_taps(phase: int, input_index: int) -> jax.typing.ArrayLike:
            return sum(kernel[tap] for tap in np.flatnonzero(tap_inputs[phase] == input_index))

        pair_kernel = jnp.block(
            [[sum_taps(0, index), sum_taps(1, index)] for index in range(radius + 1)]
        ).reshape(radius + 1, channel_count, 2 * self.features)
        padding = (radius + 1) // 2
        pairs = backend.convolve(inputs, pair_kernel, (padding, padding), self.precision, axis=0)
        pairs = pairs.reshape(-1, batch_size, 2, self.features)
        outputs = pairs.swapaxes(1, 2).reshape(-1, batch_size, self.features)
        first_output = radius % 2
        return outputs[first_output : first_output + 2 * length] + bias
