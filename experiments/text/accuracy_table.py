"""Writes a table and a plot of test accuracies, with the paper's figures beside ours."""

import dataclasses
import statistics
from collections.abc import Sequence

from experiments.text.table_run import TableRun
from offlabel_core.reporting.figures import create_figure


@dataclasses.dataclass(frozen=True)
class AccuracyEntry:
    """One cell of the table. The field names are the columns of `table.csv`."""

    row: str
    column: str
    mean: float  # over seeds, in percent
    deviation: float
    seeds: int  # their number
    paper: float | None  # the published accuracy, if there is one
    queries: int | None = None


def finish_accuracy_table(
    table_run: TableRun, entries: Sequence[AccuracyEntry], row_title: str, columns: Sequence[str]
) -> None:
    """Writes the table, with a last row of column means, and its plot, and finishes the run."""
    rows = list(dict.fromkeys(entry.row for entry in entries))
    entries_by_column = {
        column: [entry for entry in entries if entry.column == column] for column in columns
    }
    cell_texts = {(entry.row, entry.column): _format_entry(entry) for entry in entries}
    table = [[row_title, *columns]]
    table += [[row, *(cell_texts.get((row, column), "") for column in columns)] for row in rows]
    table.append(["mean", *map(_format_column_mean, entries_by_column.values())])
    _plot_entries(table_run, rows, entries_by_column)
    records = [dataclasses.asdict(entry) for entry in entries]
    table_run.save_results(table, records, "Test accuracy in percent; the paper's is in brackets.")


def _format_entry(entry: AccuracyEntry) -> str:
    deviation = f" ± {entry.deviation:.1f}" if entry.seeds > 1 else ""
    paper = "" if entry.paper is None else f" ({entry.paper:.1f})"
    return f"{entry.mean:.1f}{deviation}{paper}"


def _format_column_mean(entries: Sequence[AccuracyEntry]) -> str:
    if not entries:
        return ""
    published = [entry.paper for entry in entries if entry.paper is not None]
    paper = f" ({statistics.fmean(published):.1f})" if published else ""
    return f"{statistics.fmean(entry.mean for entry in entries):.1f}{paper}"


def _plot_entries(
    table_run: TableRun, rows: list[str], entries_by_column: dict[str, list[AccuracyEntry]]
) -> None:
    path, panel = table_run.run.directory / "table.png", (2.6, 1.2 + 0.25 * len(rows))
    with create_figure(path, columns=len(entries_by_column), panel=panel) as all_axes:
        all_axes[0].figure.suptitle(f"Dots are ours, crosses the paper's. {table_run.caption}")
        for axes, (column, entries) in zip(all_axes, entries_by_column.items(), strict=True):
            for entry in entries:
                row_index = rows.index(entry.row)
                axes.errorbar(entry.mean, row_index, xerr=entry.deviation, fmt="oC0")
                if entry.paper is not None:
                    axes.plot(entry.paper, row_index, "xC1")
            axes.set(title=column, xlabel="test accuracy (%)", ylim=(len(rows) - 0.5, -0.6))
            axes.set_yticks(range(len(rows)), rows if axes is all_axes[0] else [""] * len(rows))
