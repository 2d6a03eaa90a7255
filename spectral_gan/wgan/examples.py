"""The training set of a GAN: spectra of one or more classes, with the victim's error scores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from flax import struct

from spectral_gan.data.scaling import Scaling

_CLASS_RMS = 0.3  # root mean square of a centred class, in network units


class ClassExamples(NamedTuple):
    """The training spectra of one class, and the victim's outputs for them."""

    name: str
    spectra: np.ndarray  # [n, bands] in the scene's units
    error_scores: np.ndarray  # [n] 1 - p_true, or 1 for each error of a label-only victim
    is_correct: np.ndarray  # [n] whether the victim predicts this class


class Examples(struct.PyTreeNode):
    """The examples of k classes as one pytree of arrays.

    The class at index `i` has `counts[i]` spectra, from row `starts[i]` on. Per-example tables are
    zero-padded to the largest count, m. A spectrum in the scene's units is
    `centres[i] + scales[i] * spectrum in network units`.
    """

    class_ids: np.ndarray  # [k] ascending
    spectra: np.ndarray  # [n, bands] in network units
    starts: np.ndarray  # [k]
    counts: np.ndarray  # [k]
    error_scores: np.ndarray  # [k, m]
    is_correct: np.ndarray  # [k, m]
    centres: np.ndarray  # [k, bands]
    scales: np.ndarray  # [k, bands]
    names: tuple[str, ...] = struct.field(pytree_node=False)  # [k]

    @property
    def band_count(self) -> int:
        return self.spectra.shape[1]

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class by id."""
        return dict(zip(self.class_ids.tolist(), self.names, strict=True))

    def get_class_indices(self, target_class: int | None) -> np.ndarray:
        """Returns the index of the class with id `target_class`, or every index for None."""
        return np.flatnonzero([target_class in (None, class_id) for class_id in self.class_ids])

    def get_spectra(self, class_index: int) -> np.ndarray:
        """Returns the spectra [count, bands] of one class, in network units."""
        start = self.starts[class_index]
        return self.spectra[start : start + self.counts[class_index]]

    def get_error_scores(self, class_index: int) -> np.ndarray:
        """Returns the error scores [count] of one class, without padding."""
        return self.error_scores[class_index, : self.counts[class_index]]


def pack_examples(
    classes: Mapping[int, ClassExamples], scaling: Scaling, centred: bool = True
) -> Examples:
    """Converts the examples of each class to network units and packs them into one pytree.

    Args:
      classes: the examples of each class, by class id.
      scaling: the per-band standardisation of the whole scene.
      centred: if true, each class gets zero mean and the same variance, so that the networks need
        not learn its location. Otherwise every class uses `scaling`.
    """
    class_ids = sorted(classes)
    ordered = [classes[class_id] for class_id in class_ids]
    counts = np.array([len(examples.spectra) for examples in ordered], np.int32)
    error_scores = np.zeros((len(ordered), counts.max()), np.float32)
    is_correct = np.zeros(error_scores.shape, bool)
    class_scalings, spectra = [], []
    for index, examples in enumerate(ordered):
        error_scores[index, : counts[index]] = examples.error_scores
        is_correct[index, : counts[index]] = examples.is_correct
        class_scaling = _fit_class_scaling(examples.spectra, scaling) if centred else scaling
        class_scalings.append(class_scaling)
        spectra.append(class_scaling(examples.spectra))
    return Examples(
        class_ids=np.array(class_ids, np.int32),
        spectra=np.concatenate(spectra, dtype=np.float32),
        starts=np.cumsum(counts, dtype=np.int32) - counts,
        counts=counts,
        error_scores=error_scores,
        is_correct=is_correct,
        centres=np.stack([class_scaling.mean for class_scaling in class_scalings]),
        scales=np.stack([class_scaling.deviation for class_scaling in class_scalings]),
        names=tuple(examples.name for examples in ordered),
    )


def _fit_class_scaling(spectra: np.ndarray, scene_scaling: Scaling) -> Scaling:
    """Returns the scaling that centres `spectra` and gives them the RMS `_CLASS_RMS`."""
    rms = np.sqrt(scene_scaling(spectra).var(0, np.float64).mean()) or 1.0
    centre = spectra.mean(0, np.float64).astype(np.float32)
    return Scaling(centre, scene_scaling.deviation * np.float32(rms / _CLASS_RMS))
