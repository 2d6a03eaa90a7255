"""The paper's tasks for the benchmark or, without their data, random texts of the same shape."""

import functools
from typing import NamedTuple

import numpy as np

from reprogramming.data.catalogue import load_task
from reprogramming.data.options import DataSettings
from reprogramming.data.ragged import pack_rows
from reprogramming.data.task import Split, Task
from reprogramming.data.vocabulary import FIRST_TOKEN, UNKNOWN, Tokeniser, Vocabulary

_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1)


class TaskShape(NamedTuple):
    """What the speed of training on a task depends on, measured on its training split."""

    level: str
    row_count: int
    token_count: int
    class_count: int
    unknown_fraction: float
    lengths: tuple[int, ...]  # at `_QUANTILES`


SHAPES = {
    "names18": TaskShape("character", 113_028, 87, 18, 0.0, (2, 5, 6, 8, 9, 11, 14, 20)),
    "names5": TaskShape("character", 3269, 62, 5, 0.0, (2, 4, 6, 7, 9, 10, 12, 16)),
    "questions": TaskShape("word", 3925, 1203, 6, 0.2, (4, 7, 9, 11, 13, 16, 23, 35)),
    "arabic": TaskShape("word", 1440, 950, 2, 0.41, (1, 2, 4, 6, 10, 17, 40, 40)),
    "imdb": TaskShape("word", 23_000, 10_000, 2, 0.05, (11, 106, 147, 202, 329, 500, 500, 500)),
}


@functools.cache
def load_benchmark_task(name: str, data_dir: str | None) -> Task:
    """Loads the task under the paper's protocol, which gives its sizes, or else a synthetic one."""
    if data_dir is None:
        return create_synthetic_task(name, SHAPES[name])
    return load_task(name, DataSettings("paper", data_dir))


def create_synthetic_task(name: str, shape: TaskShape) -> Task:
    """Returns a task of this `shape` whose tokens follow Zipf's law and whose labels are random."""
    rng = np.random.default_rng(0)
    # The first CJK ideographs: 20,000 letters that either tokeniser reads back one by one.
    tokens = tuple(chr(0x4E00 + i) for i in range(shape.token_count))
    vocabulary = Vocabulary(tokens, Tokeniser(shape.level))
    frequencies = 1 / np.arange(1, shape.token_count + 1)

    def create_split(count: int) -> Split:
        quantiles = rng.permutation(np.linspace(0, 1, count))
        lengths = np.interp(quantiles, _QUANTILES, shape.lengths).round().astype(int)
        ids = FIRST_TOKEN + rng.choice(
            shape.token_count, lengths.sum(), p=frequencies / frequencies.sum()
        )
        ids[rng.random(len(ids)) < shape.unknown_fraction] = UNKNOWN
        texts = [vocabulary.decode(row) for row in np.split(ids, np.cumsum(lengths)[:-1])]
        return Split(
            texts,
            rng.integers(shape.class_count, size=count, dtype=np.int32),
            pack_rows(ids, lengths),
        )

    classes = tuple(map(str, range(shape.class_count)))
    train, held_out = create_split(shape.row_count), create_split(shape.row_count // 10)
    return Task(name, classes, vocabulary, shape.lengths[-1], train, held_out, held_out, False)
