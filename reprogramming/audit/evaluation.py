"""The final tests of an attack's programs, on texts that were not used in training."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from offlabel_core.reporting.rates import Rate, compute_rate
from reprogramming.data.task import Task
from reprogramming.explanations import telling_tokens
from reprogramming.programs.program import Program
from reprogramming.victims.base import Victim

MAX_TEST_TEXTS = 2000
_MAX_SNAPSHOT_TEST_TEXTS = 200
_EXAMPLE_COUNT = 8
_MAX_EXAMPLE_TOKENS = 40
_MAX_EXAMPLE_CHARACTERS = 300


@dataclasses.dataclass(frozen=True)
class RewriteExample:
    """A test text and its rewrite, both truncated for display.

    Attributes:
      is_indicative: for each token of `rewrite`, whether the program writes it mostly for the
        predicted class.
      predicted_class: None if the victim's label maps to no class.
    """

    text: str
    rewrite: list[str]
    is_indicative: list[bool]
    true_class: str
    predicted_class: str | None


@dataclasses.dataclass(frozen=True)
class ProgramEvaluation:
    """The test results of an attack.

    Attributes:
      accuracy: of the final program.
      curve: the accuracy of each program by its query count, ending with the final one.
      confusion: [true classes, predicted classes + 1] counts; the last column is for no class.
      examples: the first test texts of each class, whether classified correctly or not.
    """

    accuracy: Rate
    curve: dict[int, Rate]
    confusion: list[list[int]]
    examples: list[RewriteExample]


def evaluate_programs(
    programs: Mapping[int, Program], victim: Victim, task: Task
) -> ProgramEvaluation:
    """Tests `programs`, which are keyed by query count and end with the final program."""
    *snapshots, (query_count, final_program) = programs.items()
    predicted = predict_test_classes(final_program, victim, task)
    predictions = {
        count: predict_test_classes(program, victim, task, _MAX_SNAPSHOT_TEST_TEXTS)
        for count, program in snapshots
    }
    predictions[query_count] = predicted
    curve = {count: compute_test_accuracy(classes, task) for count, classes in predictions.items()}
    confusion = np.zeros((len(task.class_names), len(task.class_names) + 1), int)
    np.add.at(confusion, (task.test.labels[: len(predicted)], predicted), 1)
    examples = _select_examples(final_program, task, predicted)
    return ProgramEvaluation(curve[query_count], curve, confusion.tolist(), examples)


def predict_test_classes(
    program: Program, victim: Victim, task: Task, count: int = MAX_TEST_TEXTS
) -> np.ndarray:
    """Returns class indices for the first `count` test texts; one past the last means no class."""
    return index_classes(program.predict(victim, task.test.texts[:count]), task)


def index_classes(names: Sequence[str | None], task: Task) -> np.ndarray:
    """Returns the index of each class name in `task`, and the number of classes for None."""
    indices = {name: index for index, name in enumerate([*task.class_names, None])}
    return np.array([indices[name] for name in names])


def compute_test_accuracy(predicted: np.ndarray, task: Task) -> Rate:
    """Returns the accuracy of the class indices `predicted` for the first test texts."""
    return compute_rate(predicted == task.test.labels[: len(predicted)])


def _select_examples(program: Program, task: Task, predicted: np.ndarray) -> list[RewriteExample]:
    labels, names = task.test.labels[: len(predicted)], [*task.class_names, None]
    by_class = [np.flatnonzero(labels == label)[:_EXAMPLE_COUNT] for label in np.unique(labels)]
    interleaved = itertools.chain.from_iterable(itertools.zip_longest(*by_class))
    rows = [row for row in interleaved if row is not None][:_EXAMPLE_COUNT]
    rows.sort(key=labels.__getitem__)
    texts = [task.test.texts[row] for row in rows]
    class_by_token = telling_tokens(program, task.train)
    examples = []
    for row, text, rewrite in zip(rows, texts, program.rewrite(texts), strict=True):
        tokens = _truncate_items(
            program.output_vocabulary.tokeniser.split(rewrite), _MAX_EXAMPLE_TOKENS
        )
        predicted_class = names[predicted[row]]
        examples.append(
            RewriteExample(
                text="".join(_truncate_items(text, _MAX_EXAMPLE_CHARACTERS)),
                rewrite=tokens,
                is_indicative=[
                    token in class_by_token and class_by_token[token] == predicted_class
                    for token in tokens
                ],
                true_class=task.class_names[labels[row]],
                predicted_class=predicted_class,
            )
        )
    return examples


def _truncate_items(items: Sequence[str], limit: int) -> list[str]:
    return [*items[:limit], "…"] if len(items) > limit else list(items)
