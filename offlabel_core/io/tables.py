"""Reads delimited text and spreadsheets as rows of strings, and interprets their column names."""

import contextlib
import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from offlabel_core.errors import InputError, require
from offlabel_core.io.delimited import SAMPLE_ROW_COUNT, count_header_names, read_delimited_rows
from offlabel_core.io.text_files import get_format_suffix, open_binary

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *SPREADSHEET_SUFFIXES)

NumberedRow = tuple[int, list[str]]  # line number or spreadsheet row number (from 1), and cells


def read_rows(
    path: Path,
    encoding: str | None = None,
    *,
    header_names: Collection[str] = (),
    keep_blank_rows: bool = False,
    sheet_name: str | None = None,
) -> Iterator[NumberedRow]:
    """Yields the rows of a table, all of one width, starting with its header if it has one.

    Titles above the table and white space around cells are omitted.

    Args:
      path: a local spreadsheet or, with any other suffix, delimited text. It may be compressed.
      encoding: as in `open_text`.
      header_names: case-folded column names that the caller expects. A row with two of them, or a
        first row that consists of one, is the header whatever the widths of the other rows.
      keep_blank_rows: whether to yield rows whose cells are all empty. An empty line is such a row
        only between the rows of a one-column table that has no row `""`.
      sheet_name: one of `list_sheet_names(path)`, to read only that sheet.

    Raises:
      InputError: the file is empty, unreadable or malformed, or several sheets could be the table.
    """
    if get_format_suffix(path) in SPREADSHEET_SUFFIXES:
        rows = _read_spreadsheet_rows(path, header_names, sheet_name)
    else:
        rows = read_delimited_rows(path, encoding, header_names)
    rows, lookahead = itertools.tee(rows)
    first_number, width = _find_first_row(path, _strip_cells(lookahead), header_names)
    del lookahead  # otherwise `tee` buffers every row
    keep_empty_lines = keep_blank_rows and width == 1
    if keep_empty_lines:  # a writer that quotes blank cells does not also write them as empty lines
        rows, lookahead = itertools.tee(rows)
        keep_empty_lines = all(cells != [""] for _, cells in lookahead)
    rows = _strip_cells(rows)
    empty_line_numbers: list[int] = []
    for number, cells in itertools.dropwhile(lambda row: row[0] < first_number, rows):
        if any(cells[width:]):
            raise InputError(
                f"Line {number} of {path} has {_count_used_cells(cells)} cells but line "
                f"{first_number} has {width}; name every column in the header, and quote cells "
                "that contain the separator."
            )
        if any(cells) or (cells and keep_blank_rows):
            yield from ((empty_line_number, [""]) for empty_line_number in empty_line_numbers)
            empty_line_numbers.clear()
            yield number, cells[:width] + [""] * (width - len(cells))
        elif keep_empty_lines:
            empty_line_numbers.append(number)


def _strip_cells(rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    return ((number, [cell.strip("\0").strip() for cell in cells]) for number, cells in rows)


def _count_used_cells(cells: Sequence[str]) -> int:
    """Returns the number of cells up to the last that is not empty."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _find_first_row(
    path: Path, rows: Iterable[NumberedRow], header_names: Collection[str]
) -> tuple[int, int]:
    """Returns the number and the width of the first row below any titles."""
    sample = list(itertools.islice((row for row in rows if any(row[1])), SAMPLE_ROW_COUNT))
    require(sample, f"{path} is empty.")
    widths = [_count_used_cells(cells) for _, cells in sample]
    name_counts = [count_header_names(cells, header_names) for _, cells in sample]
    if max(name_counts) >= 2:
        index = next(index for index, count in enumerate(name_counts) if count >= 2)
        if name_counts[0] and widths[0] == widths[index]:  # that row is data below a header
            index = 0
    elif name_counts[0]:
        index = 0
    else:  # a title is at most half as wide as the table
        median_width = statistics.median_high(widths)
        index = next(index for index, width in enumerate(widths) if 2 * width > median_width)
    return sample[index][0], widths[index]


@contextlib.contextmanager
def _open_workbook(path: Path) -> Iterator[tuple["CalamineWorkbook", list[str]]]:
    """Yields a workbook and the names of its visible worksheets."""
    import python_calamine as calamine

    try:
        with open_binary(path) as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        sheet_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == calamine.SheetVisibleEnum.Visible
            and metadata.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        yield workbook, sheet_names
    except calamine.CalamineError as error:
        raise InputError(
            f"{path} is not a readable spreadsheet ({error}); save it again, without a password."
        ) from error


def list_sheet_names(path: Path) -> list[str]:
    """Returns the names of a spreadsheet's visible worksheets."""
    with _open_workbook(path) as (_, sheet_names):
        return sheet_names


def _read_spreadsheet_rows(
    path: Path, header_names: Collection[str], sheet_name: str | None
) -> Iterator[NumberedRow]:
    """Yields the rows of `sheet_name`, or of the only sheet with data or two of `header_names`."""
    with _open_workbook(path) as (workbook, sheet_names):
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([sheet_name] if sheet_name else sheet_names)
        ]
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    sheets_with_header = [
        sheet
        for sheet in sheets
        if any(
            count_header_names(map(format_cell, values), header_names) >= 2
            for values in sheet.to_python(nrows=SAMPLE_ROW_COUNT)
        )
    ]
    sheets = sheets_with_header or sheets
    require(
        len(sheets) <= 1,
        f"{path} has data in several sheets ({format_names([sheet.name for sheet in sheets])}); "
        "save the sheet to read as a separate file or, for spectra, select it as FILE:SHEET.",
    )
    for sheet in sheets:
        first_row_index, _ = sheet.start or (0, 0)
        for number, values in enumerate(sheet.to_python(), first_row_index + 1):
            yield number, list(map(format_cell, values))


def format_cell(value: object) -> str:
    """Returns a typed cell as text: empty for None and NaN, and `1` for 1.0."""
    if value is None or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def find_column(columns: Sequence[str], names: Sequence[str]) -> int | None:
    """Returns the index of the column named `names[0]`, or else of the only one in `names`.

    Case is ignored. The result is None if no column matches, or if several do.
    """
    folded_columns = [column.strip().casefold() for column in columns]
    for candidates in names[:1], names:
        folded_names = {name.casefold() for name in candidates}
        matches = [index for index, column in enumerate(folded_columns) if column in folded_names]
        if len(matches) == 1:
            return matches[0]
    return None


def get_canonical_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Maps each label to the most frequent spelling among its variants.

    Variants differ in case, Unicode form or a final full stop, or are forms of one integer, such
    as `1` and `1.0`. Single characters are never merged.
    """

    def normalize_label(label: str) -> str:
        normalized = unicodedata.normalize("NFKC", label).rstrip(".")
        if len(normalized) <= 1:
            return label
        return re.sub(r"^(-?\d+)(?:\.0+|,00?)$", r"\1", normalized.casefold())

    counts = Counter(labels)
    canonical = {normalize_label(label): label for label, _ in reversed(counts.most_common())}
    return {label: canonical[normalize_label(label)] for label in counts}


def describe_merged_labels(spellings: Mapping[str, str]) -> list[str]:
    """Returns one clause on the labels that `get_canonical_spellings` merged, or none."""
    merges = [
        f"{format_names([label])} into {format_names([canonical])}"
        for label, canonical in spellings.items()
        if label != canonical
    ]
    remainder = f" and {len(merges) - 3:,} more" if len(merges) > 3 else ""
    return [f"merged {', '.join(merges[:3])}{remainder}"] if merges else []


def format_names(names: Sequence[str], limit: int = 12) -> str:
    """Returns the first `limit` names, quoted and shortened, for a one-line message."""
    formatted = ", ".join(repr(name[:40]) for name in names[:limit])
    return f"{formatted}, ..." if len(names) > limit else formatted
