"""Synthetic spectra made without a network: the candidates, and the two training-free baselines.

Inputs must be standardised, because neighbours are found by Euclidean distance.
"""

import numpy as np

NEIGHBOUR_COUNT = 5


def interpolate_spectra(rng: np.random.Generator, spectra: np.ndarray, count: int) -> np.ndarray:
    """Returns [count, bands]: random `spectra`, each moved up to halfway to a near neighbour."""
    anchors, neighbours = _sample_neighbour_pairs(rng, spectra, count)
    return anchors + rng.random((count, 1), np.float32) / 2 * (neighbours - anchors)


def add_noise(
    rng: np.random.Generator, spectra: np.ndarray, count: int, noise_norm: float
) -> np.ndarray:
    """Returns [count, bands]: random `spectra` plus white noise of RMS length `noise_norm`."""
    band_count = spectra.shape[1]
    noise = rng.standard_normal((count, band_count), np.float32)
    return rng.choice(spectra, count) + noise * np.float32(noise_norm / np.sqrt(band_count))


def generate_candidates(
    rng: np.random.Generator, errors: np.ndarray, spectra: np.ndarray, count: int, jitter: float
) -> np.ndarray:
    """Generates spectra near the victim's errors, to be labelled by the victim.

    Args:
      errors: [m, bands] misclassified spectra, between which the candidates are interpolated.
      spectra: [n, bands] real spectra of the class. The difference between two neighbours among
        them has the class's own local variation and sensor noise.
      jitter: the multiple of such a difference that is added to each candidate.

    Returns:
      The candidates [count, bands].
    """
    anchors, neighbours = _sample_neighbour_pairs(rng, spectra, count)
    return interpolate_spectra(rng, errors, count) + jitter * (neighbours - anchors)


def _sample_neighbour_pairs(
    rng: np.random.Generator, spectra: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `count` random rows of `spectra`, and one of the nearest neighbours of each."""
    from sklearn.neighbors import NearestNeighbors

    rows = rng.integers(len(spectra), size=count)
    if len(spectra) == 1:
        return spectra[rows], spectra[rows]
    distinct_rows, inverse = np.unique(rows, return_inverse=True)
    index = NearestNeighbors(n_neighbors=min(NEIGHBOUR_COUNT + 1, len(spectra)), algorithm="brute")
    nearest = index.fit(spectra).kneighbors(spectra[distinct_rows], return_distance=False)
    ranks = rng.integers(1, nearest.shape[1], count)  # rank 0 is the row itself
    return spectra[rows], spectra[nearest[inverse, ranks]]
