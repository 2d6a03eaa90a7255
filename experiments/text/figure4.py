"""`--experiment=text_figure4`: test accuracy against the context size k."""

import dataclasses
import itertools

from experiments.options import RunOptions
from experiments.text.options import Contexts, Repeats, Selection
from experiments.text.paper_cells import PaperCells
from experiments.text.published import Attack
from experiments.text.table_output import AccuracySummary, summarise_accuracies
from experiments.text.table_run import TableRun, open_table_run
from offlabel_core.reporting.figures import create_figure
from reprogramming.data.options import DataSettings
from reprogramming.settings import ClassifierSettings, ProgramSettings

_TASK_PAIRS = (("names18", "arabic"), ("questions", "names5"))  # one for each panel
_ARCHITECTURES = ("lstm", "bilstm", "cnn")

_Curves = dict[Attack, dict[int, AccuracySummary]]  # each attack's accuracy by k


def run(
    data: DataSettings,
    options: RunOptions,
    classifier: ClassifierSettings,
    selection: Selection,
    repeats: Repeats,
    program: ProgramSettings,
    sizes: Contexts,
) -> None:
    """Trains and tests the selected programs for each k, and writes the figure and its table."""
    groups = {"repeats": repeats}
    with open_table_run("text_figure4", options, data, classifier, program, groups) as table_run:
        cells = PaperCells(table_run, selection)
        curves: _Curves = {}
        for tasks, architecture, k in itertools.product(
            _TASK_PAIRS, _ARCHITECTURES, sizes.contexts
        ):
            attack, settings = Attack(architecture, *tasks), dataclasses.replace(program, context=k)
            if cell := cells.evaluate_attack(attack, settings, repeats.seeds):
                curves.setdefault(attack, {})[k] = summarise_accuracies(cell.test_accuracies)
        _plot_curves(table_run, curves)
        table = [["victim ← task", *(f"k = {k}" for k in sizes.contexts)]]
        for attack, curve in curves.items():
            table.append([str(attack), *(str(curve.get(k, "")) for k in sizes.contexts)])
        records = [
            {"row": str(attack), "k": k, **summary._asdict()}
            for attack, curve in curves.items()
            for k, summary in curve.items()
        ]
        table_run.save_results(
            table, records, "Test accuracy in percent. The paper gives no numbers."
        )


def _plot_curves(table_run: TableRun, curves: _Curves) -> None:
    path = table_run.run.directory / "figure.png"
    with create_figure(path, columns=len(_TASK_PAIRS)) as all_axes:
        all_axes[0].figure.suptitle(table_run.caption)
        for axes, tasks in zip(all_axes, _TASK_PAIRS, strict=True):
            axes.set(title=" ← ".join(tasks), xlabel="k", ylabel="test accuracy (%)")
            for architecture in _ARCHITECTURES:
                if curve := curves.get(Attack(architecture, *tasks)):
                    means, deviations = zip(*curve.values(), strict=True)
                    axes.errorbar(list(curve), means, deviations, label=architecture)
                    axes.legend()
