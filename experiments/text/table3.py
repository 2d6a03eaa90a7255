"""`--experiment=text_table3`: the test accuracy of programs in each of the paper's attacks."""

import dataclasses
from typing import NamedTuple

from experiments.options import RunOptions
from experiments.text import published
from experiments.text.accuracy_table import AccuracyEntry, finish_accuracy_table
from experiments.text.options import Repeats, Selection
from experiments.text.paper_cells import PaperCells
from experiments.text.table_output import summarise_accuracies
from experiments.text.table_run import open_table_run
from reprogramming.data.options import DataSettings
from reprogramming.settings import ClassifierSettings, ProgramSettings


class _Column(NamedTuple):
    title: str
    estimator: str
    paper_index: int | None  # into a row of `published.TABLE_3`
    is_victim_trained: bool = True


_COLUMNS = (
    _Column("reinforce", "reinforce", paper_index=0),
    _Column("surrogate", "surrogate", paper_index=None),
    _Column("white box", "gumbel", paper_index=1),
    _Column("untrained", "gumbel", paper_index=2, is_victim_trained=False),
)


def run(
    data: DataSettings,
    options: RunOptions,
    classifier: ClassifierSettings,
    selection: Selection,
    repeats: Repeats,
    program: ProgramSettings,
) -> None:
    """Trains and tests the selected programs, and writes the table and its plot."""
    groups, seeds = {"repeats": repeats}, repeats.seeds
    with open_table_run("text_table3", options, data, classifier, program, groups) as table_run:
        cells, entries = PaperCells(table_run, selection), []
        for attack, published_accuracies in published.TABLE_3.items():
            for title, estimator, paper_index, is_victim_trained in _COLUMNS:
                settings = dataclasses.replace(program, estimator=estimator)
                if cell := cells.evaluate_attack(attack, settings, seeds, is_victim_trained):
                    paper = None if paper_index is None else published_accuracies[paper_index]
                    summary = summarise_accuracies(cell.test_accuracies)
                    entries.append(
                        AccuracyEntry(
                            str(attack), title, *summary, len(seeds), paper, cell.query_count
                        )
                    )
        titles = [column.title for column in _COLUMNS]
        finish_accuracy_table(table_run, entries, "victim ← task", titles)
