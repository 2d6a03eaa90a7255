"""Finds the tokens that change a victim's label, by adaptive group testing.

A keyword filter ignores the most frequent tokens of its traffic, so a program that writes only
those cannot affect it. Bisecting a text that receives a rare label isolates the tokens that cause
that label, in a number of queries logarithmic in the text's length.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from offlabel_core.victims.answers import ABSTENTION

Tokens = Sequence[str]
# Returns a label for each token sequence, or for as many of the first ones as the budget allows.
LabelFn = Callable[[Sequence[Tokens]], list[str]]

_CAUSES_PER_LABEL = 16
_CONCURRENT_BISECTIONS = 4
_MAX_CAUSE_TOKENS = 8  # for a label that needs tokens from both halves of a text
_GROUPS_PER_BATCH = 32
_MIN_GROUP_SIZE, _MAX_GROUP_SIZE = 8, 64


class LabelledTokens(NamedTuple):
    tokens: Tokens
    label: str


def scan_tokens(tokens: Tokens, get_labels: LabelFn, query_count: int) -> Iterator[LabelledTokens]:
    """Lazily labels consecutive groups of `tokens`, sized to need about `query_count` queries."""
    size = min(max(len(tokens) // max(query_count, 1) + 1, _MIN_GROUP_SIZE), _MAX_GROUP_SIZE)
    groups = [tokens[start : start + size] for start in range(0, len(tokens), size)]
    for start in range(0, len(groups), _GROUPS_PER_BATCH):
        batch = groups[start : start + _GROUPS_PER_BATCH]
        yield from map(LabelledTokens, batch, get_labels(batch))


def find_causal_tokens(
    examples: Iterable[LabelledTokens], common_labels: Iterable[str], get_labels: LabelFn
) -> list[str]:
    """Returns tokens that cause labels other than `common_labels`, taking the labels in turn.

    Args:
      examples: texts and the victim's labels for them. They are consumed only as needed.
      common_labels: the labels that need no further tokens.
      get_labels: queries the victim.
    """
    ignored_labels = {*common_labels, ABSTENTION}
    causes: dict[str, list[Tokens]] = {}

    def is_informative(example: LabelledTokens) -> bool:
        known_causes = causes.get(example.label, [])
        is_explained = any(set(cause) <= set(example.tokens) for cause in known_causes)
        is_needed = example.label not in ignored_labels and len(known_causes) < _CAUSES_PER_LABEL
        return bool(example.tokens) and is_needed and not is_explained

    candidates = filter(is_informative, examples)
    while batch := list(itertools.islice(candidates, _CONCURRENT_BISECTIONS)):
        for tokens, label in _bisect_examples(batch, get_labels):
            causes.setdefault(label, []).append(tokens)
    by_turn = itertools.chain.from_iterable(itertools.zip_longest(*causes.values(), fillvalue=()))
    return list(dict.fromkeys(itertools.chain.from_iterable(by_turn)))


def find_common_labels(labels: Sequence[str], class_count: int) -> set[str]:
    """Returns the `labels` whose frequency is at least a quarter of 1 / `class_count`."""
    counts = Counter(label for label in labels if label != ABSTENTION)
    return {label for label, count in counts.items() if 4 * class_count * count >= len(labels)}


def _bisect_examples(examples: list[LabelledTokens], get_labels: LabelFn) -> list[LabelledTokens]:
    """Halves each example for as long as one of its halves keeps the label."""
    results = [example for example in examples if len(set(example.tokens)) == 1]
    pending = [example for example in examples if len(set(example.tokens)) > 1]
    if not pending:
        return results
    reduced = []
    for is_second in False, True:
        halves = [_get_half(example.tokens, is_second) for example in pending]
        # Repeating a half preserves its effect on a victim that needs several matches.
        labels = get_labels([[*half, *half] for half in halves])
        outcomes = list(zip(pending, halves, labels, strict=False))
        reduced += [LabelledTokens(half, new) for old, half, new in outcomes if new == old.label]
        pending = [old for old, _, new in outcomes if new != old.label]
    results += [example for example in pending if len(set(example.tokens)) <= _MAX_CAUSE_TOKENS]
    return results + _bisect_examples(reduced, get_labels)


def _get_half(tokens: Tokens, is_second: bool) -> Tokens:
    middle = len(tokens) // 2
    return tokens[middle:] if is_second else tokens[:middle]
