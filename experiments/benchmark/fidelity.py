"""`--experiment=benchmark_accuracy`: whether the text training's optimizations cost accuracy.

offlabel buckets batches by length, updates only the kernel rows of a batch, and generates noise by
hashing. The plain implementation is the PyTorch baseline, with random batches, dense Adam and
PyTorch's generator, on the same schedule.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from experiments.options import RunOptions
from experiments.text.loading import load_attack_inputs, load_reference_classifier
from experiments.text.options import Repeats, TextAttackConfig
from experiments.text.table_output import summarise_accuracies
from experiments.text.table_run import open_table_run
from offlabel_core.errors import InputError, import_extra
from offlabel_core.training.algorithm import Info
from reprogramming.data.options import DataSettings
from reprogramming.models.classifiers import ClassifierTrainer
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.trainer import Trainer

# (implementation, seed) -> infos with `seconds` and, in some, `validation_accuracy`.
TrainFn = Callable[[str, int], Iterable[Info]]

_IMPLEMENTATIONS = "plain", "float32", "bfloat16"
_GOAL_FRACTION = 0.95  # of the lowest mean final accuracy among the implementations


class LearningCurve(NamedTuple):
    """The training time and the accuracy at each validation of one run."""

    seconds: list[float]
    accuracies: list[float]


class AccuracyRecord(NamedTuple):
    """One row of the results. Accuracies are in percent."""

    training: str
    side: str  # the implementation
    mean: float
    deviation: float
    goal: float
    seconds: float  # until the mean curve reaches `goal`


def run(
    attack: TextAttackConfig,
    data: DataSettings,
    classifier: ClassifierSettings,
    repeats: Repeats,
    options: RunOptions,
) -> None:
    """Trains a victim and two programs in each implementation, and writes their table."""
    import_extra("torch", "torch")
    from experiments.benchmark import torch_plain

    inputs = load_attack_inputs(attack, data, classifier)
    original_task = inputs.original_task
    if original_task is None:
        raise InputError("This comparison needs a built-in --victim.")
    classifier = dataclasses.replace(classifier, architecture=attack.victim)

    def train_victim(implementation: str, seed: int) -> Iterable[Info]:
        precision = _get_precision(implementation)
        settings = dataclasses.replace(classifier, seed=seed, precision=precision)
        trainer = ClassifierTrainer(original_task, settings)
        if implementation == "plain":
            return torch_plain.train_victim(trainer)
        return (info for _, info in trainer.train() if info)

    def train_program(estimator: str, implementation: str, seed: int) -> Iterable[Info]:
        model = load_reference_classifier(original_task, classifier)
        settings = _build_paper_settings(estimator, _get_precision(implementation), seed)
        trainer = Trainer(model.as_victim(), inputs.task, settings)
        if implementation == "plain":
            return torch_plain.train_program(trainer, model)
        return (info for _, info in trainer.train() if info)

    train_fns: dict[str, TrainFn] = {
        "victim": train_victim,
        **{name: functools.partial(train_program, name) for name in ("gumbel", "reinforce")},
    }
    with open_table_run(
        "benchmark_accuracy",
        options,
        data,
        classifier,
        groups={"attack": attack, "repeats": repeats},
        data_digests=inputs.data_digests,
    ) as table_run:

        def get_curve(training: str, implementation: str, seed: int) -> LearningCurve:
            fields = table_run.get_or_compute(
                f"{training}-{implementation}-{seed}",
                lambda: _collect_curve(train_fns[training](implementation, seed))._asdict(),
            )
            return LearningCurve(**fields)

        records: list[AccuracyRecord] = []
        for training in train_fns:
            curves = {
                name: [get_curve(training, name, seed) for seed in repeats.seeds]
                for name in _IMPLEMENTATIONS
            }
            records.extend(_compare_curves(training, curves))
        header = ["training", "side", "validation accuracy", "goal", "seconds to goal"]
        table_run.save_results(
            [header, *map(_format_record, records)],
            [record._asdict() for record in records],
            "Final accuracy in percent; times exclude compilation.",
        )


def _get_precision(implementation: str) -> str:
    return "bfloat16" if implementation == "bfloat16" else "float32"


def _build_paper_settings(estimator: str, precision: str, seed: int) -> ProgramSettings:
    """Returns settings without the factors and augmentations, which the baseline does not have."""
    return ProgramSettings(
        estimator,
        label_map="frequency",
        learning_rate=0.1 if estimator == "gumbel" else None,
        rank=0,
        rare_dropout=0,
        splice=0,
        temperature=2,
        precision=precision,
        seed=seed,
    )


def _collect_curve(infos: Iterable[Info]) -> LearningCurve:
    curve, elapsed_seconds = LearningCurve([], []), 0.0
    for info in infos:
        elapsed_seconds += info["seconds"]
        if "validation_accuracy" in info:
            curve.seconds.append(elapsed_seconds)
            curve.accuracies.append(float(info["validation_accuracy"]))
    return curve


def _compare_curves(
    training: str, curves_by_implementation: dict[str, list[LearningCurve]]
) -> Iterator[AccuracyRecord]:
    """Yields a record for each implementation, given its curve for each seed."""
    final_accuracies = {
        implementation: [curve.accuracies[-1] for curve in curves]
        for implementation, curves in curves_by_implementation.items()
    }
    goal = _GOAL_FRACTION * min(float(np.mean(values)) for values in final_accuracies.values())
    for implementation, curves in curves_by_implementation.items():
        seconds, accuracies = np.mean(curves, axis=0)
        mean, deviation = summarise_accuracies(final_accuracies[implementation])
        seconds_to_goal = seconds[np.argmax(accuracies >= goal)]
        yield AccuracyRecord(training, implementation, mean, deviation, 100 * goal, seconds_to_goal)


def _format_record(record: AccuracyRecord) -> list[str]:
    accuracy = f"{record.mean:.1f} ± {record.deviation:.1f}"
    return [record.training, record.side, accuracy, f"{record.goal:.1f}", f"{record.seconds:.1f}"]
