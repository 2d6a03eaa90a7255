"""Converts band centres to nanometres, and finds them in the names of bands and columns."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Case-folded NFKC spellings, in which the micro sign is a Greek mu.
_NANOMETRES_BY_UNIT_PATTERN = {
    r"nm|nanomet(?:er|re)s?": 1.0,
    r"[uμ]m|micromet(?:er|re)s?|microns?": 1e3,
    r"mm|millimet(?:er|re)s?": 1e6,
    r"cm|centimet(?:er|re)s?": 1e7,
    r"m|met(?:er|re)s?": 1e9,
    r"å|angstroms?|ångströms?": 0.1,
}
_OTHER_UNIT_PATTERN = r"cm[ ^.]?[-−⁻.]1|1/cm|wavenumbers?|[gmt]hz"
_UNIT_PATTERN = "|".join([_OTHER_UNIT_PATTERN, *_NANOMETRES_BY_UNIT_PATTERN])
_NUMBER_PATTERN = r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_NUMBER_WITH_UNIT = re.compile(rf"({_NUMBER_PATTERN})[ _.]?[(\[]?({_UNIT_PATTERN})(?![a-z0-9])")
_PREFIXED_NUMBER = re.compile(rf"(\D*)({_NUMBER_PATTERN})[a-z]?")
_UNIT_WORD = re.compile(rf"(?<![a-z])({_UNIT_PATTERN})(?![a-z])")

# Names of an array or column that holds band centres.
WAVELENGTH_NAME = re.compile(
    r"(cent(er|re|ral)[ _]?)?(wave?[ _]?lengths?|wls?|wvls?|wvn|lambda|wave[ _]?numbers?|nm)"
    r"([ _(\[/].*)?",
    re.IGNORECASE,
)

_MICROMETRE_LIMIT = 100  # unitless centres below this are not nanometres
_SOLAR_RANGE = 200, 2600  # nanometres


class BandName(NamedTuple):
    """The parts of a name such as "450", "X450", "band_3" or "Band 3 (0.45 um)"."""

    prefix: str
    number: float
    unit: str | None


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def find_unit(text: str) -> str | None:
    """Returns the spectral unit in a name such as "Wavelength (nm)" or "wavenumber"."""
    match = _UNIT_WORD.search(_normalize_text(text))
    return match[1] if match else None


def parse_band_name(name: str) -> BandName | None:
    """Returns the parts of `name`, or None if it neither ends in a number nor has a unit."""
    text = _normalize_text(name)
    if match := _NUMBER_WITH_UNIT.search(text):
        prefix, number, unit = re.split(r"\d", text)[0], match[1], match[2]
    elif match := _PREFIXED_NUMBER.fullmatch(text):
        prefix, number, unit = match[1], match[2], find_unit(match[1])
    else:
        return None
    return BandName(prefix, float(number.replace(",", ".")), unit)


def convert_to_nanometres(centres: ArrayLike, unit: str | None = None) -> np.ndarray | None:
    """Converts band centres that a file calls wavelengths to nanometres.

    Args:
      unit: as the file spells it. Without one, values below 100 are micrometres.

    Returns:
      [bands], or None for band numbers and for units that are not lengths, such as wavenumbers.
    """
    values = np.asarray(centres, np.float64).ravel()
    unit = _normalize_text(unit or "")
    if not values.size or not np.isfinite(values).all():
        return None
    if unit not in ("", "unknown"):
        for pattern, factor in _NANOMETRES_BY_UNIT_PATTERN.items():
            if re.fullmatch(pattern, unit):
                return values * factor
        return None
    if values.min() >= _MICROMETRE_LIMIT:
        return values
    is_micrometres = values.min() > 0.1 and values.max() < _MICROMETRE_LIMIT and np.any(values % 1)
    return values * 1000 if is_micrometres else None


def get_named_wavelengths(names: Sequence[BandName | None]) -> np.ndarray | None:
    """Returns the nanometres that the names of bands give, or None if they may be other numbers.

    Numbers without a unit must lie in the solar range and mostly increase, unlike wavenumbers.
    """
    parsed = [name for name in names if name]
    if not parsed or len(parsed) < len(names):
        return None
    numbers = np.array([name.number for name in parsed])
    if all(name.unit for name in parsed):
        centres = [convert_to_nanometres(name.number, name.unit) for name in parsed]
        known = [centre for centre in centres if centre is not None]
        return np.concatenate(known) if len(known) == len(centres) else None
    wavelengths = convert_to_nanometres(numbers)
    if wavelengths is None or WAVELENGTH_NAME.match(parsed[0].prefix):
        return wavelengths
    low, high = _SOLAR_RANGE
    is_solar = low <= wavelengths.min() and wavelengths.max() <= high
    return wavelengths if is_solar and numbers[0] <= numbers[-1] else None
