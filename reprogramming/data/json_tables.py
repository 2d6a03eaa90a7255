"""Reads JSON and JSON Lines files as tables."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from offlabel_core.io.text_files import open_text
from reprogramming.data.columns import TEXT_COLUMN_NAMES, Table
from reprogramming.data.options import DataSettings

_NON_SPACE = re.compile(r"[^\s\ufeff]")


def read_json_values(path: Path, settings: DataSettings) -> list[object]:
    """Returns the top-level values of a file: one for JSON, and one per line for JSON Lines."""
    with open_text(path, settings.encoding) as file:
        content = file.read()
    decoder, values, offset = json.JSONDecoder(strict=False), [], 0
    while match := _NON_SPACE.search(content, offset):
        try:
            value, offset = decoder.raw_decode(content, match.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON ({error}); correct it.") from error
        values.append(value)
    require(values, f"{path} is empty.")
    return values


def read_json_table(path: Path, settings: DataSettings) -> Table:
    """Reads records, strings or rows, in a list or one per line, or an object of columns."""
    values = read_json_values(path, settings)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and isinstance(values[0], dict):
        values = _extract_records(path, values[0], settings)
    require(values, f"{path} has no records.")
    has_header = not isinstance(values[0], list)
    records: list[dict[str, object]] = []
    for value in values:
        if isinstance(value, dict) and has_header:
            records.append(value)
        elif isinstance(value, list) and not has_header:
            records.append({str(number): cell for number, cell in enumerate(value, 1)})
        elif isinstance(value, str | None) and has_header:
            records.append({settings.text_column or "text": value})
        else:
            raise InputError(
                f"Record {len(records) + 1} of {path} is not a JSON object; write one per text."
            )
    columns = list(dict.fromkeys(key for record in records for key in record))
    return Table(
        path,
        columns,
        read_column=lambda index: [record.get(columns[index]) for record in records],
        locate_row=lambda index: f"Record {index + 1}",
        has_header=has_header,
    )


def _extract_records(path: Path, document: dict, settings: DataSettings) -> list[object]:
    """Returns the records of a top-level object: wrapped in it, or in a layout of pandas."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _zip_records(path, list(map(str, document["columns"])), document["data"])
    text_names = {*TEXT_COLUMN_NAMES, (settings.text_column or "text").casefold()}
    if any(key.casefold() in text_names and isinstance(x, str) for key, x in document.items()):
        return [document]  # JSON Lines with one line
    record_lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    require(
        len(record_lists) <= 1,
        f"{path} has several lists of records ({format_names(list(record_lists))}); "
        "save each as a separate file.",
    )
    if record_lists:
        return next(iter(record_lists.values()))
    columns = list(document.values())
    if all(isinstance(column, list) for column in columns):
        require(
            len(set(map(len, columns))) <= 1,
            f"The lists in {path} differ in length; write one JSON object per text.",
        )
        return _zip_records(path, list(document), list(zip(*columns, strict=True)))
    if all(isinstance(column, dict) for column in columns):
        if not any(key.casefold() in text_names for key in document):
            return list(columns)  # keyed by row
        row_keys = dict.fromkeys(key for column in columns for key in column)
        return [{name: cells.get(key) for name, cells in document.items()} for key in row_keys]
    return [document]


def _zip_records(path: Path, columns: Sequence[str], rows: Sequence[object]) -> list[object]:
    records: list[object] = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) or len(row) != len(columns):
            raise InputError(f"Record {number} of {path} does not have one value per column.")
        records.append(dict(zip(columns, row, strict=True)))
    return records
