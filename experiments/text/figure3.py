"""`--experiment=text_figure3`: example rewrites of surnames for the Questions CNN."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.options import RunOptions
from experiments.text.paper_cells import PaperCells
from experiments.text.reprogram import train_and_test
from experiments.text.table_output import escape_markdown
from experiments.text.table_run import TableRun, open_table_run
from offlabel_core.reporting.figures import create_figure
from reprogramming.data.options import DataSettings
from reprogramming.data.task import Task
from reprogramming.explanations import telling_tokens
from reprogramming.models.classifiers import Classifier
from reprogramming.programs.program import Program
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.trainer import Trainer

_EXAMPLES_PER_CLASS = 3
_CSV_COLUMNS = ("text", "class", "rewrite", "label", "meaning")  # for the fields of `_Example`


class _Example(NamedTuple):
    text: str
    true_class: str
    rewrite: str
    victim_label: str
    predicted_class: str


def run(
    data: DataSettings,
    options: RunOptions,
    classifier: ClassifierSettings,
    program: ProgramSettings,
) -> None:
    """Trains a program, and shows the first test names of each class, whether correct or not."""
    with open_table_run("text_figure3", options, data, classifier, program) as table_run:
        cells = PaperCells(table_run)
        victim_classifier, task = (
            cells.load_classifier("cnn", "questions"),
            cells.load_task("names5"),
        )
        trainer = Trainer(victim_classifier.as_victim(), task, program)
        (trained_program,), result = train_and_test(table_run.run, "program", trainer)
        class_by_token = telling_tokens(trained_program, task.train)
        examples = _rewrite_examples(trained_program, victim_classifier, task)
        _plot_examples(table_run, examples, class_by_token, task.class_names)
        table = [["name", "class", "rewrite", "victim's label"]]
        table += [_format_row(example, class_by_token) for example in examples]
        records = [dict(zip(_CSV_COLUMNS, example, strict=True)) for example in examples]
        note = (
            f"Bold tokens indicate the predicted class. Test accuracy {result.test_accuracy:.3f}."
        )
        table_run.save_results(table, records, note)


def _rewrite_examples(program: Program, classifier: Classifier, task: Task) -> list[_Example]:
    examples, class_by_label = [], program.label_map.as_dict()
    for class_index, class_name in enumerate(task.class_names):
        indices = np.flatnonzero(task.test.labels == class_index).tolist()
        unique_texts = dict.fromkeys(task.test.texts[index] for index in indices)
        texts = list(unique_texts)[:_EXAMPLES_PER_CLASS]
        rewrites = program.rewrite(texts)
        for text, rewrite, label in zip(texts, rewrites, classifier.predict(rewrites), strict=True):
            predicted_class = class_by_label.get(label, "none")
            examples.append(_Example(text, class_name, rewrite, label, predicted_class))
    return examples


def _format_row(example: _Example, class_by_token: Mapping[str, str]) -> list[str]:
    def format_token(token: str) -> str:
        is_bold = class_by_token.get(token) == example.predicted_class
        return f"**{escape_markdown(token)}**" if is_bold else escape_markdown(token)

    return [
        escape_markdown(example.text),
        example.true_class,
        " ".join(map(format_token, example.rewrite.split())),
        f"{example.victim_label} → {example.predicted_class}",
    ]


def _plot_examples(
    table_run: TableRun,
    examples: Sequence[_Example],
    class_by_token: Mapping[str, str],
    class_names: Sequence[str],
) -> None:
    class_colours = {name: f"C{index}" for index, name in enumerate(class_names)}
    token_colours = {token: class_colours[name] for token, name in class_by_token.items()}
    path = table_run.run.directory / "figure.png"
    with create_figure(path, panel=(9, 0.5 + 0.25 * len(examples))) as (axes,):
        axes.set(ylim=(len(examples), -1), title=table_run.caption)
        axes.set_axis_off()
        for row_index, (text, true_class, rewrite, _, _) in enumerate(examples):
            axes.text(0, row_index, f"{text} ({true_class})", color=class_colours[true_class])
            previous_artist = axes.text(0.25, row_index, "→")
            for token in rewrite.split():
                colour = token_colours.get(token, "grey")
                previous_artist = axes.annotate(
                    f" {token}", (1, 0), xycoords=previous_artist, va="bottom", color=colour
                )
