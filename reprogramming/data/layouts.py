"""Finds the splits, shards and classes in a directory of text data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError, require
from offlabel_core.io.tables import format_names
from offlabel_core.io.text_files import get_format_suffix, strip_compression_suffix
from reprogramming.data.formats import TABLE_READERS, find_table_reader
from reprogramming.data.options import DataSettings

_SPLIT_BY_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "eval"), "validation"),
}
_IGNORED_NAME = re.compile(
    r"\..*|~\$.*|__MACOSX|(readme|licen[cs]e)(\..*)?|thumbs\.db|desktop\.ini"
    r"|dataset_(infos?|dict)\.json|state\.json",
    re.IGNORECASE,
)
_SHARD_NUMBER = re.compile(r"-[0-9a-f]{8,}|\d+")  # the Hub may add a hash to each shard's name
_SHARD_COUNT = re.compile(r"-\d+-of-(\d+)")


class DataFile(NamedTuple):
    """A file of one split."""

    path: Path
    label: str | None = None  # of all its texts; None if the file has its own labels
    is_one_text: bool = False  # as opposed to one text per line


def find_splits(path: Path, settings: DataSettings) -> dict[str, list[Path]]:
    """Returns the entries of "train" and, where present, of "test" and "validation".

    A file, or a directory with no entry named after a split, is all "train".
    """
    if not path.is_dir():
        return {"train": [path]}
    entries = _list_entries(path)
    splits = defaultdict(list)
    for entry in entries:
        if split := _get_split_name(entry, settings):
            splits[split].append(entry)
    train_entries = splits.get("train", [])
    # Otherwise "train" is one class among others, such as "car" and "plane".
    if train_entries and (len(splits) > 1 or any(_is_table(x, settings) for x in train_entries)):
        return dict(splits)
    directories = [entry for entry in entries if entry.is_dir()]
    if len(directories) == 1 and not any(map(_has_data_suffix, entries)):
        return find_splits(directories[0], settings)  # such as data/ in a Hub repository
    return {"train": [path]}


def list_data_files(entries: Sequence[Path], settings: DataSettings) -> list[DataFile]:
    """Returns the files of one split, given its entries from `find_splits`.

    Raises:
      InputError: the entries are ambiguous, or a directory has no supported layout.
    """
    exact_entries = [entry for entry in entries if _get_stem(entry).lower() in _SPLIT_BY_WORD]
    entries = exact_entries or entries
    if len(entries) > 1 or not entries[0].is_dir():
        return _check_shards(entries)
    directory, entries = entries[0], _list_entries(entries[0])
    class_directories = [entry for entry in entries if entry.is_dir()]
    class_files = [entry for entry in entries if get_format_suffix(entry) == ".txt"]
    table_files = [entry for entry in entries if get_format_suffix(entry) in TABLE_READERS]
    if len(class_directories) >= 2:
        files = [
            DataFile(path, class_directory.name, is_one_text=True)
            for class_directory in class_directories
            for path in _list_entries(class_directory)
        ]
        tables = [file.path for file in files if get_format_suffix(file.path) in TABLE_READERS]
    elif len(class_files) >= 2:
        files = [DataFile(path, _get_stem(path)) for path in class_files]
        tables = [path for path in class_files if _is_table(path, settings)]
    elif table_files:
        return _check_shards(table_files)
    else:
        files, tables = [], []
    require(
        files,
        f"{directory} must hold tables, files named train and test, or a directory or a .txt file "
        "for each of at least two classes.",
    )
    if tables:
        raise InputError(
            f"{tables[0]} is a table or a fastText file, not plain text of one class; "
            "pass that file, or a directory with files named train and test."
        )
    labels = sorted({str(file.label) for file in files})
    require(
        not {"train", "test"} <= {split for label in labels for split in _find_split_words(label)},
        f"The classes of {directory} would be {format_names(labels)}; "
        "move the splits into directories named train and test.",
    )
    return files


def _check_shards(paths: Sequence[Path]) -> list[DataFile]:
    """Returns `paths` as data files if they are all the shards of one table, or a single file."""
    names = [path.name for path in paths]
    require(
        len({_SHARD_NUMBER.sub("", name) for name in names}) == 1,
        f"Cannot tell which of {format_names(names)} in {paths[0].parent} to read; "
        "pass one file, or a directory with one table for each of train and test.",
    )
    return [DataFile(path) for path in paths]


def describe_missing_shards(files: Sequence[DataFile]) -> list[str]:
    """Returns a clause if the names of `files` announce more shards than there are."""
    match = _SHARD_COUNT.search(files[0].path.name)
    if match and len(files) < int(match[1]):
        return [f"only {len(files)} of {int(match[1])} shards ({files[0].path.name})"]
    return []


def _list_entries(directory: Path) -> list[Path]:
    try:
        return sorted(x for x in directory.iterdir() if not _IGNORED_NAME.fullmatch(x.name))
    except OSError as error:
        raise InputError(f"Cannot read {directory}: {error.strerror}.") from error


def _get_stem(path: Path) -> str:
    return strip_compression_suffix(path).stem


def _has_data_suffix(path: Path) -> bool:
    return get_format_suffix(path) in (".txt", *TABLE_READERS)


def _is_table(path: Path, settings: DataSettings) -> bool:
    return path.is_file() and find_table_reader(path, settings) is not None


def _find_split_words(name: str) -> set[str]:
    words = re.findall(r"[a-z]+", name.lower())
    return {_SPLIT_BY_WORD[word] for word in words if word in _SPLIT_BY_WORD}


def _get_split_name(entry: Path, settings: DataSettings) -> str | None:
    """Returns the split of an entry such as `train/`, `sst_dev.tsv` or `cooking.valid`."""
    if entry.is_dir():
        return _SPLIT_BY_WORD.get(entry.name.lower())
    splits, suffix = _find_split_words(entry.name), get_format_suffix(entry)
    may_be_data = _has_data_suffix(entry) or not suffix or suffix[1:] in _SPLIT_BY_WORD
    if len(splits) != 1 or not may_be_data:
        return None
    is_split = _get_stem(entry).lower() in _SPLIT_BY_WORD or _is_table(entry, settings)
    return splits.pop() if is_split else None
