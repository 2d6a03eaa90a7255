"""Two sources of adversarial spectra that need no training."""

import numpy as np

from offlabel_core.errors import require
from spectral_gan.evaluation import metrics
from spectral_gan.study import Study
from spectral_gan.training import candidates

_CALIBRATION_STEPS = 4


def interpolate_errors(study: Study, class_id: int, count: int) -> np.ndarray:
    """Returns spectra [count, bands] between neighbouring misclassified training spectra."""
    rng, errors = np.random.default_rng(study.seed), _get_standardized_errors(study, class_id)
    return study.convert_to_scene_units(candidates.interpolate_spectra(rng, errors, count))


def perturb_errors(study: Study, class_id: int, count: int, novelty: float = 1.0) -> np.ndarray:
    """Returns misclassified training spectra [count, bands] plus noise calibrated to `novelty`."""
    training, held_out = (
        study.scaling(study.get_spectra(class_id, mask))
        for mask in (study.split.training, study.split.held_out)
    )
    errors = _get_standardized_errors(study, class_id)
    noise_norm = target_distance = novelty * metrics.compute_held_out_distance(held_out, training)
    # Clipping and other neighbours make the distance smaller than the noise.
    for _ in range(_CALIBRATION_STEPS):
        noisy = candidates.add_noise(np.random.default_rng(study.seed), errors, count, noise_norm)
        spectra = study.convert_to_scene_units(noisy)
        distance = metrics.compute_median_distance(study.scaling(spectra), training)
        noise_norm *= target_distance / (distance or 1)
    return spectra


def _get_standardized_errors(study: Study, class_id: int) -> np.ndarray:
    errors = study.get_misclassified_spectra(class_id, study.split.training)
    require(len(errors), f"The victim makes no error on class {class_id}; choose another class.")
    return study.scaling(errors)
