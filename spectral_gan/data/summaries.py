"""The one-line summary of what was read from a file."""

from collections.abc import Sequence

import numpy as np


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Returns a count with its noun, such as "1 band" or "1,024 bands"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_spectrum_count(count: int, is_image: bool) -> str:
    """Returns a number of pixels for an image, and of spectra for a table."""
    return format_count(count, "pixel") if is_image else format_count(count, "spectrum", "spectra")


def format_bands(band_count: int, wavelengths: np.ndarray | None) -> str:
    """Returns the number of bands, with their range in nanometres if that is known."""
    bands = format_count(band_count, "band")
    if wavelengths is None:
        return bands
    return f"{bands} ({np.min(wavelengths):.6g} to {np.max(wavelengths):.6g} nm)"


def join_summary(description: str, notes: Sequence[str]) -> str:
    """Returns `description` and `notes` as one line, even if a name holds a line break."""
    return " ".join("; ".join([description, *notes]).split()) + "."
