"""`--experiment=text_table2`: the test accuracy of each reference classifier on each task."""

from experiments.options import RunOptions
from experiments.text import published
from experiments.text.accuracy_table import AccuracyEntry, finish_accuracy_table
from experiments.text.options import Selection
from experiments.text.paper_cells import PaperCells
from experiments.text.table_run import open_table_run
from reprogramming.data.options import DataSettings
from reprogramming.settings import ARCHITECTURES, ClassifierSettings


def run(
    data: DataSettings, options: RunOptions, classifier: ClassifierSettings, selection: Selection
) -> None:
    """Trains and tests the selected classifiers, and writes the table and its plot."""
    with open_table_run("text_table2", options, data, classifier) as table_run:
        cells, entries = PaperCells(table_run, selection), []
        for task, published_accuracies in published.TABLE_2.items():
            for architecture, paper in published_accuracies.items():
                accuracy = cells.evaluate_classifier(architecture, task)
                if accuracy is not None:
                    entries.append(
                        AccuracyEntry(
                            task, architecture, 100 * accuracy, deviation=0.0, seeds=1, paper=paper
                        )
                    )
        finish_accuracy_table(table_run, entries, "task", ARCHITECTURES)
