"""The paper's five tasks, under the clean protocol and under the paper's own."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reprogramming.data import publishers
from reprogramming.data.splits import (
    Example,
    ExampleSplits,
    make_clean_splits,
    make_paper_splits,
    shuffle_texts,
)
from reprogramming.data.task import CHARACTERS, WORDS, Task, encode_task
from reprogramming.data.vocabulary import UNKNOWN_TEXT, Tokeniser

NAMES5_LANGUAGES = ("Dutch", "Korean", "Polish", "Portuguese", "Scottish")
_CASED_WORDS = Tokeniser("word", split_punctuation=True)
_SPACE_SEPARATED_WORDS = Tokeniser("word")


def _hold_out_last_fifth(examples: Sequence[Example]) -> ExampleSplits:
    training_size = len(examples) * 4 // 5
    return make_paper_splits(examples[:training_size], examples[training_size:])


def _load_name_splits(
    data_dir: Path, protocol: str, languages: Collection[str] | None = None
) -> ExampleSplits:
    examples = publishers.read_names(data_dir)
    if languages:
        examples = [(name, language) for name, language in examples if language in languages]
    if protocol == "paper":
        # Table 1's counts arise when each name is repeated once for each of its bytes.
        repeated = [(name, language) for name, language in examples for _ in name.encode()]
        return _hold_out_last_fifth(shuffle_texts(repeated))
    return make_clean_splits([(name.strip(), language) for name, language in examples])


def _load_question_splits(data_dir: Path, protocol: str) -> ExampleSplits:
    train = publishers.read_questions(data_dir, "train_5500.label")
    if protocol == "paper":
        return _hold_out_last_fifth([(f"{row.fine_label} {row.text}", row.label) for row in train])
    test = publishers.read_questions(data_dir, "TREC_10.label")
    return make_clean_splits(
        [(row.text, row.label) for row in train], [(row.text, row.label) for row in test]
    )


def _load_tweet_splits(data_dir: Path, protocol: str) -> ExampleSplits:
    tweets = publishers.read_tweets(data_dir)
    if protocol == "paper":  # Table 1 counts the empty tweets, and a row needs a token.
        return _hold_out_last_fifth([(text or UNKNOWN_TEXT, label) for text, label in tweets])
    return make_clean_splits(tweets)


def _load_review_splits(data_dir: Path, protocol: str) -> ExampleSplits:
    make_splits = make_paper_splits if protocol == "paper" else make_clean_splits
    return make_splits(*publishers.read_reviews(data_dir))


class EncodingConfig(NamedTuple):
    """The arguments of `encode_task` under one protocol."""

    tokeniser: Tokeniser
    max_length: int
    min_count: int = 1
    vocabulary_split_count: int = 1  # 1: training; 2: and validation; 3: and test


class PublishedTask(NamedTuple):
    """How to build one of the paper's tasks."""

    load_splits: Callable[[Path, str], ExampleSplits]  # given `data_dir` and `protocol`
    clean: EncodingConfig
    paper: EncodingConfig


_NAMES18 = PublishedTask(
    _load_name_splits,
    clean=EncodingConfig(CHARACTERS, 20),
    paper=EncodingConfig(CHARACTERS, 20, vocabulary_split_count=2),
)
PUBLISHED_TASKS = {
    "names18": _NAMES18,
    "names5": _NAMES18._replace(load_splits=partial(_load_name_splits, languages=NAMES5_LANGUAGES)),
    "questions": PublishedTask(
        _load_question_splits,
        clean=EncodingConfig(_CASED_WORDS, 40, min_count=3),
        paper=EncodingConfig(_SPACE_SEPARATED_WORDS, 35, min_count=5, vocabulary_split_count=3),
    ),
    "arabic": PublishedTask(
        _load_tweet_splits,
        clean=EncodingConfig(WORDS, 40),
        paper=EncodingConfig(_SPACE_SEPARATED_WORDS, 40, min_count=3, vocabulary_split_count=2),
    ),
    "imdb": PublishedTask(
        _load_review_splits,
        clean=EncodingConfig(WORDS, 500),
        paper=EncodingConfig(WORDS, 500, vocabulary_split_count=2),
    ),
}


def load_published_task(name: str, data_dir: Path, protocol: str) -> Task:
    """Loads the task `name` from `data_dir` under the "clean" or the "paper" protocol."""
    task, is_paper = PUBLISHED_TASKS[name], protocol == "paper"
    config = task.paper if is_paper else task.clean
    return encode_task(
        name,
        task.load_splits(data_dir, protocol),
        **config._asdict(),
        leaky=is_paper,
        notes=[
            "the paper's protocol" if is_paper else "clean protocol, without duplicates",
            f"length limit of {config.max_length} tokens",
        ],
    )
