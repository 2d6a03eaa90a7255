"""Extracts texts and labels from tables, and keeps count of the rows that are dropped."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_cell, format_names
from offlabel_core.io.text_files import open_text
from reprogramming.data.columns import Table, choose_label_column, choose_text_column
from reprogramming.data.options import DataSettings

_WITHHELD_LABEL = "-1"  # the convention of GLUE, Hugging Face and tensorflow-datasets


@dataclasses.dataclass(frozen=True)
class Records:
    """Texts that are not blank, in file order, with their labels.

    Attributes:
      labels: one per text; empty for a text with no label.
      notes: clauses for the description of what was read.
      dropped_counts: the number of dropped rows for each reason, such as "with no text".
    """

    texts: list[str]
    labels: list[str]
    notes: Sequence[str] = ()
    dropped_counts: Counter[str] = dataclasses.field(default_factory=Counter)

    @property
    def has_labels(self) -> bool:
        """Whether any label is neither blank nor -1."""
        return not set(self.labels) <= {"", _WITHHELD_LABEL}


def concatenate_records(parts: Sequence[Records]) -> Records:
    """Returns the records of all `parts` in order, with each distinct note once."""
    return Records(
        [text for part in parts for text in part.texts],
        [label for part in parts for label in part.labels],
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        sum((part.dropped_counts for part in parts), Counter()),
    )


def describe_records(records: Records) -> list[str]:
    """Returns clauses that state the row count, the columns used and the rows dropped."""
    row_count = len(records.texts) + records.dropped_counts.total()
    return [
        f"{row_count:,} rows",
        *records.notes,
        *(f"dropped {count:,} {reason}" for reason, count in records.dropped_counts.items()),
    ]


def create_records(texts: Iterable[str], label: str = "") -> Records:
    """Returns records that all have one `label`. Blank texts are dropped."""
    stripped_texts = [text.strip() for text in texts]
    kept_texts = list(filter(None, stripped_texts))
    dropped_counts = +Counter({"with no text": len(stripped_texts) - len(kept_texts)})
    return Records(kept_texts, [label] * len(kept_texts), dropped_counts=dropped_counts)


def read_lines(path: Path, settings: DataSettings) -> list[str]:
    """Returns the lines of a local text file, without surrounding white space."""
    with open_text(path, settings.encoding) as file:
        return [line.strip() for line in file]


def describe_columns(table: Table, text_index: int, label_index: int | None = None) -> list[str]:
    """Returns clauses that name the columns in use."""
    description = f"texts from column {format_names([table.columns[text_index]])}"
    if label_index is not None:
        description += f", labels from {format_names([table.columns[label_index]])}"
    return [*table.notes, description if table.has_header else f"no header, {description}"]


def read_cells(table: Table, index: int, setting: str) -> list[str]:
    """Returns a column as stripped strings. `setting` is the one that selects another column.

    Raises:
      InputError: a cell holds several values, or a value that is not text or a number.
    """
    cells: list[str] = []
    for value in table.read_column(index):
        if isinstance(value, list) and len(value) <= 1:  # as annotation tools store one label
            value = value[0] if value else None
        if isinstance(value, list | dict | bytes):
            raise InputError(
                f"{table.locate_row(len(cells))} of {table.source} has no single text or number "
                f"in {table.columns[index]!r}; keep one value per row, or set `{setting}`."
            )
        # JSON can encode half of a surrogate pair, which cannot be written as UTF-8.
        cells.append(format_cell(value).strip().encode(errors="replace").decode())
    return cells


def extract_records(
    table: Table, settings: DataSettings, *, require_column: bool, require_every_label: bool
) -> Records:
    """Returns the texts and labels of `table`.

    Args:
      require_column: whether to refuse a table whose label column is absent or ambiguous.
        Otherwise its labels are blank, and a note gives the cause.
      require_every_label: whether to refuse a table in which only some texts have a label.
    """
    text_index = choose_text_column(table, settings)
    texts = read_cells(table, text_index, "text_column")
    try:
        label_index = choose_label_column(table, settings, text_index)
        labels = read_cells(table, label_index, "label_column")
    except InputError as error:
        if require_column:
            raise
        records = create_records(texts)
        notes = describe_columns(table, text_index)
        if len(table.columns) > 1:
            notes.append(f"labels not read ({str(error).rstrip('.')})")
        return dataclasses.replace(records, notes=notes)
    header = table.columns[text_index], table.columns[label_index]
    class_names = table.class_names.get(header[1])
    names_by_id = {str(index): name for index, name in enumerate(class_names or ())}
    is_labelled = not set(labels) <= {"", _WITHHELD_LABEL}
    is_kept, dropped_counts = [True] * len(texts), Counter[str]()
    for index, (text, label) in enumerate(zip(texts, labels, strict=True)):
        if not text:
            reason = "with no text"
        elif table.has_header and (text, label) == header:  # files that were concatenated
            reason = "repeating the header"
        elif class_names and label == _WITHHELD_LABEL and is_labelled and require_every_label:
            reason = "with label -1"
        else:
            if not label and is_labelled and require_every_label:
                location = f"{table.locate_row(index)} of {table.source}"
                raise InputError(f"{location} has no label; label or remove it.")
            continue
        is_kept[index] = False
        dropped_counts[reason] += 1
    if class_names:
        names_by_id[_WITHHELD_LABEL] = ""
    require(any(is_kept), f"{table.source} has no texts in column {header[0]!r}.")
    return Records(
        list(itertools.compress(texts, is_kept)),
        [names_by_id.get(label, label) for label in itertools.compress(labels, is_kept)],
        describe_columns(table, text_index, label_index),
        dropped_counts,
    )
