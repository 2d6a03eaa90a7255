"""Generators and critics. With `class_count=1` they are unconditional."""

import math
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from spectral_gan.networks.layers import Linear, StridedConv1D, UpsampleConv1D, leaky_relu

# Flax derives a parameter's key in an artefact, and its initial value, from the layer's name.
# These names are therefore part of artefact format 1.
UPSAMPLING_LAYER_NAME = "Double_{index}"
STRIDED_LAYER_NAME = "Halve_{index}"

_RESAMPLING_FACTOR = 8  # of three convolutions that each change the length by a factor of 2
_DENSE_WIDTH = 128
_DENSE_DEPTH = 2


class Generator(nn.Module):
    """Maps latents [batch, latent_size] and labels [batch] to spectra [batch, band_count]."""

    latent_size: ClassVar[int]
    band_count: int
    class_count: int = 1
    precision: str = "float32"


class Critic(nn.Module):
    """Maps spectra [batch, bands] and labels [batch] to outputs [batch, output_count].

    Output 0 is the score. In an AC-GAN the others are the logits of the auxiliary head.
    """

    class_count: int = 1
    output_count: int = 1
    precision: str = "float32"

    def apply_head(self, hidden: jax.Array, labels: jax.Array) -> jax.Array:
        """Applies the output layer, which has separate weights for each class."""
        outputs = Linear(self.class_count * self.output_count, self.precision)(hidden, labels)
        if self.class_count == 1:
            return outputs
        class_outputs = outputs.reshape(len(outputs), self.class_count, self.output_count)
        return jnp.sum(class_outputs * jax.nn.one_hot(labels, self.class_count)[..., None], axis=1)


class ConvolutionalGenerator(Generator):
    """The paper's generator (Figure 10).

    At 48 bands, the activations are 384 -> (6, 64) -> (12, 32) -> (24, 16) -> (48, 1).
    """

    latent_size: ClassVar[int] = 128

    @nn.compact
    def __call__(self, latents: jax.Array, labels: jax.Array) -> jax.Array:
        length = math.ceil(self.band_count / _RESAMPLING_FACTOR)
        hidden = Linear(length * 64, self.precision, self.class_count)(latents, labels)
        hidden = hidden.reshape(-1, length, 64).swapaxes(0, 1)
        for index, (features, kernel_size) in enumerate([(32, 3), (16, 3), (1, 5)]):
            name = UPSAMPLING_LAYER_NAME.format(index=index)
            layer = UpsampleConv1D(features, kernel_size, self.precision, name=name)
            hidden = layer(leaky_relu(hidden))
        return hidden[: self.band_count, :, 0].T


class ConvolutionalCritic(Critic):
    """The paper's critic (Figure 10).

    At 48 bands, the activations are (24, 16) -> (12, 32) -> (6, 64) -> 384 -> 1.
    """

    @nn.compact
    def __call__(self, spectra: jax.Array, labels: jax.Array) -> jax.Array:
        padding = -spectra.shape[1] % _RESAMPLING_FACTOR
        hidden = jnp.pad(spectra.T, ((0, padding), (0, 0)))[..., None]
        for index, (features, kernel_size) in enumerate([(16, 5), (32, 3), (64, 3)]):
            name = STRIDED_LAYER_NAME.format(index=index)
            layer = StridedConv1D(features, kernel_size, self.precision, name=name)
            hidden = leaky_relu(layer(hidden))
        return self.apply_head(hidden, labels)


class DenseGenerator(Generator):
    """The generator of the boundary method: an MLP with class-dependent biases."""

    latent_size: ClassVar[int] = 16

    @nn.compact
    def __call__(self, latents: jax.Array, labels: jax.Array) -> jax.Array:
        hidden = latents
        for _ in range(_DENSE_DEPTH):
            layer = Linear(_DENSE_WIDTH, self.precision, self.class_count)
            hidden = leaky_relu(layer(hidden, labels))
        return Linear(self.band_count, self.precision, self.class_count)(hidden, labels)


class DenseCritic(Critic):
    """The critic of the boundary method: an MLP with class-dependent biases."""

    @nn.compact
    def __call__(self, spectra: jax.Array, labels: jax.Array) -> jax.Array:
        hidden = spectra
        for _ in range(_DENSE_DEPTH):
            layer = Linear(_DENSE_WIDTH, self.precision, self.class_count)
            hidden = leaky_relu(layer(hidden, labels))
        return self.apply_head(hidden, labels)


NETWORKS: dict[str, tuple[type[Generator], type[Critic]]] = {
    "convolutional": (ConvolutionalGenerator, ConvolutionalCritic),
    "dense": (DenseGenerator, DenseCritic),
}
