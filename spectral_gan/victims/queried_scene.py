"""A split scene with a victim's predictions for its real spectra."""

import functools

import numpy as np

from offlabel_core.errors import require
from spectral_gan.data.classes import ClassReference
from spectral_gan.data.scaling import Scaling
from spectral_gan.data.scenes import Scene
from spectral_gan.data.splits import Split
from spectral_gan.victims.blackbox import BlackBox, Predictions

MIN_PIXELS = 10  # of a class that is studied
MIN_ERRORS = 10  # with fewer, samples are variations of a few pixels and not a result


class QueriedScene:
    """Selects the real spectra of a class, and queries the victim with each class once.

    A `mask` argument is a boolean array over all the scene's pixels, such as `split.training`.

    Attributes:
      scaling: standardizes each band over the training pixels.
      low, high: [bands] each band's range over the training pixels.
    """

    def __init__(self, scene: Scene, split: Split, victim: BlackBox) -> None:
        self.scene, self.split, self.victim = scene, split, victim
        training = scene.spectra[split.training]
        self.scaling = Scaling.from_spectra(training)
        self.low, self.high = training.min(0), training.max(0)
        self._predictions: dict[int, Predictions] = {}

    @functools.cached_property
    def classes(self) -> list[int]:
        """The ids of the classes that the victim knows and that have enough pixels to study."""
        class_ids, counts = np.unique(self.scene.labels, return_counts=True)
        return class_ids[(counts >= MIN_PIXELS) & np.isin(class_ids, self.victim.classes)].tolist()

    def resolve_target_class(self, reference: ClassReference) -> int:
        """Returns the id of a class that can be studied, or raises `InputError`."""
        class_id = self.scene.resolve_class(reference)
        require(
            class_id in self.classes,
            f"Class {reference} needs at least {MIN_PIXELS} pixels and a victim that knows it; "
            "choose another `target_class`.",
        )
        return class_id

    def get_class_name(self, class_id: int) -> str:
        """Returns the name of a class of the scene or of the victim."""
        return self.victim.class_names.get(class_id) or self.scene.get_class_name(class_id)

    def get_spectra(self, class_id: int, mask: np.ndarray | None = None) -> np.ndarray:
        """Returns the class's real spectra [n, bands] within `mask`."""
        is_selected = self.scene.labels == class_id
        return self.scene.spectra[is_selected if mask is None else is_selected & mask]

    def get_predictions(self, class_id: int, mask: np.ndarray | None = None) -> Predictions:
        """Returns the victim's predictions for `get_spectra(class_id, mask)`."""
        if class_id not in self._predictions:
            self.scene.resolve_class(class_id)
            self._predictions[class_id] = self.victim(self.get_spectra(class_id), class_id)
        rows = slice(None) if mask is None else mask[self.scene.labels == class_id]
        return Predictions(*(column[rows] for column in self._predictions[class_id]))

    def get_misclassified_spectra(
        self, class_id: int, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns the class's real spectra [n, bands] that the victim assigns to another class."""
        return self.get_spectra(class_id, mask)[self.get_predictions(class_id, mask).is_error]

    def compute_accuracy(self, class_id: int) -> float:
        """Returns the victim's accuracy on all the class's pixels."""
        return float(np.mean(self.get_predictions(class_id).class_ids == class_id))

    def count_training_errors(self, class_id: int) -> int:
        return int(self.get_predictions(class_id, self.split.training).is_error.sum())

    def has_enough_errors(self, class_id: int) -> bool:
        return self.count_training_errors(class_id) >= MIN_ERRORS

    def convert_to_scene_units(self, standardized: np.ndarray) -> np.ndarray:
        """Inverts `scaling`, and clips each band to its observed range."""
        spectra = standardized * self.scaling.deviation + self.scaling.mean
        return np.clip(spectra, self.low, self.high)
