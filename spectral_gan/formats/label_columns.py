"""Labels in a column of a table."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import find_column, format_names, read_rows
from spectral_gan.formats import cells
from spectral_gan.formats.sources import Columns, Source, wrap_array

_TRAILING_COUNTER = re.compile(r"[ _.#-]*\d+$| \(column \d+\)$")
_MAX_TITLE_ROW_COUNT = 10


def wrap_label_cells(path: Path, label_cells: Sequence[str]) -> Source:
    """Returns the labels [n] as numbers if every cell is a number or missing, or else as text."""
    if all(map(cells.is_number_or_missing, set(label_cells))):
        return wrap_array(path, np.array(list(map(cells.parse_number, label_cells))))
    return wrap_array(path, np.array(label_cells))


def find_label_column(
    path: Path, columns: Columns, requested: str | None, allow_only_column: bool
) -> str:
    """Returns the requested column's name, or else that of the one named like labels.

    Args:
      allow_only_column: whether to accept any name if all other columns identify rows.
    """
    names = list(columns)
    index = find_column(names, [requested] if requested else cells.LABEL_COLUMN_NAMES)
    if index is not None:
        return names[index]
    others = [name for name in names if not cells.KEY_COLUMN_NAME.fullmatch(name)]
    others = others or [name for name in names if len(set(columns[name])) < len(columns[name])]
    if allow_only_column and not requested and len(others) == 1:
        return others[0]
    cause = (
        f"{path} has no single column named {requested!r}"
        if requested
        else f"Cannot tell which column of {path} holds the labels"
    )
    choices = f", with one of {format_names(names)}" if names else ""
    raise InputError(f"{cause}; give `labels=FILE` or `labels=FILE:COLUMN`{choices}.")


def get_own_labels(table: Source, requested: str | None) -> Source:
    """Returns the labels among the other columns of a table of spectra.

    Without a label column, names such as grass_1, grass_2 and soil_1 give the classes.
    """
    has_label_column = any(name.casefold() in cells.LABEL_COLUMN_NAMES for name in table.columns)
    if not requested and not has_label_column and list(table.columns) == ["name"]:
        stems = [_TRAILING_COUNTER.sub("", name) for name in table.columns["name"]]
        if all(stems) and 2 <= len(set(stems)) <= len(stems) / 2:
            notes = ("took each class from a spectrum's name, without its final number",)
            return dataclasses.replace(wrap_label_cells(table.path, stems), notes=notes)
    name = find_label_column(table.path, table.columns, requested, allow_only_column=False)
    # The text of a footnote or other row without values is not a class.
    is_empty = np.isnan(table.read_all()).all(axis=1)
    return wrap_label_cells(table.path, np.where(is_empty, "", table.columns[name]).tolist())


def open_label_table(
    path: Path, requested: str | None, encoding: str, spectrum_count: int, sheet_name: str | None
) -> Source:
    """Returns the labels in a table of their own, with its other columns.

    Args:
      spectrum_count: the expected number of labels, which shows whether a first cell of 0 is
        the header that pandas writes.
    """
    numbered_rows = read_rows(path, encoding, keep_blank_rows=True, sheet_name=sheet_name)
    rows = [row for _, row in numbered_rows]
    for index, row in enumerate(rows[:_MAX_TITLE_ROW_COUNT]):
        # `read_rows` finds titles by their width, which one column does not allow.
        if (
            len(row) == 1
            and row[0].casefold() in cells.LABEL_COLUMN_NAMES
            and row not in rows[index + 1 :]
        ):
            rows = rows[index:]
            break
    if _has_header(rows, requested, spectrum_count):
        header, *rows = rows
        rows = [row for row in rows if row != header or header == ["0"]]  # concatenated files
        require(rows, f"{path} has a header but no labels.")
    elif len(rows[0]) == 2 and not requested:
        header = ["name", "label"]
    else:
        header = cells.get_default_header(len(rows[0]))
    # A blank row is a missing label, unless the table has enough labels without it.
    if sum(map(any, rows)) >= spectrum_count:
        rows = list(filter(any, rows))
    while len(rows) > spectrum_count and not any(rows[-1]):
        rows.pop()
    notes = []
    if len(rows) > spectrum_count and cells.find_summary_rows(rows[-1]):
        notes.append(f"left out the summary row at the end of {path.name}")
        rows.pop()
    columns = dict(zip(cells.make_unique_names(header), zip(*rows, strict=True), strict=True))
    if not requested and (one_hot_labels := _decode_one_hot_columns(columns)):
        columns = {name: columns[name] for name in filter(cells.KEY_COLUMN_NAME.fullmatch, columns)}
        source = wrap_label_cells(path, one_hot_labels)
    else:
        name = find_label_column(path, columns, requested, allow_only_column=True)
        source = wrap_label_cells(path, columns.pop(name))
    return dataclasses.replace(source, columns=columns, notes=tuple(notes))


def _has_header(rows: Sequence[Sequence[str]], requested: str | None, spectrum_count: int) -> bool:
    """A first row is data if its last cell is a number, or a label that occurs again."""
    first_row, last_cell = rows[0], rows[0][-1]
    known_names = (*cells.LABEL_COLUMN_NAMES, (requested or "label").casefold())
    if any(cell.casefold() in known_names for cell in first_row):
        return True
    if list(first_row) in (["0"], ["", "0"]):
        return len(rows) == spectrum_count + 1 or len(first_row) == 2
    repeats = any(row[-1] == last_cell for row in rows[1:])
    return not (repeats or cells.is_number_or_missing(last_cell))


def _decode_one_hot_columns(columns: Columns) -> list[str] | None:
    """Returns the name of each row's true column, if all but the key columns are one-hot."""
    names = [name for name in columns if not cells.KEY_COLUMN_NAME.fullmatch(name)]
    flags = np.strings.lower(np.array([columns[name] for name in names], str))
    is_true, is_false = np.isin(flags, ["1", "1.0", "true"]), np.isin(flags, ["0", "0.0", "false"])
    if len(names) < 2 or not np.all(is_true | is_false) or np.any(is_true.sum(axis=0) != 1):
        return None
    if names == cells.get_default_header(len(names)):
        names = list(map(str, range(len(names))))
    return [names[index] for index in is_true.argmax(axis=0)]
