"""Validates a text victim before it is attacked, and finds its classes and its causal tokens."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from offlabel_core.errors import require
from offlabel_core.victims.answers import ABSTENTION, concatenate_answers, get_top_labels
from offlabel_core.victims.validation import check_consistency, require_varying_answers
from reprogramming.data.splits import shuffle_texts
from reprogramming.settings import COMMON_DEFAULTS
from reprogramming.victims import token_search
from reprogramming.victims.base import decode_rows
from reprogramming.victims.client import generate_random_texts, get_label_sort_key
from reprogramming.victims.function_victim import FunctionVictim
from reprogramming.victims.token_search import LabelledTokens

_MAX_QUERIES = 1200
_MIN_QUERIES = 8
_MAX_SAMPLE_SIZE = 200
_MAX_REPEATS = 48
_MAX_RANDOM_TEXTS = 64
_RANDOM_TEXT_LENGTH = 8
_LONG_TEXT_COUNT, _LONG_TEXT_LENGTH = 16, 256
_MIN_ANSWERS_TO_REJECT = 24  # fewer equal answers are too likely from a valid victim
_MIN_CLASS_FREQUENCY = 0.02
_REFUSAL_LABEL = "refused"  # an abstention, if the victim has at least two other labels


@dataclasses.dataclass(frozen=True)
class VictimValidation:
    """What `validate_victim` learned about a victim that passed its checks.

    Attributes:
      query_count: the number of queries that validation used.
      class_names: the victim's declared classes, or else the labels that it returned.
      frequent_class_count: the number of those classes that are not rare.
      selected_tokens: tokens that cause labels which the most frequent tokens seldom cause.
      label_pairs: (the victim's label, the true label) for each labelled input that was sent.
      label_by_input: the victim's label for each normal input that was sent.
    """

    query_count: int = 0
    class_names: Sequence[str] = ()
    frequent_class_count: int = 0
    selected_tokens: Sequence[str] = ()
    label_pairs: Sequence[Sequence[str]] = ()
    label_by_input: Mapping[str, str] = dataclasses.field(default_factory=dict, repr=False)

    def pair_labels(
        self, victim_inputs: Sequence[str], labels: Sequence[object] | None
    ) -> "VictimValidation":
        """Returns a copy whose `label_pairs` have the true `labels` of `victim_inputs`."""
        true_labels = dict(zip(victim_inputs, () if labels is None else labels, strict=False))
        pairs = [
            (label, str(true_labels[text]))
            for text, label in self.label_by_input.items()
            if true_labels.get(text) is not None
        ]
        return dataclasses.replace(self, label_pairs=pairs)

    def configure_victim(self, victim: FunctionVictim, class_count: int = 2) -> FunctionVictim:
        """Returns `victim` with `selected_tokens` at the start of its vocabulary.

        If `victim` declares no classes, the result has `class_names`, and any other label is an
        abstention. If those are fewer than a task's `class_count`, training searches for more.
        """
        tokens = tuple(dict.fromkeys([*self.selected_tokens, *victim.vocabulary.tokens]))
        vocabulary = dataclasses.replace(victim.vocabulary, tokens=tokens)
        if victim.class_names or len(self.class_names) < class_count:
            return FunctionVictim(victim.oracle, vocabulary, victim.class_names)
        return _KnownLabelsVictim(victim.oracle, vocabulary, self.class_names)


class _KnownLabelsVictim(FunctionVictim):
    """Replaces each label that is not in `class_names` by an abstention."""

    def _name_labels(self, labels: np.ndarray) -> np.ndarray:
        labels = labels.astype(str)
        return np.where(np.isin(labels, self.class_names or ()), labels, ABSTENTION)


def validate_victim(
    victim: FunctionVictim,
    victim_inputs: Sequence[str] = (),
    labels: Sequence[object] | None = None,
    *,
    query_budget: int | None = None,
    max_tokens: int = int(COMMON_DEFAULTS["max_tokens"]),
    select_tokens: bool = True,
    victim_is_random: bool = False,
) -> VictimValidation:
    """Checks that a victim's answers repeat, do not depend on the batch, and vary.

    Args:
      victim: the classifier.
      victim_inputs: a sample of its normal inputs. Without it, only random texts are sent.
      labels: the true label of each of `victim_inputs`, or None where it is unknown.
      query_budget: the budget of the whole attack. Validation uses at most a quarter of it (half
        of a budget below 128), and at most 1,200 queries.
      max_tokens: the number of tokens that a program will write.
      select_tokens: whether to search for causal tokens beyond the first `max_tokens`.
      victim_is_random: whether the victim is random by design, so its answers need not repeat.

    Raises:
      VictimError: a check failed, or the victim raised an exception or returned an unusable value.
    """
    require_valid_inputs(victim_inputs, labels)
    limit = _get_query_limit(query_budget)
    if limit < _MIN_QUERIES:
        return VictimValidation()
    session = _Session(victim, limit)

    sample_size = min(_MAX_SAMPLE_SIZE, limit // 4)
    true_labels = _sample_inputs(victim_inputs, labels, sample_size)
    random_count = min(_MAX_RANDOM_TEXTS, limit // 8) if true_labels else sample_size
    texts = [*true_labels, *_generate_texts(victim, random_count, max_tokens)]
    predicted = session.query_labels(texts)
    if not victim_is_random:
        repeat_count = min(_MAX_REPEATS, limit // 8)
        check_consistency(victim.oracle, texts, session.answers[0], repeat_count, session.query)

    input_labels, random_labels = predicted[: len(true_labels)], predicted[len(true_labels) :]
    examples = map(
        LabelledTokens, map(victim.vocabulary.tokeniser.split, true_labels), input_labels
    )
    selected_tokens = []
    if select_tokens and len(victim.vocabulary.tokens) > max_tokens:
        selected_tokens = _select_tokens(session, examples, random_labels, max_tokens)
    _require_varying_answers(session, victim_inputs, max_tokens)

    class_names, frequent_class_count = _find_classes(session, input_labels, true_labels.values())
    if _REFUSAL_LABEL not in class_names:
        input_labels = [ABSTENTION if label == _REFUSAL_LABEL else label for label in input_labels]
    return VictimValidation(
        query_count=limit - session.remaining,
        class_names=class_names,
        frequent_class_count=frequent_class_count,
        selected_tokens=selected_tokens,
        label_by_input=dict(zip(true_labels, input_labels, strict=True)),
    ).pair_labels(victim_inputs, labels)


def require_valid_inputs(victim_inputs: Sequence[str], labels: Sequence[object] | None) -> None:
    """Raises `InputError` unless `victim_inputs` are strings, with one of `labels` for each."""
    require(
        not isinstance(victim_inputs, str) and all(isinstance(x, str) for x in victim_inputs),
        "`victim_inputs` must be a list of texts; give their labels as `labels`.",
    )
    require(
        labels is None or len(labels) == len(victim_inputs),
        f"`victim_inputs` has {len(victim_inputs):,} texts; give one label for each.",
    )


class _Session:
    """Sends at most `remaining` texts to `victim`, and keeps the answers."""

    def __init__(self, victim: FunctionVictim, remaining: int) -> None:
        self.victim, self.remaining = victim, remaining
        self.answers: list[np.ndarray] = []

    def query(self, texts: list[str]) -> np.ndarray:
        self.remaining -= len(texts)
        self.answers.append(self.victim.query_texts(texts))
        return self.answers[-1]

    def query_labels(self, texts: list[str]) -> list[str]:
        """Returns the top label of each of the first `remaining` texts."""
        if not (texts := texts[: self.remaining]):
            return []
        return get_top_labels(self.query(texts), self.victim.class_names).tolist()

    def query_token_labels(self, rows: Sequence[token_search.Tokens]) -> list[str]:
        return self.query_labels(list(map(self.victim.vocabulary.tokeniser.join, rows)))

    def get_seen_labels(self) -> set[str]:
        labels = get_top_labels(concatenate_answers(self.answers), self.victim.class_names)
        return set(labels.tolist()) - {ABSTENTION}


def _get_query_limit(query_budget: int | None) -> int:
    if query_budget is None:
        return _MAX_QUERIES
    return min(max(query_budget // 4, min(query_budget // 2, 32)), _MAX_QUERIES)


def _sample_inputs(
    texts: Sequence[str], labels: Sequence[object] | None, size: int
) -> dict[str, str | None]:
    """Returns up to `size` distinct texts with their labels, taking the labels in turn."""
    label_by_text = dict(zip(texts, [None] * len(texts) if labels is None else labels, strict=True))
    texts_by_label: dict[str | None, list[str]] = {}
    for text in shuffle_texts(list(label_by_text)):
        label = label_by_text[text]
        texts_by_label.setdefault(None if label is None else str(label), []).append(text)
    ranked = (
        (rank, text, label)
        for label, group in texts_by_label.items()
        for rank, text in enumerate(group[:size])
    )
    return {str(text): label for _, text, label in sorted(ranked)[:size]}


def _generate_texts(
    victim: FunctionVictim, count: int, max_tokens: int, length: int = _RANDOM_TEXT_LENGTH
) -> list[str]:
    token_count = min(len(victim.vocabulary.tokens), max_tokens)
    lengths = np.full(count, length)
    # Seed 0 would repeat the first texts of training's own label probes.
    rows = generate_random_texts(np.random.default_rng(1), lengths, token_count)
    return decode_rows(rows, victim.vocabulary)


def _select_tokens(
    session: _Session, examples: Iterable[LabelledTokens], random_labels: list[str], max_tokens: int
) -> list[str]:
    """Returns causal tokens for the labels that random texts of frequent tokens seldom receive."""
    class_count = max(len(session.get_seen_labels()), 2)
    common_labels = token_search.find_common_labels(random_labels, class_count)
    if len(common_labels) < 2:
        other_tokens = session.victim.vocabulary.tokens[max_tokens:]
        groups = token_search.scan_tokens(
            other_tokens, session.query_token_labels, session.remaining // 2
        )
        examples = itertools.chain(examples, groups)
    tokens = token_search.find_causal_tokens(examples, common_labels, session.query_token_labels)
    return tokens[: max_tokens // 2]


def _require_varying_answers(session: _Session, inputs: Sequence[str], max_tokens: int) -> None:
    """Tries other tokens, long texts and more inputs before it rejects a victim with one label."""
    if len(session.get_seen_labels()) < 2:
        other_tokens = session.victim.vocabulary.tokens[max_tokens:]
        groups = token_search.scan_tokens(
            other_tokens, session.query_token_labels, session.remaining // 2
        )
        any(len(session.get_seen_labels()) > 1 for _ in groups)
    if len(session.get_seen_labels()) < 2:
        count = min(_LONG_TEXT_COUNT, session.remaining // 2)
        session.query_labels(_generate_texts(session.victim, count, max_tokens, _LONG_TEXT_LENGTH))
    if len(session.get_seen_labels()) < 2:
        session.query_labels([*map(str, shuffle_texts(list(inputs))[::-1])])
    answers = concatenate_answers(session.answers)
    if len(answers) >= _MIN_ANSWERS_TO_REJECT:
        require_varying_answers(session.victim.oracle, answers)


def _find_classes(
    session: _Session, input_labels: list[str], true_labels: Collection[str | None]
) -> tuple[Sequence[str], int]:
    """Returns the victim's class names, and how many of them are not rare."""
    answers = concatenate_answers(session.answers)
    if session.victim.class_names or answers.ndim == 2:
        names = session.victim.class_names or [str(index) for index in range(answers.shape[1])]
        return names, len(names)
    # A label that only synthetic texts receive may be an error message, so prefer normal inputs.
    counts = Counter(label for label in input_labels if label != ABSTENTION)
    if len(counts) < 2:
        counts = Counter(label for label in answers.tolist() if label != ABSTENTION)
    if len(counts) > 2 and _REFUSAL_LABEL not in true_labels:
        counts.pop(_REFUSAL_LABEL, None)
    frequent_count = sum(
        count >= _MIN_CLASS_FREQUENCY * counts.total() for count in counts.values()
    )
    return sorted(counts, key=get_label_sort_key), frequent_count
