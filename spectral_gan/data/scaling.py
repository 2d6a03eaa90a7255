"""Per-band affine maps: standardisation, and the conversion to a file's stored numbers."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

if TYPE_CHECKING:
    import jax

ArrayT = TypeVar("ArrayT", np.ndarray, "jax.Array")


class Scaling(NamedTuple):
    """Per-band standardisation of NumPy or JAX arrays."""

    mean: np.ndarray  # [bands]
    deviation: np.ndarray  # [bands] standard deviation

    @classmethod
    def from_spectra(cls, spectra: np.ndarray) -> "Scaling":
        """Returns the standardisation of `spectra` [n, bands]. A constant band is only centred."""
        mean, deviation = spectra.mean(0, np.float64), spectra.std(0, np.float64)
        is_varying = np.ptp(spectra, axis=0) > 0
        return cls(mean.astype(np.float32), np.where(is_varying, deviation, 1).astype(np.float32))

    def __call__(self, spectra: ArrayT) -> ArrayT:
        return (spectra - self.mean) / self.deviation


class StoredUnits(NamedTuple):
    """How a scene's spectra derive from its file: `stored[:, band_indices] * scale + offset`."""

    band_indices: np.ndarray  # [bands] indices among the file's bands
    scale: np.ndarray  # [bands]
    offset: np.ndarray  # [bands]
    fill_values: np.ndarray  # [file_bands] a typical stored value of each band

    def convert_to_stored(self, spectra: np.ndarray) -> np.ndarray:
        """Converts `spectra` [n, bands] to the file's numbers, [n, file_bands] float32.

        Bands that the scene dropped take their `fill_values`.
        """
        stored = np.tile(self.fill_values.astype(np.float32), (len(spectra), 1))
        stored[:, self.band_indices] = (spectra - self.offset) / self.scale
        return stored
