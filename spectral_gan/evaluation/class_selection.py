"""Selects the classes that the paper's experiments report."""

from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import require
from spectral_gan.data.classes import ClassReference
from spectral_gan.victims.queried_scene import QueriedScene
from spectral_gan.victims.victim_classes import join_split_names

LARGE_CLASS_PIXELS = 400


def find_large_classes(queried: QueriedScene) -> list[int]:
    """Returns the ids of the studied classes that have at least `LARGE_CLASS_PIXELS` pixels."""
    return [i for i in queried.classes if np.sum(queried.scene.labels == i) >= LARGE_CLASS_PIXELS]


def select_classes(queried: QueriedScene, references: Sequence[ClassReference] | None) -> list[int]:
    """Returns the ids of the classes that `references` gives by id or name.

    Without `references`, returns large classes of high, median and low victim accuracy, among
    those with enough errors to train on.
    """
    if references:
        names = join_split_names(queried.scene, list(map(str, references)))
        return list(dict.fromkeys(map(queried.resolve_target_class, names)))
    candidates = find_large_classes(queried) or queried.classes
    class_ids = list(filter(queried.has_enough_errors, candidates))
    require(class_ids, "The victim makes almost no errors on the large classes; give `classes`.")
    class_ids.sort(key=queried.compute_accuracy, reverse=True)
    return list(dict.fromkeys([class_ids[0], class_ids[len(class_ids) // 2], class_ids[-1]]))
