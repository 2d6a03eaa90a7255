"""Reads a sample of a victim's normal inputs, and the tokens that a program may send to it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from offlabel_core.errors import InputError, require
from offlabel_core.io.text_files import get_format_suffix, open_text
from reprogramming.data import layouts
from reprogramming.data.files import merge_label_spellings, read_data_files
from reprogramming.data.formats import TABLE_READERS
from reprogramming.data.json_tables import read_json_values
from reprogramming.data.options import DataSettings
from reprogramming.data.records import describe_records
from reprogramming.data.sources import check_file_sizes, get_local_path
from reprogramming.data.task import (
    MAX_VOCABULARY,
    choose_tokeniser,
    describe_classes,
    format_description,
)
from reprogramming.data.vocabulary import Tokeniser, Vocabulary

_SPECIAL_TOKEN = re.compile(r"\[(PAD|UNK|CLS|SEP|MASK|unused\d+)\]|<(pad|unk|/?s|mask)>", re.I)
_TOKEN_AND_NUMBER = re.compile(r".+[,;\t ]-?\d+(\.\d+)?|\d+[,;\t ].+")


class Traffic(NamedTuple):
    """A victim's normal inputs, in file order, with repeats and without blank texts."""

    texts: list[str]
    labels: list[str | None] | None  # None for an unlabelled text, or if no text has a label
    description: str  # one line on what was read


def read_traffic(location: str | Path, settings: DataSettings = DataSettings()) -> Traffic:
    """Reads texts, one per line or from a table, with their labels if the table has any.

    An absent or ambiguous label column is not an error; the description states it. Of a directory
    with splits, only the training split is read.

    Raises:
      InputError: the file is unreadable, too large or empty, or its text column is ambiguous.
    """
    path = get_local_path(location)
    files = layouts.list_data_files(layouts.find_splits(path, settings)["train"], settings)
    check_file_sizes(path, [file.path for file in files], settings)
    records = read_data_files(files, settings, require_column=False, require_every_label=False)
    require(records.texts, f"{location} holds no texts.")
    notes = describe_records(records)
    if not records.has_labels:
        return Traffic(records.texts, None, format_description(location, [*notes, "no labels"]))
    [records], merge_notes = merge_label_spellings([records], settings)
    notes += [describe_classes(sorted(set(records.labels) - {""})), *merge_notes]
    if unlabelled_count := records.labels.count(""):
        notes.append(f"{unlabelled_count:,} with no label")
    labels = [label or None for label in records.labels]
    return Traffic(records.texts, labels, format_description(location, notes))


def build_traffic_vocabulary(texts: Sequence[str], token_level: str | None = None) -> Vocabulary:
    """Returns the most frequent tokens of `texts`, spelled exactly as they are there.

    Words end only at white space and keep their case, because the victim's own tokenizer is
    unknown: it may not recognise `e - mail` or `urgent` where the traffic has `e-mail` or `URGENT`.
    """
    tokeniser = Tokeniser(choose_tokeniser(texts, token_level).level)
    return Vocabulary.build(texts, tokeniser, max_size=MAX_VOCABULARY)


def read_vocabulary(location: str | Path, settings: DataSettings = DataSettings()) -> Vocabulary:
    """Reads tokens, one per line or as a JSON list, and keeps their order and spelling.

    The tokens are characters if none is longer than one. Special tokens such as `[PAD]` and
    repeated tokens are skipped.

    Raises:
      InputError: the file is unreadable or empty, or an entry is not exactly one token.
    """
    path = get_local_path(location)
    check_file_sizes(path, [path], settings)
    entries = [entry.strip() or entry[:1] for entry in _read_entries(path, settings) if entry]
    tokens = [entry for entry in dict.fromkeys(entries) if not _SPECIAL_TOKEN.fullmatch(entry)]
    require(
        len(tokens) < 3 or not all(map(_TOKEN_AND_NUMBER.fullmatch, tokens[1:])),
        f"{location} has a number beside each token; keep only the tokens, one per line.",
    )
    has_words = any(len(token) > 1 for token in tokens)
    tokeniser = Tokeniser(settings.token_level or ("word" if has_words else "character"))
    tokens = [token for token in tokens if tokeniser.split(token)]
    require(tokens, f"{location} holds no tokens; write one per line.")
    return Vocabulary(tuple(tokens), tokeniser)


def _read_entries(path: Path, settings: DataSettings) -> list[str]:
    suffix = get_format_suffix(path)
    if suffix == ".json":
        tokens, *other_values = read_json_values(path, settings)
        if isinstance(tokens, list) and not other_values and set(map(type, tokens)) <= {str}:
            return tokens
    elif suffix in (".csv", ".tsv") or suffix not in TABLE_READERS:
        with open_text(path, settings.encoding) as file:
            return [line.rstrip("\r\n") for line in file]
    raise InputError(f"{path} must be a text file with one token per line, or a JSON list of them.")
