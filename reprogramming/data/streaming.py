"""Streams unlabelled texts from a file: exactly one for each line or table row, even if blank."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import require
from offlabel_core.io.text_files import open_text
from reprogramming.data.columns import choose_text_column
from reprogramming.data.formats import find_table_reader
from reprogramming.data.options import DataSettings
from reprogramming.data.records import describe_columns, read_cells
from reprogramming.data.sources import check_file_sizes, get_local_path

MAX_LINE_LENGTH = 10_000_000  # characters


class TextStream(NamedTuple):
    """Texts in file order."""

    texts: Iterable[str]
    notes: list[str]  # clauses for the description of what was read


def open_text_stream(location: str | Path, settings: DataSettings = DataSettings()) -> TextStream:
    """Opens a file of texts. Lines are read lazily, with no size limit; a table is read at once.

    Raises:
      InputError: the file is unreadable, or a table is too large or has no clear text column.
    """
    path = get_local_path(location)
    read_table = find_table_reader(path, settings)
    if read_table is None:
        return TextStream(_stream_lines(path, settings), ["one text per line"])
    check_file_sizes(path, [path], settings)
    table = read_table(path, settings)
    index = choose_text_column(table, settings)
    return TextStream(read_cells(table, index, "text_column"), describe_columns(table, index))


def _stream_lines(path: Path, settings: DataSettings) -> Iterator[str]:
    with open_text(path, settings.encoding) as file:
        for line_number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            require(
                len(line) <= MAX_LINE_LENGTH,
                f"Line {line_number} of {path} has over {MAX_LINE_LENGTH:,} characters; "
                "write one text per line.",
            )
            yield line.strip()


def batch_texts(texts: Iterable[str], batch_length: int, min_length: int) -> Iterator[list[str]]:
    """Yields lists of about `batch_length` characters, where a text counts as >= `min_length`."""
    batch: list[str] = []
    character_count = 0
    for text in texts:
        batch.append(text)
        character_count += max(len(text), min_length)
        if character_count >= batch_length:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch
