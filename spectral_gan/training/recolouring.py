"""A closed-form affine map that gives a generator the mean and covariance of its examples.

A Lipschitz critic is insensitive to directions of low variance, so a trained generator has too much
variance in some of them and none in others. Band-to-band differences reveal that.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

NOISE_SCALE = 0.003  # in network units; added to the outputs so that their covariance has full rank


class Recolouring(NamedTuple):
    """The affine map of one class. The field names are keys in a generator's artefact."""

    matrix: chex.Array  # [bands, bands]
    shift: chex.Array  # [bands]

    def __call__(self, outputs: jax.Array, noise: jax.Array) -> jax.Array:
        """Maps a generator's `outputs` [n, bands], given standard normal `noise` [n, bands]."""
        return jnp.dot(outputs + NOISE_SCALE * noise, self.matrix, precision="highest") + self.shift


def fit_recolouring(
    outputs: np.ndarray, examples: np.ndarray, weights: np.ndarray, strength: float
) -> Recolouring:
    """Fits the optimal transport map between the Gaussians of `outputs` and of `examples`.

    Of all affine maps that match the mean and covariance, it has the least squared displacement.

    Args:
      outputs: [n, bands] samples of the generator.
      examples: [m, bands] training spectra.
      weights: [m] the sampling weights of `examples`.
      strength: interpolates linearly from the identity, at 0, to the full map, at 1.
    """
    identity = np.eye(outputs.shape[1])
    source_covariance = np.cov(outputs.T, bias=True) + NOISE_SCALE**2 * identity
    target_covariance = np.atleast_2d(np.cov(examples.T, bias=True, aweights=weights))
    root = _compute_matrix_root(source_covariance)
    inverse_root = np.linalg.inv(root)
    matrix = inverse_root @ _compute_matrix_root(root @ target_covariance @ root) @ inverse_root
    shift = np.average(examples, 0, weights) - outputs.mean(0, np.float64) @ matrix
    matrix = identity + strength * (matrix - identity)
    return Recolouring(matrix.astype(np.float32), (strength * shift).astype(np.float32))


def _compute_matrix_root(covariance: np.ndarray) -> np.ndarray:
    """Returns the symmetric square root of a positive semi-definite matrix."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T
