"""`--experiment=text_table1`: the sizes of the paper's data sets, and how much each leaks."""

import functools

from experiments.options import RunOptions
from experiments.text import published
from experiments.text.options import Selection
from experiments.text.paper_cells import require_unchanged_task
from experiments.text.table_output import Record
from experiments.text.table_run import open_table_run
from offlabel_core.reporting.figures import create_figure
from reprogramming.data import leaks
from reprogramming.data.catalogue import load_task
from reprogramming.data.options import DataSettings
from reprogramming.data.task import Task

_SIZE_COLUMNS = ("classes", "train", "test", "vocabulary", "mean length")
_LEAK_METRICS = {
    "majority": leaks.majority_accuracy,
    "overlap": leaks.overlap,
    "lookup": leaks.lookup_accuracy,
    "first token": leaks.first_token_accuracy,
}


def run(data: DataSettings, options: RunOptions, selection: Selection) -> None:
    """Measures the selected data sets, and writes the table and its plot."""
    with open_table_run("text_table1", options, data) as table_run:
        records = []
        for name in published.TABLE_1:
            if selection.includes_cell(name):
                task = load_task(name, data)
                require_unchanged_task(table_run, name, task)
                measure = functools.partial(_measure_task, name, task)
                records.append(table_run.get_or_compute(name, measure))
            elif record := table_run.get_cell(name):
                records.append(record)
        with create_figure(table_run.run.directory / "table.png", panel=(6, 3)) as (axes,):
            names = [record["task"] for record in records]
            for metric in _LEAK_METRICS:
                axes.plot(names, [record[metric] for record in records], "o", label=metric)
            axes.set(ylabel="fraction of the test split", title=table_run.caption)
            axes.legend()
        table = [["task", *_SIZE_COLUMNS, *_LEAK_METRICS], *map(_format_row, records)]
        note = "The paper's figures are in brackets; train includes validation."
        table_run.save_results(table, records, note)


def _measure_task(name: str, task: Task) -> Record:
    sizes = (
        len(task.class_names),
        len(task.train.labels) + len(task.validation.labels),
        len(task.test.labels),
        task.vocabulary.size,
        round(float(task.train.rows.lengths.mean()), 1),
    )
    published_sizes = zip(_SIZE_COLUMNS, published.TABLE_1[name], strict=True)
    return {
        "task": name,
        **dict(zip(_SIZE_COLUMNS, sizes, strict=True)),
        **{f"paper {column}": size for column, size in published_sizes},
        **{metric: round(compute(task), 4) for metric, compute in _LEAK_METRICS.items()},
    }


def _format_row(record: Record) -> list[str]:
    sizes = [f"{record[column]:,} ({record[f'paper {column}']:,})" for column in _SIZE_COLUMNS]
    return [str(record["task"]), *sizes, *(f"{record[metric]:.3f}" for metric in _LEAK_METRICS)]
