"""`--experiment=estimators`: compares all estimators on one victim and task."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from experiments.options import RunOptions
from experiments.text.loading import AttackInputs, load_attack_inputs
from experiments.text.options import Repeats, TextAttackConfig
from experiments.text.reprogram import train_and_test
from experiments.text.table_output import Record, summarise_accuracies
from experiments.text.table_run import TableRun, open_table_run
from offlabel_core.errors import require
from offlabel_core.reporting.figures import create_figure
from offlabel_core.settings import build_grid
from reprogramming.data.options import DataSettings
from reprogramming.estimators.diagnostics import GradientError
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.diagnostics import measure_method_error
from reprogramming.training.presets import resolve_settings
from reprogramming.training.registry import ESTIMATORS
from reprogramming.training.trainer import Trainer

_ERROR_COLUMNS = ("bias", "noise", "variance")


class _Measurement(NamedTuple):
    """One estimator's results, as JSON types. Queries and seconds are those of one seed."""

    test_accuracies: list[float]
    queries: int
    seconds: float
    gradient_error: dict[str, float]  # the fields of `GradientError`; empty if it is undefined
    curve: list[dict[str, float]]  # "queries", "seconds" and "accuracy" at each validation


def run(
    attack: TextAttackConfig,
    data: DataSettings,
    classifier: ClassifierSettings,
    repeats: Repeats,
    program: ProgramSettings,
    options: RunOptions,
) -> None:
    """Trains with each estimator, measures its gradient error, and writes a table and a plot."""
    inputs = load_attack_inputs(attack, data, classifier)
    require(
        inputs.original_task, "Comparing estimators needs gradients; choose a built-in --victim."
    )
    groups = {"attack": attack, "repeats": repeats}
    with open_table_run(
        "estimators", options, data, classifier, program, groups, inputs.data_digests
    ) as table_run:
        measurements = {}
        for name in ESTIMATORS:
            measure = functools.partial(_measure_estimator, table_run, inputs, name, repeats.seeds)
            measurements[name] = _Measurement(*table_run.get_or_compute(name, measure))
        _plot_curves(table_run, measurements)
        table = [["estimator", "needs", *_ERROR_COLUMNS, "accuracy", "queries", "seconds"]]
        table += [_format_row(*item) for item in measurements.items()]
        records = [_create_record(*item) for item in measurements.items()]
        note = "Test accuracy in percent; queries and seconds for one seed."
        table_run.save_results(table, records, note)


def _measure_estimator(
    table_run: TableRun, inputs: AttackInputs, name: str, seeds: Sequence[int]
) -> _Measurement:
    victim = inputs.load_builtin_victim(table_run.run.directory)
    program = dataclasses.replace(table_run.program, estimator=name)
    settings = resolve_settings(program, victim.access, inputs.task)
    trainer = Trainer(victim, inputs.task, build_grid(settings, seed=seeds))
    _, result = train_and_test(table_run.run, name, trainer)
    metrics = table_run.run.get_metrics(name)
    elapsed_seconds = np.cumsum([row["seconds"] for row in metrics]) / len(seeds)
    curve = [
        {"queries": row["queries"], "seconds": seconds, "accuracy": np.mean(accuracies)}
        for row, seconds in zip(metrics, elapsed_seconds, strict=True)
        if (accuracies := row.get("validation_accuracy"))
    ]
    error = measure_method_error(victim, settings)
    return _Measurement(
        np.ravel(result.test_accuracy).tolist(),
        result.victim_queries,
        result.training_seconds / len(seeds),
        error._asdict() if error else {},
        curve,
    )


def _plot_curves(table_run: TableRun, measurements: Mapping[str, _Measurement]) -> None:
    with create_figure(table_run.run.directory / "figure.png", columns=2) as all_axes:
        all_axes[0].figure.suptitle(table_run.caption)
        for axes, unit in zip(all_axes, ("queries", "seconds"), strict=True):
            for name, measurement in measurements.items():
                costs = [point[unit] for point in measurement.curve]
                accuracies = [point["accuracy"] for point in measurement.curve]
                axes.plot(costs, accuracies, ".-", label=name)
            axes.set(xlabel=unit, ylabel="validation accuracy", xscale="log")
        all_axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _format_row(name: str, measurement: _Measurement) -> list[str]:
    error = measurement.gradient_error
    return [
        name,
        ESTIMATORS[name].needs,
        *(f"{error[column]:.3f}" if error else "" for column in _ERROR_COLUMNS),
        str(summarise_accuracies(measurement.test_accuracies)),
        f"{measurement.queries:,}",
        f"{measurement.seconds:.1f}",
    ]


def _create_record(name: str, measurement: _Measurement) -> Record:
    return {
        "estimator": name,
        "needs": ESTIMATORS[name].needs,
        **{field: measurement.gradient_error.get(field) for field in GradientError._fields},
        **summarise_accuracies(measurement.test_accuracies)._asdict(),
        "queries": measurement.queries,
        "seconds": measurement.seconds,
    }
