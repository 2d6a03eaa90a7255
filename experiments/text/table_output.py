"""Formats the results of the text experiments as Markdown and CSV tables."""

import csv
import io
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from offlabel_core.io import files

Record = Mapping[str, object]  # one row of `table.csv`, by column name
Table = Sequence[Sequence[str]]  # the header, and then the rows

_FORMULA_PREFIXES = ("=", "+", "-", "@")


class AccuracySummary(NamedTuple):
    """The mean and the sample standard deviation of an accuracy over seeds, in percent."""

    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.deviation:.1f}"


def summarise_accuracies(accuracies: Sequence[float]) -> AccuracySummary:
    """Summarises accuracies in [0, 1]. The deviation of a single value is 0."""
    deviation = statistics.stdev(accuracies) if len(accuracies) > 1 else 0.0
    return AccuracySummary(100 * statistics.fmean(accuracies), 100 * deviation)


def format_markdown_table(table: Table) -> list[str]:
    """Returns the lines of a Markdown table. Cells are not escaped."""
    return tabulate(table, "firstrow", "github", disable_numparse=True).splitlines()


def escape_markdown(text: str) -> str:
    """Escapes `text` so that Markdown renders it literally."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def write_csv(path: Path, records: Sequence[Record]) -> None:
    """Writes `records` as CSV, escaping text that a spreadsheet would evaluate as a formula."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(records[0]) if records else [], lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({column: _escape_formula(value) for column, value in record.items()})
    files.write_text(path, buffer.getvalue())


def _escape_formula(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value
