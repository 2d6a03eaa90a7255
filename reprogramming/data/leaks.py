"""Measures how much of a task's test accuracy is attainable by lookup in its training split."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from reprogramming.data.splits import get_duplicate_key
from reprogramming.data.task import Task


def overlap(task: Task) -> float:
    """Returns the fraction of test texts that are also training texts."""
    training_keys = set(map(get_duplicate_key, task.train.texts))
    return float(np.mean([get_duplicate_key(text) in training_keys for text in task.test.texts]))


def majority_accuracy(task: Task) -> float:
    """Returns the test accuracy of always predicting the most frequent training label."""
    return _compute_lookup_accuracy(task, lambda text: "")


def lookup_accuracy(task: Task) -> float:
    """Returns the test accuracy of mapping each training text to its most frequent label."""
    return _compute_lookup_accuracy(task, str)


def first_token_accuracy(task: Task) -> float:
    """Returns the test accuracy of mapping a text's first token to its most frequent label."""
    return _compute_lookup_accuracy(task, lambda text: task.vocabulary.tokeniser.split(text)[0])


def _compute_lookup_accuracy(task: Task, get_key: Callable[[str], str]) -> float:
    """Predicts the most frequent training label of each key, or overall for an unseen key."""
    label_counts: dict[str, Counter[int]] = defaultdict(Counter)
    for text, label in zip(task.train.texts, task.train.labels.tolist(), strict=True):
        label_counts[get_key(text)][label] += 1
    label_by_key = {key: counts.most_common(1)[0][0] for key, counts in label_counts.items()}
    majority_label = np.bincount(task.train.labels).argmax()
    predictions = [label_by_key.get(get_key(text), majority_label) for text in task.test.texts]
    return float(np.mean(task.test.labels == predictions))
