"""Finds a table's header, and rearranges the table to one spectrum in each row."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import NumberedRow, format_names
from spectral_gan.formats import cells
from spectral_gan.formats.wavelengths import WAVELENGTH_NAME, find_unit, parse_band_name

SAMPLE_ROW_COUNT = 50

_BAND_COLUMN_NAME = re.compile(rf"bands?|channel|{WAVELENGTH_NAME.pattern}", re.IGNORECASE)
_VALUE_COLUMN_NAME = re.compile(
    r"value|refl.*|radiance|absorbance|transmittance|intensity", re.IGNORECASE
)
_MIN_BAND_NAME_COUNT = 3  # in a header that names bands


class Table(NamedTuple):
    """A table with one spectrum in each row."""

    header: list[str] | None
    rows: Iterator[NumberedRow]
    notes: tuple[str, ...] = ()
    is_transposed: bool = False  # if so, the number of a row is that of a column of the file


def read_table(path: Path, encoding: str, table_header: str, sheet_name: str | None) -> Table:
    """Reads a table whose spectra are rows, columns, or groups of rows (the long format).

    Args:
      table_header: "yes", "no" or "auto", as in `ReadSettings`.
    """
    rows = cells.read_table_rows(path, encoding, sheet_name)
    sample = list(itertools.islice(rows, SAMPLE_ROW_COUNT))
    header = sample[0][1]
    if table_header == "no" or (
        table_header == "auto" and not _is_header(path, header, [row for _, row in sample[1:]])
    ):
        return Table(None, _require_width(path, itertools.chain(sample, rows), len(header)))
    require(sample[1:], f"{path} has a header but no spectra.")
    # Concatenated files repeat their header.
    data_rows = (row for row in itertools.chain(sample[1:], rows) if row[1] != header)
    body = _require_width(path, data_rows, len(header))
    band_columns = [index for index, name in enumerate(header) if _is_band_column(name)]
    if not band_columns or (
        band_columns[0] > 0 and _count_band_names(header) >= _MIN_BAND_NAME_COUNT
    ):
        return Table(header, body)
    band_column, body_rows = band_columns[0], list(body)
    centres = [row[band_column] for _, row in body_rows]
    if len(set(centres)) == 1:  # a constant, such as a laser's wavelength
        return Table(header, iter(body_rows))
    if 2 * len(set(centres)) <= len(centres):
        return _pivot_long_table(path, header, body_rows, band_column)
    return _transpose_table(header, body_rows, band_column)


def _require_width(path: Path, rows: Iterator[NumberedRow], width: int) -> Iterator[NumberedRow]:
    for line, row in rows:
        if len(row) != width:
            raise InputError(f"Line {line} of {path} has {len(row)} cells instead of {width}.")
        yield line, row


def _is_band_column(name: str) -> bool:
    """Returns whether a column lists the bands, unlike wavelength_450, which is one of them."""
    return bool(_BAND_COLUMN_NAME.fullmatch(name)) and not parse_band_name(name)


def _count_band_names(header: Sequence[str]) -> int:
    return sum(name is not None and name.number >= 100 for name in map(parse_band_name, header))


def _is_monotonic(values: np.ndarray) -> np.ndarray:
    """Returns whether the last axis rises or falls throughout, but for overlapping detectors."""
    steps = np.diff(values, axis=-1)
    return np.maximum(np.mean(steps > 0, axis=-1), np.mean(steps < 0, axis=-1)) > 0.95


def _is_header(path: Path, first_row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Returns whether `first_row` names the columns.

    Raises:
      InputError: its numbers could be wavelengths or a spectrum.
    """
    if not body:
        return not all(map(cells.is_number_or_missing, first_row))
    numeric_columns = []
    for index, (cell, *column) in enumerate(zip(first_row, *body, strict=False)):
        if cell.casefold() in cells.LABEL_COLUMN_NAMES or (index == 0 and not cell):
            return True
        if any(map(cells.is_number, column)) and not cells.is_number_or_missing(cell):
            return True
        if cells.is_number(cell):
            numeric_columns.append(index)
        elif cell and cells.KEY_COLUMN_NAME.fullmatch(cell):
            return True
    if len(numeric_columns) < 2:
        return not numeric_columns
    numbers = np.array([cells.parse_number(first_row[index]) for index in numeric_columns])
    if cells.is_row_counter([first_row[index] for index in numeric_columns]):
        return True
    # Wavelengths rise from 0.1 micrometres or more; wavenumbers may also fall.
    if not _is_monotonic(numbers) or numbers.min() < (0.1 if numbers[0] < numbers[-1] else 100):
        return False
    values = np.array(
        [
            [
                cells.parse_number(row[i]) if cells.is_number(row[i]) else np.nan
                for i in numeric_columns
            ]
            for row in body
            if len(row) == len(first_row)
        ]
    ).reshape(-1, len(numbers))
    steps = np.diff(numbers)
    is_evenly_spaced = len(steps) > 2 and np.allclose(steps, steps[0], rtol=1e-3)
    is_above_data = not np.any(2 * values >= numbers.min())
    is_only_monotonic_row = len(steps) > 3 and not _is_monotonic(values).any()
    require(
        is_evenly_spaced or is_above_data or is_only_monotonic_row,
        f"The first row of {path} ({', '.join(first_row[:3])}, ...) may be wavelengths or a "
        "spectrum; give `table_header=yes` or `table_header=no`.",
    )
    return True


def _name_bands(column_name: str, centres: Sequence[str]) -> list[str]:
    """Returns the cells of a wavelength or band column as the names of columns."""
    prefix = "wavelength" if WAVELENGTH_NAME.fullmatch(column_name) else "band"
    suffix = find_unit(column_name) or ""
    return [
        f"{prefix} {cell} {suffix}".strip() if cells.is_number(cell) else cell for cell in centres
    ]


def _transpose_table(header: list[str], rows: Sequence[NumberedRow], band_column: int) -> Table:
    """Turns the columns after `band_column` into rows, whose first cell is the column's name."""
    columns = list(zip(header, *(row for _, row in rows), strict=True))
    new_header = ["name", *_name_bands(header[band_column], columns[band_column][1:])]
    new_rows = [
        (index + 1, list(column))
        for index, column in enumerate(columns)
        if index > band_column and not _is_band_column(column[0]) and column[0].lower() != "fwhm"
    ]
    return Table(new_header, iter(new_rows), ("read each column as a spectrum",), True)


def _pivot_long_table(
    path: Path, header: list[str], rows: Sequence[NumberedRow], band_column: int
) -> Table:
    """Joins rows of one value each into spectra. The other columns identify the spectrum."""
    others = [index for index in range(len(header)) if index != band_column]
    value_columns = [index for index in others if _VALUE_COLUMN_NAME.fullmatch(header[index])]
    remedy = "save it with one spectrum in each row"
    require(
        len(value_columns) == 1,
        f"{path} has a row for each {header[band_column]} of each spectrum, but no single column "
        f"named value or reflectance among {format_names(header)}; rename one, or {remedy}.",
    )
    key_columns = [
        index
        for index in others
        if index not in value_columns
        and not _is_band_column(header[index])
        and not cells.is_row_counter([row[index] for _, row in rows])
    ]
    spectra: dict[tuple[str, ...], dict[str, str]] = {}
    first_lines: dict[tuple[str, ...], int] = {}
    for line, row in rows:
        key, centre = tuple(row[index] for index in key_columns), row[band_column]
        first_lines.setdefault(key, line)
        if centre in spectra.setdefault(key, {}):
            raise InputError(
                f"Line {line} of {path} repeats {header[band_column]} {centre} of a spectrum; add "
                f"a column that identifies each spectrum, or {remedy}."
            )
        spectra[key][centre] = row[value_columns[0]]
    centres = list(dict.fromkeys(row[band_column] for _, row in rows))
    require(
        2 * len(rows) > len(spectra) * len(centres),
        f"Most spectra of {path} lack most bands: its columns "
        f"{format_names([header[index] for index in key_columns])} must be constant within a "
        f"spectrum; remove the others, or {remedy}.",
    )
    if all(map(cells.is_number, centres)):
        centres.sort(key=cells.parse_number)
    new_header = [header[index] for index in key_columns] + _name_bands(
        header[band_column], centres
    )
    new_rows = (
        (first_lines[key], [*key, *(values.get(centre, "") for centre in centres)])
        for key, values in spectra.items()
    )
    return Table(new_header, new_rows, (f"joined {len(rows):,} rows into spectra",))
