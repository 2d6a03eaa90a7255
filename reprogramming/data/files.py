"""Reads a user's labelled texts from a file or a directory."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import describe_merged_labels, get_canonical_spellings
from reprogramming.data import layouts
from reprogramming.data.formats import find_table_reader
from reprogramming.data.options import DataSettings
from reprogramming.data.records import (
    Records,
    concatenate_records,
    create_records,
    describe_records,
    extract_records,
    read_lines,
)
from reprogramming.data.sources import check_file_sizes, get_local_path
from reprogramming.data.splits import Example


class Dataset(NamedTuple):
    """Labelled texts before they are split and encoded."""

    examples: list[Example]
    test_examples: list[Example] | None  # None if the source has no labelled test split
    notes: list[str]  # clauses for the description of what was read


def read_dataset(location: str | Path, settings: DataSettings) -> Dataset:
    """Reads a table, or a directory in one of the layouts that `layouts` recognises."""
    path = get_local_path(location)
    splits = layouts.find_splits(path, settings)
    read_files: list[Path] = []

    def read_split(split: str) -> Records:
        files = layouts.list_data_files(splits[split], settings)
        read_files.extend(file.path for file in files)
        check_file_sizes(path, read_files, settings)
        return read_data_files(files, settings, split == "train", require_every_label=True)

    return assemble_dataset(location, splits, read_split, settings)


def assemble_dataset(
    source: str | Path,
    split_names: Collection[str],
    read_split: Callable[[str], Records],
    settings: DataSettings,
) -> Dataset:
    """Reads "train", and as the test split the first of "test" and "validation" with labels.

    Variant spellings of a label are merged unless `settings.exact_labels` is set.
    """
    parts, notes = [read_split("train")], []
    require(parts[0].has_labels, f"The labels of {source} are all blank or -1; set `label_column`.")
    for split in "test", "validation":
        if split not in split_names:
            continue
        if len(parts) == 2:
            notes.append(f"ignored the {split} split")
        elif (records := read_split(split)).has_labels:
            require(
                all(records.labels),
                f"Part of the {split} split of {source} has no labels; label or remove it.",
            )
            parts.append(records)
            notes.append(f"testing on the {split} split")
        else:
            notes.append(f"the {split} split has no labels")
    require(all(parts[0].labels), f"Part of {source} has no labels; label or remove it.")
    parts, merge_notes = merge_label_spellings(parts, settings)
    train, *test = (list(zip(part.texts, part.labels, strict=True)) for part in parts)
    notes = [*describe_records(concatenate_records(parts)), *notes, *merge_notes]
    return Dataset(train, test[0] if test else None, notes)


def merge_label_spellings(
    parts: list[Records], settings: DataSettings
) -> tuple[list[Records], list[str]]:
    """Returns `parts` with one spelling for each label, and a clause if any were merged."""
    if settings.exact_labels:
        return parts, []
    spellings = get_canonical_spellings(label for part in parts for label in part.labels)
    return (
        [dataclasses.replace(part, labels=[spellings[x] for x in part.labels]) for part in parts],
        [f"{note} (`exact_labels` keeps them apart)" for note in describe_merged_labels(spellings)],
    )


def read_data_files(
    files: Sequence[layouts.DataFile],
    settings: DataSettings,
    require_column: bool,
    require_every_label: bool,
) -> Records:
    """Returns the records of all `files`. The other arguments are those of `extract_records`."""

    def read_file(file: layouts.DataFile) -> Records:
        if file.label is None and (read_table := find_table_reader(file.path, settings)):
            return extract_records(
                read_table(file.path, settings),
                settings,
                require_column=require_column,
                require_every_label=require_every_label,
            )
        if file.label is None and require_column:
            raise InputError(
                f"{file.path} has no labels; pass a table (CSV, TSV, Excel, JSON or Parquet), a "
                "fastText file, or a directory with a subdirectory or a .txt file for each class."
            )
        lines = read_lines(file.path, settings)
        texts = [" ".join(filter(None, lines))] if file.is_one_text else lines
        return create_records(texts, file.label or "")

    records = concatenate_records([read_file(file) for file in files])
    notes = [*records.notes, *layouts.describe_missing_shards(files)]
    return dataclasses.replace(records, notes=notes)
