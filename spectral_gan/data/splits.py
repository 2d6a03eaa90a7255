"""Splits a scene's pixels among the generator, the reference victim and evaluation."""

from typing import NamedTuple

import numpy as np

from spectral_gan.data.scenes import Scene


class Split(NamedTuple):
    """Boolean masks [n] over a scene's pixels."""

    held_out: np.ndarray  # a random fifth of each class, which nothing trains on
    training: np.ndarray  # for the generator and the reference classifier
    victim: np.ndarray  # the training pixels inside the reference victim's region
    test: np.ndarray  # the region on which the reference victim is scored


def split_scene(scene: Scene, seed: int = 0, unseen_test: bool = False) -> Split:
    """Splits each class of `scene` at random for the generator, and by region for the victim.

    The reference victim's region is the first half of each class, along the class's longer extent.
    The other half is its test region. Spectra without positions are halved at random.

    Args:
      seed: selects the held-out pixels.
      unseen_test: make the test region the last quarter, and exclude it from `training`.
    """
    rng = np.random.default_rng(seed)
    held_out = np.zeros(len(scene.labels), bool)
    quantile = np.zeros(len(scene.labels))  # of each pixel's position within its class
    for class_id in scene.classes:
        rows = rng.permutation(np.flatnonzero(scene.labels == class_id))
        if scene.positions is None:
            order = rng.permutation(rows)
        else:
            positions = scene.positions[rows]
            long_axis = np.ptp(positions, axis=0).argmax()
            order = rows[np.lexsort((positions[:, 1 - long_axis], positions[:, long_axis]))]
        quantile[order] = np.arange(len(rows)) / len(rows)
        held_out[rows[: len(rows) // 5]] = True
    test = quantile >= (0.75 if unseen_test else 0.5)
    training = ~held_out & ~(test & unseen_test)
    return Split(held_out, training, training & (quantile < 0.5), test)
