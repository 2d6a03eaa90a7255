"""Queries the victim with each class's training spectra and candidates."""

from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import require
from spectral_gan.settings import ResolvedGanSettings
from spectral_gan.training.candidates import generate_candidates
from spectral_gan.victims.blackbox import Predictions
from spectral_gan.victims.queried_scene import MIN_ERRORS, QueriedScene
from spectral_gan.wgan.examples import ClassExamples, Examples, pack_examples

MAX_CANDIDATE_VALUES = 2**28


def query_examples(
    queried: QueriedScene, class_ids: Sequence[int], settings: ResolvedGanSettings, seed: int
) -> Examples:
    """Returns the training examples of `class_ids`; `seed` determines the candidates."""
    require(
        len(class_ids) * settings.candidates * queried.scene.bands <= MAX_CANDIDATE_VALUES,
        f"The candidates would hold over {MAX_CANDIDATE_VALUES:,} values; lower `candidates` "
        "or `bands`, or give one `target_class`.",
    )
    classes = {}
    for class_id in class_ids:
        spectra, predictions = _query_class(queried, class_id, settings, seed)
        classes[class_id] = ClassExamples(
            queried.get_class_name(class_id),
            spectra,
            predictions.error_scores,
            ~predictions.is_error,
        )
    return pack_examples(classes, queried.scaling, centred=not settings.auxiliary)


def _query_class(
    queried: QueriedScene, class_id: int, settings: ResolvedGanSettings, seed: int
) -> tuple[np.ndarray, Predictions]:
    real_spectra = queried.get_spectra(class_id, queried.split.training)
    predictions = queried.get_predictions(class_id, queried.split.training)
    if not settings.candidates:
        return real_spectra, predictions
    is_anchor = predictions.is_error
    if is_anchor.sum() < MIN_ERRORS:  # add the spectra with the highest error scores
        scores = predictions.error_scores
        is_anchor = is_anchor | (scores >= np.sort(scores)[-MIN_ERRORS:][0])
    rng, standardized = np.random.default_rng([seed, abs(class_id)]), queried.scaling(real_spectra)
    candidates = queried.convert_to_scene_units(
        generate_candidates(
            rng, standardized[is_anchor], standardized, settings.candidates, settings.jitter
        )
    )
    columns = zip(predictions, queried.victim(candidates, class_id), strict=True)
    return np.concatenate([real_spectra, candidates]), Predictions(*map(np.concatenate, columns))
