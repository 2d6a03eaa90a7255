"""Tables of any format, and the choice of their text and label columns."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import find_column, format_cell, format_names
from reprogramming.data.options import DataSettings
from reprogramming.data.task import MAX_CLASSES

TEXT_COLUMN_NAMES = (
    *("text", "texts", "sentence", "review", "tweet", "question", "content", "body"),
    *("message", "comment", "query", "utterance", "document", "input"),
)
LABEL_COLUMN_NAMES = (
    *("label", "labels", "class", "category", "target", "sentiment", "polarity", "intent"),
    *("topic", "label-coarse"),
)
ID_COLUMN_NAMES = ("id", "idx", "index", "unnamed: 0", "__index_level_0__")

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns of equal length.

    Attributes:
      source: the file or data set, for messages.
      columns: the column names, or "1", "2", ... if `has_header` is false.
      read_column: returns the cells of the column at an index.
      locate_row: returns the location of the row at an index, such as "Line 3".
      class_names: for each column of class ids, the names in id order.
      notes: clauses for the description of what was read.
    """

    source: str | Path
    columns: Sequence[str]
    read_column: Callable[[int], Sequence[object]]
    locate_row: Callable[[int], str] = lambda index: f"Row {index + 1}"
    has_header: bool = True
    class_names: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    notes: Sequence[str] = ()


def get_header_names(settings: DataSettings) -> set[str]:
    """Returns the case-folded column names by which a header row is recognised."""
    given_names = [name for name in (settings.text_column, settings.label_column) if name]
    return {
        *TEXT_COLUMN_NAMES,
        *LABEL_COLUMN_NAMES,
        *ID_COLUMN_NAMES,
        *(name.casefold() for name in given_names if not is_number(name)),
    }


def is_number(cell: str) -> bool:
    """Returns whether `cell` is an integer or a decimal number."""
    return bool(_NUMBER.fullmatch(cell))


def choose_text_column(table: Table, settings: DataSettings) -> int:
    """Returns the index of the text column: the named one, a conventional one or the only one.

    Raises:
      InputError: no column or several could hold the texts.
    """
    if settings.text_column:
        return _find_named_column(table, "text_column", settings.text_column)
    if (index := find_column(table.columns, TEXT_COLUMN_NAMES)) is not None:
        return _check_unique_name(table, index)
    other_names = {"", *ID_COLUMN_NAMES, *LABEL_COLUMN_NAMES}
    other_names.add((settings.label_column or "").casefold())
    candidates = [i for i, name in enumerate(table.columns) if name.casefold() not in other_names]
    if not table.has_header and len(candidates) > 1:
        candidates = [i for i in candidates if not _is_numeric(table, i)]
        if len(candidates) > 1:
            candidates = [i for i in candidates if not _is_categorical(table, i)]
    if len(candidates) != 1 or _is_numeric(table, candidates[0]):
        raise _create_ambiguity_error(table, "text", table.columns)
    return candidates[0]


def choose_label_column(table: Table, settings: DataSettings, text_index: int) -> int:
    """Returns the index of the label column.

    A column named `label` is always taken. One with another conventional name, or one in a table
    with no header, is taken only if no other column could hold the labels.

    Raises:
      InputError: no column or several could hold the labels.
    """
    if settings.label_column:
        index = _find_named_column(table, "label_column", settings.label_column)
        require(index != text_index, "`text_column` and `label_column` must differ.")
        return index
    other_indices = [index for index in range(len(table.columns)) if index != text_index]
    if not other_indices:
        raise InputError(f"{table.source} has no label column; add one named 'label'.")
    names = {index: table.columns[index].strip().casefold() for index in other_indices}
    candidates = [index for index in other_indices if names[index] in ("label", "labels")]
    if not candidates:
        candidates = [index for index in other_indices if names[index] in LABEL_COLUMN_NAMES]
        if candidates or not table.has_header:
            candidates = [i for i in other_indices if i in candidates or _is_categorical(table, i)]
    if len(candidates) != 1:
        choices = [table.columns[index] for index in candidates or other_indices]
        raise _create_ambiguity_error(table, "label", choices)
    return candidates[0]


def _find_named_column(table: Table, setting: str, name: str) -> int:
    columns = table.columns
    index = columns.index(name) if name in columns else find_column(columns, [name])
    if index is None:
        raise InputError(
            f"{table.source} has no column {name!r}; "
            f"set `{setting}` to one of {format_names(columns)}."
        )
    return _check_unique_name(table, index)


def _check_unique_name(table: Table, index: int) -> int:
    name = table.columns[index]
    require(
        table.columns.count(name) == 1,
        f"{table.source} has several columns named {name!r}; rename all but one.",
    )
    return index


def _create_ambiguity_error(table: Table, role: str, choices: Sequence[str]) -> InputError:
    detail = "" if table.has_header else " (it has no header, so its columns are numbered)"
    return InputError(
        f"Cannot tell which column of {table.source} holds the {role}s{detail}; "
        f"set `{role}_column` to one of {format_names(choices)}, or name a column {role!r}."
    )


def _read_filled_cells(table: Table, index: int) -> list[str]:
    return list(filter(None, map(format_cell, table.read_column(index))))


def _is_numeric(table: Table, index: int) -> bool:
    cells = _read_filled_cells(table, index)
    return bool(cells) and all(map(is_number, cells))


def _is_categorical(table: Table, index: int) -> bool:
    """Returns whether a column has a feasible number of classes, each in two rows on average."""
    cells = _read_filled_cells(table, index)
    return 2 <= len(set(cells)) <= min(MAX_CLASSES, len(cells) // 2)
