"""A text classification task: three encoded splits, a vocabulary and class names."""

import dataclasses
import functools
import json
import logging
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import require
from offlabel_core.io import paths
from offlabel_core.io.hashing import compute_fingerprint
from offlabel_core.io.tables import format_names
from reprogramming.data.options import MAX_TEXT_LENGTH
from reprogramming.data.splits import Example, make_clean_splits
from reprogramming.data.vocabulary import UNKNOWN, RaggedTokens, Tokeniser, Vocabulary

MAX_CLASSES = 1000
MAX_VOCABULARY = 10_000
CHARACTERS = Tokeniser("character")
WORDS = Tokeniser("word", lowercase=True, split_punctuation=True)

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, which have no spaces between words.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_MAX_MEAN_WORD_LENGTH = 15
_MAX_MEAN_SEGMENTED_WORD_LENGTH = 5  # in an unspaced script, after a word segmenter
_SAMPLE_TEXT_COUNT = 2000
_MAX_UNKNOWN_FRACTION = 0.9
_MIN_TOKENS_FOR_UNKNOWN_CHECK = 20

_logger = logging.getLogger(__name__)


class Split(NamedTuple):
    """The texts of one split, with their labels and token ids."""

    texts: Sequence[str]
    labels: np.ndarray  # [n] int32 indices into `class_names`
    rows: RaggedTokens
    class_names: tuple[str, ...] = ()  # the task's


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Training, validation and test splits, none of them empty.

    Attributes:
      max_length: the length of the longest row of any split. Every row has at least one token.
      leaky: whether the splits follow the paper's protocol, which overstates test accuracy.
      notes: clauses on the source, and on what was dropped, merged or truncated.
    """

    name: str
    class_names: tuple[str, ...]
    vocabulary: Vocabulary
    max_length: int
    train: Split
    validation: Split
    test: Split
    leaky: bool
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the encoded splits, the vocabulary and the class names."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        arrays = {}
        for name, split in splits.items():
            arrays[f"{name}/labels"] = split.labels
            arrays[f"{name}/lengths"] = split.rows.lengths
            arrays[f"{name}/ids"] = split.rows.ids
        header = json.dumps([self.class_names, self.vocabulary.to_json()])
        return compute_fingerprint(header, arrays)[:16]

    @property
    def unknown_fraction(self) -> float:
        """The fraction of test tokens that are not in the vocabulary."""
        return float(np.mean(self.test.rows.ids == UNKNOWN))

    @property
    def description(self) -> str:
        """One line on what was read: rows, columns, classes, splits and changes."""
        split_sizes = (
            f"{len(self.train.labels):,} training, {len(self.validation.labels):,} validation and "
            f"{len(self.test.labels):,} test texts of up to {self.max_length:,} "
            f"{self.vocabulary.tokeniser.level}s"
        )
        unknown = f"{self.unknown_fraction:.0%} of test tokens unknown"
        clauses = [*self.notes, describe_classes(self.class_names), split_sizes, unknown]
        return format_description(self.name, clauses)


def format_description(source: str | Path, clauses: Iterable[str]) -> str:
    """Returns the sentence that tells the user what was read from `source`."""
    name = paths.format_path(source) if isinstance(source, Path) else source
    return f"Read {name}: {'; '.join(clauses)}."


def describe_classes(class_names: Sequence[str]) -> str:
    """Returns a clause with the number of classes and the first few names."""
    noun = "class" if len(class_names) == 1 else "classes"
    return f"{len(class_names):,} {noun} ({format_names(class_names, limit=6)})"


def choose_tokeniser(texts: Sequence[str], level: str | None = None) -> Tokeniser:
    """Returns the tokeniser for `level`, or for None the one that suits `texts`.

    That is lower-case words and punctuation if spaces separate the words of at least half of the
    texts, and otherwise characters, as for names, DNA, Chinese or Thai.
    """
    if level is None:
        sample = [text for text in texts[:: len(texts) // _SAMPLE_TEXT_COUNT + 1] if text.strip()]
        has_words = sample and statistics.mean(map(_has_spaced_words, sample)) >= 0.5
        level = "word" if has_words else "character"
    return WORDS if level == "word" else Tokeniser(level)


def _has_spaced_words(text: str) -> bool:
    words = text.split()
    character_count = sum(map(len, words))
    is_unspaced = 2 * len(_UNSPACED_SCRIPT.findall(text)) > character_count
    max_mean_length = _MAX_MEAN_SEGMENTED_WORD_LENGTH if is_unspaced else _MAX_MEAN_WORD_LENGTH
    return len(words) > 1 and character_count < max_mean_length * len(words)


def encode_task(
    name: str,
    splits: Sequence[Sequence[Example]],
    tokeniser: Tokeniser,
    *,
    max_length: int,
    min_count: int = 1,
    leaky: bool = False,
    vocabulary_split_count: int = 1,
    notes: Sequence[str] = (),
) -> Task:
    """Encodes training, validation and test `splits` as a task.

    Args:
      max_length: the rows of every split are truncated to this many tokens.
      min_count: tokens that occur less often are unknown.
      vocabulary_split_count: the vocabulary comes from this many of the first splits.

    Raises:
      InputError: a split is empty, or the number of classes is out of range.
    """
    class_names = tuple(sorted({label for split in splits for _, label in split}))
    require(
        2 <= len(class_names) <= MAX_CLASSES,
        f"{name} needs from 2 to {MAX_CLASSES:,} classes but has {describe_classes(class_names)}; "
        "check its labels, or `label_column`.",
    )
    require(
        all(splits),
        f"{name} has too few distinct texts in each class to fill training, validation and "
        "test splits; add examples, or check `label_column`.",
    )
    class_ids = {label: index for index, label in enumerate(class_names)}
    vocabulary_texts = (text for split in splits[:vocabulary_split_count] for text, _ in split)
    vocabulary = Vocabulary.build(vocabulary_texts, tokeniser, min_count, MAX_VOCABULARY)

    def encode_split(examples: Sequence[Example]) -> Split:
        texts = [text for text, _ in examples]
        labels = np.array([class_ids[label] for _, label in examples], np.int32)
        return Split(texts, labels, vocabulary.encode(texts, max_length), class_names)

    train, validation, test = map(encode_split, splits)
    longest = max(int(split.rows.lengths.max()) for split in (train, validation, test))
    return Task(name, class_names, vocabulary, longest, train, validation, test, leaky, (*notes,))


def build_clean_task(
    name: str,
    examples: Sequence[Example],
    test_examples: Sequence[Example] | None,
    tokeniser: Tokeniser | None,
    *,
    max_length: int,
    min_count: int = 1,
    notes: Sequence[str] = (),
) -> Task:
    """Truncates, splits and encodes a user's examples. See `make_task` for the arguments."""
    require(
        1 <= max_length <= MAX_TEXT_LENGTH,
        f"max_length must be from 1 to {MAX_TEXT_LENGTH:,}, not {max_length}.",
    )
    is_tokeniser_given = tokeniser is not None
    tokeniser = tokeniser or choose_tokeniser([text for text, _ in examples])
    notes, example_count = list(notes), len(examples) + len(test_examples or ())
    # Truncating first keeps texts that become equal in one split.
    examples, truncated_count = _truncate_examples(examples, tokeniser, max_length)
    if test_examples is not None:
        _check_test_classes(name, examples, test_examples)
        test_examples, test_count = _truncate_examples(test_examples, tokeniser, max_length)
        truncated_count += test_count
    if truncated_count:
        notes.append(f"truncated {truncated_count:,} to {max_length:,} tokens")
    splits = make_clean_splits(examples, test_examples)
    if dropped_count := example_count - sum(map(len, splits)):
        notes.append(f"dropped {dropped_count:,} as duplicates")
    task = encode_task(
        name, splits, tokeniser, max_length=max_length, min_count=min_count, notes=notes
    )
    _check_unknown_fraction(task, is_tokeniser_given)
    return task


def _truncate_examples(
    examples: Sequence[Example], tokeniser: Tokeniser, max_length: int
) -> tuple[list[Example], int]:
    """Returns the examples with at most `max_length` tokens each, and how many were truncated."""
    truncated_examples, truncated_count = [], 0
    for text, label in examples:
        if len(text) > max_length and len(tokens := tokeniser.split(text)) > max_length:
            text = tokeniser.join(tokens[:max_length])
            truncated_count += 1
        truncated_examples.append((text, label))
    return truncated_examples, truncated_count


def _check_test_classes(
    name: str, examples: Sequence[Example], test_examples: Sequence[Example]
) -> None:
    training_classes = {label for _, label in examples}
    absent_classes = {label for _, label in test_examples} - training_classes
    require(
        not absent_classes,
        f"The test classes {format_names(sorted(absent_classes))} of {name} are absent from its "
        f"training split, which has {format_names(sorted(training_classes))}; "
        "use the same labels in both.",
    )


def _check_unknown_fraction(task: Task, is_tokeniser_given: bool) -> None:
    """Refuses a task whose test tokens are nearly all unknown; warns if the user chose them."""
    has_enough_tokens = len(task.test.rows.ids) >= _MIN_TOKENS_FOR_UNKNOWN_CHECK
    if has_enough_tokens and task.unknown_fraction >= _MAX_UNKNOWN_FRACTION:
        level = task.vocabulary.tokeniser.level
        cause = (
            f"{task.unknown_fraction:.0%} of the test {level}s of {task.name} "
            "are not in its training vocabulary"
        )
        require(
            is_tokeniser_given,
            f"{cause}; check that the splits have one language, or set `token_level`"
            + (" to character." if level == "word" else "."),
        )
        _logger.warning("%s, so test accuracy will be near chance.", cause)


def make_task(
    texts: Iterable[str],
    labels: Iterable[object],
    *,
    name: str = "task",
    test: tuple[Iterable[str], Iterable[object]] | None = None,
    tokeniser: Tokeniser | None = None,
    min_count: int = 1,
    max_length: int = MAX_TEXT_LENGTH,
) -> Task:
    """Builds a task with stratified splits that share no text. Blank and repeated rows are dropped.

    Args:
      labels: one per text. The class names are their sorted strings.
      test: the texts and labels of a fixed test split; by default a fifth is held out.
      tokeniser: by default, the result of `choose_tokeniser`.
      min_count: tokens that occur less often in the training split are unknown.
      max_length: longer texts are truncated to this many tokens, in every split.

    Raises:
      InputError: the examples are too few or lack labels, a test class is absent from training, or
        nearly all test tokens are unknown to the default tokeniser.
    """
    return build_clean_task(
        name,
        _zip_examples(texts, labels),
        None if test is None else _zip_examples(*test),
        tokeniser,
        max_length=max_length,
        min_count=min_count,
    )


def _zip_examples(texts: Iterable[str], labels: Iterable[object]) -> list[Example]:
    texts, labels = list(texts), list(labels)
    require(len(texts) == len(labels), f"There are {len(texts)} texts but {len(labels)} labels.")
    require(all(isinstance(text, str) for text in texts), "Every text must be a string.")
    require(
        all(label is not None and label == label for label in labels),  # NaN differs from itself
        "Some labels are missing; remove those rows or label them.",
    )
    pairs = zip(texts, labels, strict=True)
    return [(str(text), str(label)) for text, label in pairs if text.strip()]
