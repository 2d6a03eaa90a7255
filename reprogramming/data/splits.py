"""Partitions labelled texts into splits. The partition depends only on the data, not on a seed."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Example = tuple[str, str]  # text, class name

TEST_FRACTION = 0.2
_MAX_VALIDATION_SIZE = 2000
_TARGET_VALIDATION_SIZE = 100  # of small sets


class ExampleSplits(NamedTuple):
    """The examples of each split, shuffled."""

    train: list[Example]
    validation: list[Example]
    test: list[Example]


def get_duplicate_key(text: str) -> str:
    """Returns a key that is equal for texts that differ only in case, spacing or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def get_validation_size(example_count: int) -> int:
    """Returns a tenth of `example_count`, at most 2,000; up to a fifth in order to reach 100."""
    small_set_size = min(example_count // 5, _TARGET_VALIDATION_SIZE)
    return min(max(example_count // 10, small_set_size, 1), _MAX_VALIDATION_SIZE)


def shuffle_texts(items: Sequence[T]) -> list[T]:
    """Returns `items` in a pseudo-random order that depends only on their number."""
    # RandomState's stream is frozen across NumPy versions; Generator's is not.
    return [items[index] for index in np.random.RandomState(0).permutation(len(items))]


def hold_out(examples: Sequence[Example], size: int) -> tuple[list[Example], list[Example]]:
    """Returns the remaining examples and about `size` held-out ones, stratified by class.

    Duplicate texts stay on one side, and every class keeps at least one remaining example.
    """
    duplicate_groups = defaultdict(list)
    for text, label in shuffle_texts(examples):
        duplicate_groups[get_duplicate_key(text)].append((text, label))
    groups_by_class = defaultdict(list)
    for group in duplicate_groups.values():
        _, first_label = group[0]
        groups_by_class[first_label].append(group)
    # Sorting groups by their quantile within their class interleaves the classes in proportion.
    ranked_groups = sorted(
        ((index + 0.5) / len(groups), label, group)
        for label, groups in groups_by_class.items()
        for index, group in enumerate(groups[:-1])
    )
    remaining = [example for groups in groups_by_class.values() for example in groups[-1]]
    held_out: list[Example] = []
    for _, _, group in ranked_groups:
        (held_out if len(held_out) < size else remaining).extend(group)
    return shuffle_texts(remaining), shuffle_texts(held_out)


def make_clean_splits(
    examples: Sequence[Example], test_examples: Sequence[Example] | None = None
) -> ExampleSplits:
    """Returns splits that share no text, without blank texts and repeated `examples`.

    Args:
      test_examples: a fixed test split. Its texts are removed from `examples`. By default a
        stratified fifth of `examples` is held out.
    """
    remaining = sorted({(text, label) for text, label in examples if text.strip()})
    if test_examples is None:
        remaining, test = hold_out(remaining, max(1, round(TEST_FRACTION * len(remaining))))
    else:
        test = shuffle_texts([(text, label) for text, label in test_examples if text.strip()])
        test_keys = {get_duplicate_key(text) for text, _ in test}
        remaining = [row for row in remaining if get_duplicate_key(row[0]) not in test_keys]
    train, validation = hold_out(remaining, get_validation_size(len(remaining)))
    return ExampleSplits(train, validation, test)


def make_paper_splits(
    examples: Sequence[Example], test_examples: Sequence[Example]
) -> ExampleSplits:
    """Returns splits that keep every row, duplicates included. Validation comes from `examples`."""
    shuffled, size = shuffle_texts(examples), get_validation_size(len(examples))
    return ExampleSplits(shuffled[size:], shuffled[:size], shuffle_texts(test_examples))
