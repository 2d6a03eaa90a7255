"""Spectra in delimited text and spreadsheets."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from spectral_gan.data.options import ReadSettings
from spectral_gan.formats import cells
from spectral_gan.formats.separators import SeparatorEvidence
from spectral_gan.formats.sources import Source, require_size_limit, wrap_array
from spectral_gan.formats.table_layouts import SAMPLE_ROW_COUNT, Table, read_table
from spectral_gan.formats.wavelengths import get_named_wavelengths, parse_band_name

_COORDINATE_NAME = re.compile(
    r"[xy]|row|col(umn)?|line|lat(itude)?|lon(g|gitude)?|easting|northing", re.IGNORECASE
)
_REGION_NAME = re.compile(
    r"(coastal|blue|green|yellow|red|red[ _]?edge|re|nir|swir|tir)[ _]?\d*", re.IGNORECASE
)
_MIN_SERIES_LENGTH = 4  # fewer columns with one prefix, such as yield2020, are not a spectrum
_SIZE_CHECK_INTERVAL = 10_000  # rows


def open_table(
    path: Path, settings: ReadSettings, label_column: str | None, sheet_name: str | None
) -> Source:
    """Reads a table as spectra [n, bands], with its other columns as text.

    Args:
      label_column: a column that is not a band, whatever its name and cells are.
    """
    table = read_table(path, settings.encoding, settings.table_header, sheet_name)
    sample = list(itertools.islice(table.rows, SAMPLE_ROW_COUNT))
    require(sample, f"{path} has no spectra.")
    table = table._replace(rows=itertools.chain(sample, table.rows))
    header = table.header or cells.get_default_header(len(sample[0][1]))
    numeric_columns = _find_numeric_columns(header, [row for _, row in sample], label_column)
    require(numeric_columns, f"{path} has no columns of numbers among {format_names(header)}.")
    band_columns = _select_band_columns(path, header, numeric_columns)
    values, columns = _parse_rows(path, table, header, band_columns, settings.encoding)

    notes = list(table.notes)
    if ignored := [header[index] for index in numeric_columns if index not in band_columns]:
        notes.append(f"did not use the columns {format_names(ignored)} as bands")
    band_names = [parse_band_name(header[index]) for index in band_columns]
    if not all(band_names):
        notes.append(f"the bands are {format_names([header[index] for index in band_columns])}")
    if summary_rows := _find_summary_rows(values, columns):
        numbers = ", ".join(str(row + 1) for row in summary_rows)
        notes.append(f"left out spectrum {numbers} as a total or other summary of the table")
        values = np.delete(values, summary_rows, axis=0)
        columns = {
            name: [cell for row, cell in enumerate(column) if row not in summary_rows]
            for name, column in columns.items()
        }
    return dataclasses.replace(
        wrap_array(path, values),
        wavelengths=get_named_wavelengths(band_names),
        columns=columns,
        notes=tuple(notes),
    )


def _find_numeric_columns(
    header: Sequence[str], sample: Sequence[Sequence[str]], label_column: str | None
) -> list[int]:
    """Returns the columns that could be bands: not text, labels, keys or coordinates."""
    label_names = (*cells.LABEL_COLUMN_NAMES, (label_column or "label").casefold())

    def is_numeric(name: str, column: Sequence[str]) -> bool:
        if name.casefold() in label_names:
            return False
        if cells.KEY_COLUMN_NAME.fullmatch(name) or _COORDINATE_NAME.fullmatch(name):
            return False
        if not (band_name := parse_band_name(name)):
            return any(map(cells.is_number, column))
        # A band stays one if it is empty or has an invalid cell, so that this is reported.
        has_text_only = not any(map(cells.is_number_or_missing, column))
        return not band_name.prefix or not has_text_only

    columns = zip(header, zip(*sample, strict=True), strict=True)
    return [index for index, (name, column) in enumerate(columns) if is_numeric(name, column)]


def _select_band_columns(path: Path, header: Sequence[str], candidates: list[int]) -> list[int]:
    """Returns the series of columns named by wavelengths, or else by numbers, or else all."""
    band_names = {index: parse_band_name(header[index]) for index in candidates}
    series_by_prefix = collections.defaultdict(list)
    for index, band_name in band_names.items():
        if band_name:
            series_by_prefix[band_name.prefix].append(index)

    def is_spectral(series: list[int]) -> bool:
        names = [band_names[index] for index in series]
        return get_named_wavelengths(names) is not None or all(
            name and (name.unit or not name.prefix) for name in names
        )

    all_series = sorted(series_by_prefix.values(), key=len, reverse=True)
    long_series = [series for series in all_series if len(series) >= _MIN_SERIES_LENGTH]
    spectral_series = list(filter(is_spectral, long_series or all_series[:1]))
    require(
        len(spectral_series) <= 1,
        f"{path} has several series of wavelength columns, starting with "
        f"{format_names([header[series[0]] for series in spectral_series])}; keep one of them, or "
        "give them one prefix.",
    )
    if spectral_series:
        return spectral_series[0]
    if long_series:
        regions = [index for index in candidates if _REGION_NAME.fullmatch(header[index])]
        return sorted({*itertools.chain(*long_series), *regions})
    is_one_series = len(all_series) == 1 and 2 * len(all_series[0]) > len(candidates)
    return all_series[0] if is_one_series else candidates


def _parse_rows(
    path: Path, table: Table, header: Sequence[str], band_columns: Sequence[int], encoding: str
) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Returns the bands' values [n, bands], and the cells of the other columns by name."""
    names, unit = cells.make_unique_names(header), "Column" if table.is_transposed else "Line"
    other_columns = sorted(set(range(len(header))) - set(band_columns))
    spectra, columns = [], {names[index]: list[str]() for index in other_columns}
    separators = SeparatorEvidence()
    for number, row in table.rows:
        band_cells = [row[index] for index in band_columns]
        try:
            with np.errstate(over="ignore"):
                spectra.append(np.array(list(map(cells.parse_number, band_cells)), np.float32))
        except ValueError as error:
            invalid = next(cell for cell in band_cells if not cells.is_number_or_missing(cell))
            raise InputError(
                f"{unit} {number} of {path} has {invalid[:40]!r} where a plain number belongs."
            ) from error
        for index in other_columns:
            columns[names[index]].append(row[index])
        separators.add_cells(band_cells)
        if len(spectra) % _SIZE_CHECK_INTERVAL == 0:
            require_size_limit(path, (len(spectra), len(band_columns)))
    separators.require_unambiguous(path, encoding)
    return np.stack(spectra), columns


def _find_summary_rows(values: np.ndarray, columns: dict[str, list[str]]) -> list[int]:
    """Returns the rows named "Total" or the like, and a last row that is the sum of the rest."""
    rows = {row for column in columns.values() for row in cells.find_summary_rows(column)}
    sums = np.nansum(values[:-1], axis=0, dtype=np.float64)
    if len(values) > 3 and sums.any() and np.allclose(values[-1], sums, rtol=1e-3, atol=0):
        rows.add(len(values) - 1)
    return sorted(rows)
