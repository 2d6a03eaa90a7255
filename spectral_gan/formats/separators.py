"""Refuses tables in which a point or comma could mark either decimals or thousands."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from offlabel_core.errors import require
from offlabel_core.io.tables import SPREADSHEET_SUFFIXES
from offlabel_core.io.text_files import get_format_suffix, open_text

_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_HUNDREDS = re.compile(r"[1-9]\d\d")
_SAMPLE_LINE_COUNT = 20


@dataclasses.dataclass
class SeparatorEvidence:
    """What the numbers of a table have shown about its points and commas."""

    examples: dict[str, str] = dataclasses.field(default_factory=dict)  # the first cell with each
    decimal_marks: set[str] = dataclasses.field(default_factory=set)  # seen not to group thousands
    has_hundreds: bool = False  # whole numbers, such as 950 beside 1.050

    def add_cells(self, number_cells: Sequence[str]) -> None:
        """Records the marks in one row."""
        joined = "".join(number_cells)
        for mark in ".,":
            if mark in joined and mark not in self.decimal_marks:
                marked_cells = [cell for cell in number_cells if mark in cell]
                self.examples.setdefault(mark, marked_cells[0])
                if not all(map(_GROUPED_NUMBER.fullmatch, marked_cells)):
                    self.decimal_marks.add(mark)
        if not self.decimal_marks and not self.has_hundreds:
            self.has_hundreds = any(map(_HUNDREDS.fullmatch, number_cells))

    def require_unambiguous(self, path: Path, encoding: str) -> None:
        """Raises `InputError` unless the table's one mark can be read as the decimal mark."""
        if "," in self.examples:
            mark, is_decimal = ",", "," in self.decimal_marks and "." not in self.examples
        elif "." in self.examples and "." not in self.decimal_marks:
            is_typed = get_format_suffix(path) in SPREADSHEET_SUFFIXES
            mark = "."
            is_decimal = is_typed or not (self.has_hundreds or _has_semicolons(path, encoding))
        else:
            return
        require(
            is_decimal,
            f"The {mark!r} in numbers of {path} such as {self.examples[mark]} may mark thousands "
            "or decimals; save it as a spreadsheet, or comma-separated without digit grouping.",
        )


def _has_semicolons(path: Path, encoding: str) -> bool:
    """Semicolons separate cells in the locales that group thousands with a point."""
    with open_text(path, encoding) as file:
        lines = list(itertools.islice(file, _SAMPLE_LINE_COUNT))
    return 2 * sum(";" in line for line in lines) > len(lines)
