"""Interprets the cells and column names of tables of spectra or labels."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from offlabel_core.io.tables import NumberedRow, read_rows

LABEL_COLUMN_NAMES = (
    *("label", "labels", "class", "classes", "class_id", "class_name", "classname"),
    *("classvalue", "category", "target", "gt"),
)
# Names of columns that identify a row.
KEY_COLUMN_NAME = re.compile(
    r"|unnamed: \d+|(.*[ _.])?(f?id|names?)|objectid|index|no\.?|#|samples?|spectrum|file(name)?",
    re.IGNORECASE,
)
# Words that spreadsheets, R, pandas and databases write in place of a value.
MISSING_WORDS = frozenset(
    ("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "?", "-")
) | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"}

_MISSING_NUMBERS = frozenset(word.lower() for word in (*MISSING_WORDS, "None", "inf", "-inf"))
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SUMMARY_NAME = re.compile(
    r"(grand |sub)?totals?:?|sum:?|mean:?|average:?|avg:?|median:?|st\.? ?dev:?|std:?|sd:?",
    re.IGNORECASE,
)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_number_or_missing(cell: str) -> bool:
    return is_number(cell) or cell.lower() in _MISSING_NUMBERS


def parse_number(cell: str) -> float:
    """Returns the value of a cell with a decimal point or comma, or NaN for a missing value."""
    if cell.lower() in _MISSING_NUMBERS:
        return np.nan
    return float(cell.replace(",", ".").replace("−", "-"))


def is_row_counter(cells: Sequence[str]) -> bool:
    """Returns whether `cells` count up from 0 or 1, as the index that pandas or R writes does."""
    return any(
        all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1)
    )


def find_summary_rows(cells: Sequence[str]) -> list[int]:
    """Returns the rows that a column names "Total", "Mean" or the like, each only once."""
    return [
        row
        for row, cell in enumerate(cells)
        if _SUMMARY_NAME.fullmatch(cell) and cells.count(cell) == 1
    ]


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Returns `header` with the column number appended to each repetition of a name."""
    first_indices = {name: index for index, name in reversed(list(enumerate(header)))}
    return [
        name if first_indices[name] == index else f"{name} (column {index + 1})"
        for index, name in enumerate(header)
    ]


def get_default_header(column_count: int) -> list[str]:
    """Returns the column names of a table that has no header."""
    return [f"column {number}" for number in range(1, column_count + 1)]


def read_table_rows(path: Path, encoding: str, sheet_name: str | None) -> Iterator[NumberedRow]:
    """Yields a table's rows. Numbers may also be separated by spaces, as `numpy.savetxt` does."""
    for line, cells in read_rows(path, encoding, sheet_name=sheet_name):
        words = cells[0].split() if len(cells) == 1 else ()
        yield line, list(words) if words and all(map(is_number_or_missing, words)) else cells
