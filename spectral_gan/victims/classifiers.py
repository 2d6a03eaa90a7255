"""The networks of the reference victims. Each maps spectra [batch, bands] to logits."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

_BANDS_PER_TAP = 9  # the kernel spans a ninth of the spectrum
_MAX_POOL_COUNT = 40


class PooledConv1D(nn.Module):
    """A `VALID` convolution and max pooling: [batch, bands] -> [batch, pools, features]."""

    features: int

    @nn.compact
    def __call__(self, spectra: jax.Array) -> jax.Array:
        batch_size, band_count = spectra.shape
        kernel_size = math.ceil(band_count / _BANDS_PER_TAP)
        position_count = band_count - kernel_size + 1
        pool_size = math.ceil(position_count / _MAX_POOL_COUNT)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (kernel_size, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        # The windows of one pool overlap, so a single patch that covers them all is multiplied by
        # shifted copies of the kernel.
        shifted_kernels = jnp.hstack(
            [
                jnp.pad(kernel, ((shift, pool_size - 1 - shift), (0, 0)))
                for shift in range(pool_size)
            ]
        )
        patch_size = len(shifted_kernels)
        pool_starts = np.arange(0, position_count, pool_size)[:, None]
        patch_bands = np.minimum(pool_starts + np.arange(patch_size), band_count - 1)
        patches = spectra.T[patch_bands].transpose(2, 0, 1).reshape(-1, patch_size)
        outputs = (patches @ shifted_kernels).reshape(batch_size, -1, pool_size, self.features)
        is_valid = (pool_starts + np.arange(pool_size) < position_count)[..., None]
        return jnp.where(is_valid, outputs, -jnp.inf).max(2) + bias


class SpectralCNN(nn.Module):
    """The CNN of Hu et al. (2015): 20 filters, max pooling and 100 hidden units, with tanh."""

    class_count: int

    @nn.compact
    def __call__(self, spectra: jax.Array) -> jax.Array:
        features = jnp.tanh(PooledConv1D(20, name="filters")(spectra))
        hidden = jnp.tanh(nn.Dense(100, name="hidden")(features.reshape(len(spectra), -1)))
        return nn.Dense(self.class_count, name="output")(hidden)


class SpectralMLP(nn.Module):
    """An MLP with two hidden layers of 128 ReLU units."""

    class_count: int

    @nn.compact
    def __call__(self, spectra: jax.Array) -> jax.Array:
        hidden = nn.relu(nn.Dense(128, name="first")(spectra))
        hidden = nn.relu(nn.Dense(128, name="second")(hidden))
        return nn.Dense(self.class_count, name="output")(hidden)
