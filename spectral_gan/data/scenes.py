"""The labelled pixels of a hyperspectral image, table or library."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from offlabel_core.errors import require
from spectral_gan.data import summaries
from spectral_gan.data.classes import ClassReference, get_default_class_name, resolve_class_id
from spectral_gan.data.scaling import StoredUnits

MAX_BANDS = 4096


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """Labelled spectra, validated on construction.

    Attributes:
      spectra: [n, bands] float32, in the scene's own units.
      labels: [n] class ids, which may have gaps.
      class_names: by id. Classes without a name are called "class ID".
      positions: [n, 2] row and column of each pixel. Tables and libraries have none.
      shape: the image's rows and columns, given together with `positions`.
      wavelengths: [bands] in nanometres, where known.
      name: used in messages and in the name of a run directory.
      notes: what reading the file dropped or changed, one clause each.
      stored_units: the conversion to the file's stored numbers, if `spectra` differ from them.
    """

    spectra: np.ndarray
    labels: np.ndarray
    class_names: Mapping[int, str] = dataclasses.field(default_factory=dict)
    positions: np.ndarray | None = None
    shape: tuple[int, int] | None = None
    wavelengths: np.ndarray | None = None
    name: str = "scene"
    notes: tuple[str, ...] = ()
    stored_units: StoredUnits | None = None

    def __post_init__(self) -> None:
        spectra, labels = np.asarray(self.spectra, np.float32), np.asarray(self.labels)
        require(
            spectra.ndim == 2 and labels.shape == spectra.shape[:1],
            f"{self.name} needs spectra [n, bands] and labels [n], not shapes {spectra.shape} "
            f"and {labels.shape}.",
        )
        require(spectra.size, f"{self.name} has no labelled spectra; check its labels.")
        require(
            spectra.shape[1] <= MAX_BANDS,
            f"{self.name} has {spectra.shape[1]:,} bands and the limit is {MAX_BANDS:,}; "
            "check that each row is one spectrum, or bin the bands.",
        )
        require(
            np.isfinite(spectra).all(),
            f"{self.name} holds NaN or infinite values; drop those pixels or bands.",
        )
        require(
            labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and np.all(labels % 1 == 0)),
            f"The labels of {self.name} must be whole numbers; put names in class_names.",
        )
        require(
            self.wavelengths is None or np.shape(self.wavelengths) == spectra.shape[1:],
            f"{self.name} needs one wavelength for each of its {spectra.shape[1]} bands.",
        )
        require(
            (self.positions is None) == (self.shape is None)
            and (self.positions is None or np.shape(self.positions) == (len(labels), 2)),
            f"{self.name} needs both positions [n, 2] and the image's shape, or neither.",
        )
        class_ids = np.unique(labels).astype(np.int64).tolist()
        names = {class_id: str(self.get_class_name(class_id)) for class_id in class_ids}
        object.__setattr__(self, "spectra", spectra)
        object.__setattr__(self, "labels", labels.astype(np.int64))
        object.__setattr__(self, "class_names", names)

    @property
    def bands(self) -> int:
        return self.spectra.shape[1]

    @property
    def classes(self) -> np.ndarray:
        """The ids of the classes that have pixels, ascending."""
        return np.array(list(self.class_names))

    def get_class_name(self, class_id: int) -> str:
        """Returns the name of a class, or "class ID" if it has none or the scene lacks it."""
        return self.class_names.get(int(class_id), get_default_class_name(class_id))

    def resolve_class(self, reference: ClassReference) -> int:
        """Returns the id of the class with that id or name, or raises `InputError`."""
        return resolve_class_id(self.class_names, reference, self.name)

    def format_summary(self) -> str:
        """Returns one line with the scene's size, wavelength range, class count and `notes`."""
        size = summaries.format_spectrum_count(len(self.labels), self.positions is not None)
        bands = summaries.format_bands(self.bands, self.wavelengths)
        classes = summaries.format_count(len(self.class_names), "class", "classes")
        return summaries.join_summary(
            f"Read {self.name}: {size} of {bands} in {classes}", self.notes
        )

    def binned(self, bands: int) -> "Scene":
        """Returns the scene with groups of adjacent bands averaged to `bands` bands."""
        require(
            1 <= bands <= self.bands,
            f"{self.name} has {self.bands} bands, too few to bin to {bands}; lower `bands`.",
        )
        edges = np.arange(bands + 1) * self.bands // bands

        def average_bins(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, edges[:-1], axis=-1) / np.diff(edges).astype(np.float32)

        return dataclasses.replace(
            self,
            spectra=average_bins(self.spectra),
            wavelengths=None
            if self.wavelengths is None
            else average_bins(np.asarray(self.wavelengths)),
            notes=(*self.notes, f"averaged {self.bands} bands to {bands}"),
            stored_units=None,
        )
