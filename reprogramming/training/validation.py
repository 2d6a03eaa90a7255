"""Measures a program's accuracy on validation texts, and keeps the best checkpoint."""

from typing import NamedTuple

import numpy as np

from offlabel_core.training.algorithm import Info
from reprogramming.data.ragged import gather_rows, resize_rows
from reprogramming.kernel import Kernel
from reprogramming.programs.program import rewrite_rows
from reprogramming.training.context import TrainingContext
from reprogramming.training.state import BestCheckpoint, TrainerState
from reprogramming.victims.client import QueryResults


class Validation(NamedTuple):
    """The result of `validate_kernels`."""

    state: TrainerState  # with the updated `best_checkpoint`
    info: Info  # has `validation_accuracy`, if it was measured
    query_results: list[QueryResults]  # of each run


def validate_kernels(context: TrainingContext, state: TrainerState, row_count: int) -> Validation:
    """Queries the victim with each run's rewrites of `row_count` validation texts.

    If `row_count` is 0 or the budget cannot pay for it, each run's current kernel becomes its best
    checkpoint, with no accuracy.
    """
    sweep, split, label_map = context.sweep, context.task.validation, context.get_label_map(state)
    indices = np.random.default_rng(0).permutation(len(split.labels))[:row_count]
    rows = resize_rows(gather_rows(split.rows, indices), context.settings.fixed_length)
    kernels = sweep.unstack_runs(state.train_state.kernel)
    rewrites = [rewrite_rows(kernel, rows) if row_count else rows for kernel in kernels]
    answers_by_run = context.client.query_runs(rewrites)

    checkpoints, info = sweep.unstack_runs(state.best_checkpoint), {}
    if 0 < len(indices) == len(answers_by_run[0]):
        accuracies = [
            np.mean(label_map.translate_outputs(answers).argmax(-1) == split.labels[indices])
            for answers in answers_by_run
        ]
        checkpoints = [
            update_best_checkpoint(checkpoint, kernel, accuracy, len(indices))
            for checkpoint, kernel, accuracy in zip(checkpoints, kernels, accuracies, strict=True)
        ]
        info["validation_accuracy"] = sweep.stack_runs(accuracies)
    else:
        checkpoints = [
            checkpoint._replace(kernel=kernel, is_validated=np.array(False))
            for checkpoint, kernel in zip(checkpoints, kernels, strict=True)
        ]
    query_results = [
        context.translate_answers(rewrite, answers, label_map)
        for rewrite, answers in zip(rewrites, answers_by_run, strict=True)
    ]
    return Validation(
        state._replace(best_checkpoint=sweep.stack_runs(checkpoints)), info, query_results
    )


def create_best_checkpoint(kernel: Kernel) -> BestCheckpoint:
    """Returns one run's checkpoint before its first validation."""
    return BestCheckpoint(
        kernel,
        is_validated=np.array(False),
        accuracy=np.array(0.0),
        best_accuracy=np.array(0.0),
        validation_count=np.array(0),
    )


def update_best_checkpoint(
    checkpoint: BestCheckpoint, kernel: Kernel, accuracy: float, row_count: int
) -> BestCheckpoint:
    """Keeps `kernel` unless `accuracy` is more than one standard error below the best so far."""
    best_accuracy = max(float(checkpoint.best_accuracy), accuracy)
    standard_error = np.sqrt(best_accuracy * (1 - best_accuracy) / row_count)
    if accuracy >= best_accuracy - standard_error:
        checkpoint = checkpoint._replace(
            kernel=kernel, is_validated=np.array(True), accuracy=np.array(accuracy)
        )
    return checkpoint._replace(
        best_accuracy=np.array(best_accuracy),
        validation_count=np.array(checkpoint.validation_count + 1),
    )
