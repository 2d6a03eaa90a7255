"""Recognises the format of a user's file and reads it as a table."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from offlabel_core.errors import InputError, require
from offlabel_core.io import tables
from offlabel_core.io.delimited import count_header_names
from offlabel_core.io.text_files import get_format_suffix, open_binary, open_text
from reprogramming.data.columns import TEXT_COLUMN_NAMES, Table, get_header_names, is_number
from reprogramming.data.json_tables import read_json_table
from reprogramming.data.options import DataSettings
from reprogramming.data.sources import check_size

TableReader = Callable[[Path, DataSettings], Table]

_UNSUPPORTED_SUFFIXES = (
    *(".7z", ".arrow", ".db", ".doc", ".docx", ".feather", ".h5", ".npy", ".npz", ".pdf"),
    *(".pickle", ".pkl", ".rar", ".rtf", ".sqlite", ".tar", ".tgz", ".xml", ".zip", ".zst"),
)
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_MARKDOWN_FENCE = "```"
_SAMPLE_LENGTH = 2**16  # characters
_MIN_TAB_SEPARATED_LINES = 5


def read_delimited_table(path: Path, settings: DataSettings) -> Table:
    """Reads delimited text or a spreadsheet, with or without a header. Blank rows are kept."""
    numbered_rows = tables.read_rows(
        path, settings.encoding, header_names=get_header_names(settings), keep_blank_rows=True
    )
    line_numbers, rows = map(list, zip(*numbered_rows, strict=True))
    notes = [f"the table starts at line {line_numbers[0]}"] if line_numbers[0] > 1 else []
    if len(rows) > 1 and "".join(rows[-1]) == _MARKDOWN_FENCE:  # the opening one is a title
        del rows[-1], line_numbers[-1]
        notes.append("dropped a closing Markdown fence")
    has_header = _has_header(path, rows, settings)
    columns = [str(index + 1) for index in range(len(rows[0]))]
    if has_header:
        columns = rows.pop(0)
        del line_numbers[0]
    return Table(
        path,
        columns,
        read_column=lambda index: [row[index] for row in rows],
        locate_row=lambda index: f"Line {line_numbers[index]}",
        has_header=has_header,
        notes=notes,
    )


def _has_header(path: Path, rows: Sequence[list[str]], settings: DataSettings) -> bool:
    """Returns whether the first row is a header: data has numbers, or labels that recur."""
    first_row, header_names = rows[0], get_header_names(settings)
    unique_cells = [
        cell
        for index, cell in enumerate(first_row)
        if not any(row[index] == cell and row != first_row for row in rows)
    ]
    if count_header_names(unique_cells, header_names):
        return True
    named_cells = list(filter(None, first_row))
    if named_cells == [str(index) for index in range(len(named_cells))]:
        return True  # the default column names of pandas
    if len(first_row) == 1:
        require(
            settings.text_column == "1",
            f"Cannot tell whether the first row of {path}, {tables.format_names(first_row)}, is a "
            "header; if so, set `text_column` to it, and if it is a text, set `text_column=1`.",
        )
        return False
    return all(cell in unique_cells and not is_number(cell) for cell in named_cells)


def read_fasttext_table(path: Path, settings: DataSettings) -> Table:
    """Reads fastText's format, in which a token `__label__NAME` gives the label of its line."""
    with open_text(path, settings.encoding) as file:
        lines = list(file)
    cells = (
        [_FASTTEXT_LABEL.sub("", line) for line in lines],
        [_FASTTEXT_LABEL.findall(line) for line in lines],
    )
    return Table(
        path,
        [settings.text_column or "text", settings.label_column or "label"],
        read_column=cells.__getitem__,
        locate_row=lambda index: f"Line {index + 1}",
        notes=["fastText format"],
    )


def read_parquet_table(path: Path, settings: DataSettings) -> Table:
    """Reads a Parquet file one column at a time, with the class names in its metadata."""
    import pyarrow
    import pyarrow.parquet

    @contextlib.contextmanager
    def open_parquet() -> Iterator[pyarrow.parquet.ParquetFile]:
        with open_binary(path) as file:
            try:
                yield pyarrow.parquet.ParquetFile(file)
            except (pyarrow.ArrowException, OSError, UnicodeError) as error:
                raise InputError(
                    f"{path} is not a readable Parquet file ({type(error).__name__}); "
                    "download or export it again."
                ) from error

    def read_column(index: int) -> list[object]:
        cells, byte_count = [], 0
        with open_parquet() as file:
            for batch in file.iter_batches(1024, columns=[schema.names[index]]):
                byte_count += batch.nbytes
                check_size(path, byte_count, settings)
                cells += batch.column(0).to_pylist()
        return cells

    with open_parquet() as file:
        schema = file.schema_arrow
    class_names = _parse_class_names((schema.metadata or {}).get(b"huggingface", b"{}"))
    return Table(path, schema.names, read_column, class_names=class_names)


def _parse_class_names(metadata: bytes) -> dict[str, list[str]]:
    """Returns the names of each ClassLabel feature, as Hugging Face `datasets` stores them."""
    try:
        return {
            column: list(map(str, feature["names"]))
            for column, feature in json.loads(metadata)["info"]["features"].items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}  # the ids are still valid labels


TABLE_READERS: dict[str, TableReader] = {
    **dict.fromkeys(tables.TABLE_SUFFIXES, read_delimited_table),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json_table),
    ".parquet": read_parquet_table,
}


def find_table_reader(path: Path, settings: DataSettings) -> TableReader | None:
    """Returns the reader for a local file, or None if the file has one text per line.

    The suffix decides. A file with another suffix, such as .txt, is a table if it starts with a
    fastText label, a header or a JSON record, or if all its first lines have equally many tabs.

    Raises:
      InputError: the suffix is that of an unsupported format.
    """
    suffix = get_format_suffix(path)
    if suffix in TABLE_READERS:
        return TABLE_READERS[suffix]
    require(
        suffix not in _UNSUPPORTED_SUFFIXES,
        f"{suffix} files such as {path} are not supported; extract it, or convert it to CSV, "
        "JSON or Parquet.",
    )
    with open_text(path, settings.encoding) as file:
        sample = file.read(_SAMPLE_LENGTH)
    lines = re.split(r"[\r\n]+", sample.strip())
    if len(sample) == _SAMPLE_LENGTH and len(lines) > 1:
        del lines[-1]  # incomplete
    if _FASTTEXT_LABEL.search(lines[0]):
        return read_fasttext_table
    if _is_json_record(lines[0]):
        return read_json_table
    first_cells, header_names = re.split(r"[,;\t|]", lines[0]), get_header_names(settings)
    if count_header_names(first_cells, header_names) >= 2:
        return read_delimited_table
    tab_counts = {line.strip().count("\t") for line in lines}
    if len(lines) >= _MIN_TAB_SEPARATED_LINES and len(tab_counts) == 1 and 0 not in tab_counts:
        return read_delimited_table
    return None


def _is_json_record(line: str) -> bool:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and count_header_names(value, TEXT_COLUMN_NAMES) > 0
