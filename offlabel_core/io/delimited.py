"""Splits delimited text into rows of cells. `tables.read_rows` is the interface for readers."""

import csv
import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from offlabel_core.errors import require
from offlabel_core.io.text_files import get_format_suffix, open_text

SAMPLE_ROW_COUNT = 50

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\N{INFORMATION SEPARATOR ONE}"  # the csv module needs one for a single column
_MAX_CELL_LENGTH = 2**30
_REFERENCE_ROW_COUNT = 1000


def count_header_names(cells: Iterable[str], header_names: Collection[str]) -> int:
    """Returns how many of the case-folded `header_names` occur among `cells`."""
    return len({cell.strip(' "\r\n').casefold() for cell in cells}.intersection(header_names))


def read_delimited_rows(
    path: Path, encoding: str | None, header_names: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's first line number and its cells. An empty line has no cells.

    Quoting follows RFC 4180. Most programs write tab-separated files without quoting, so there
    quotation marks are literal unless the whole file is validly quoted.

    Raises:
      InputError: a file that is not tab-separated has a stray quotation mark.
    """
    csv.field_size_limit(_MAX_CELL_LENGTH)
    delimiter = _detect_delimiter(path, encoding, header_names)
    stray_quote_line = _find_stray_quote(path, encoding, delimiter)
    require(
        stray_quote_line is None or delimiter == "\t",
        f"The row at line {stray_quote_line} of {path} has a stray quotation mark; "
        "quote the whole cell and double the marks inside it.",
    )
    line_number = 1
    for cells, lines in _parse_records(path, encoding, delimiter, stray_quote_line is None):
        yield line_number, cells
        line_number += len(lines)


def _parse_records(
    path: Path, encoding: str | None, delimiter: str, is_quoted: bool
) -> Iterator[tuple[list[str], list[str]]]:
    """Yields the cells of each record, and the lines that it spans."""
    record_lines: list[str] = []

    def read_lines() -> Iterator[str]:
        with open_text(path, encoding) as file:
            for line in file:
                # Files that were concatenated have a byte-order mark at the start of each part.
                record_lines.append(line.lstrip("\ufeff").rstrip(" \r\n") + "\n")
                yield record_lines[-1]

    for cells in csv.reader(
        read_lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    ):
        yield cells, record_lines
        record_lines = []


def _detect_delimiter(path: Path, encoding: str | None, header_names: Collection[str]) -> str:
    with open_text(path, encoding) as file:
        lines = list(itertools.islice(filter(str.strip, file), SAMPLE_ROW_COUNT))
    for line, delimiter in itertools.product(lines, _DELIMITERS):
        if count_header_names(line.split(delimiter), header_names) >= 2:
            return delimiter
    is_tsv = get_format_suffix(path) == ".tsv"
    if count_header_names(lines[:1], header_names):
        return "\t" if is_tsv else _NO_DELIMITER
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in "".join(lines[:5])]
    if is_tsv and "\t" in candidates:
        return "\t"
    if len(candidates) > 1:
        import clevercsv

        sample = "\n".join(line.rstrip("\r\n")[:1000] for line in lines)
        dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return candidates[0] if candidates else ","


def _find_stray_quote(path: Path, encoding: str | None, delimiter: str) -> int | None:
    """Returns the line number of a record with a stray quotation mark, or None.

    Two stray marks form a valid multi-line cell. They are recognised because each line of that
    cell is a complete row: it has the table's width, and a value that other rows have in the same
    column. For three or more tab-separated lines, the width is sufficient.
    """
    reference_rows: list[list[str]] = []
    candidates: dict[int, list[list[str]]] = {}
    line_number = 1
    try:
        for cells, lines in _parse_records(path, encoding, delimiter, is_quoted=True):
            if len(lines) > 1:
                if len({line.count(delimiter) for line in lines if line.strip()}) == 1:
                    candidates[line_number] = [x.split(delimiter) for x in lines if x.strip()]
            elif cells and len(reference_rows) < _REFERENCE_ROW_COUNT:
                reference_rows.append(cells)
            line_number += len(lines)
    except csv.Error:
        return line_number
    if not candidates or not reference_rows:
        return None
    width = statistics.median_high(map(len, reference_rows))
    column_values = defaultdict(set)
    for cells in reference_rows:
        for index, cell in enumerate(cells):
            if cell.strip():
                column_values[index].add(cell.strip())
    for line_number, rows in candidates.items():
        if len(rows[0]) == width > 1:
            has_known_values = any(
                all(row[index].strip() in column_values[index] for row in rows)
                for index in range(width)
            )
            if has_known_values or (delimiter == "\t" and len(rows) >= 3):
                return line_number
    return None
