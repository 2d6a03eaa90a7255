"""The state of a program's training, as pytrees of arrays."""

from typing import Any, NamedTuple

import jax
import numpy as np

from offlabel_core.victims.budget import QueryCounts
from reprogramming.kernel import Kernel
from reprogramming.programs.factorization import ProgramParams, compute_kernel
from reprogramming.programs.label_maps import UNMAPPED, LabelMap
from reprogramming.training.optimizer import OptState


class TrainState(NamedTuple):
    """What `train_step` updates."""

    params: ProgramParams
    opt_state: OptState
    estimator_state: Any  # the pytree that the estimator's `init` returns
    step: jax.Array

    @property
    def kernel(self) -> Kernel:
        """The kernel that `params` represent."""
        return compute_kernel(self.params)


class BestCheckpoint(NamedTuple):
    """The latest kernel within one standard error of the best validation accuracy so far."""

    kernel: Kernel
    is_validated: np.ndarray  # whether `accuracy` was measured for this kernel
    accuracy: np.ndarray
    best_accuracy: np.ndarray  # over all validations so far
    validation_count: np.ndarray


class LabelMapArrays(NamedTuple):
    """A `LabelMap` in numeric arrays, which is all that a checkpoint can hold."""

    matrix: np.ndarray  # [victim classes, task classes + 1]; see `LabelMap.matrix`
    class_name_code_points: np.ndarray  # [victim classes, longest name], padded with zeros


class TrainerState(NamedTuple):
    """Everything needed to continue a run. In a sweep, the first two fields have a run axis."""

    train_state: TrainState
    best_checkpoint: BestCheckpoint
    label_map: LabelMapArrays
    strategy_state: Any  # the pytree that the strategy's `init` returns
    query_counts: QueryCounts  # a snapshot of the budget, which only `Trainer` writes and restores


def encode_label_map(label_map: LabelMap) -> LabelMapArrays:
    """Returns the arrays from which `decode_label_map` rebuilds `label_map`."""
    names = np.array(label_map.victim_classes, dtype=str)
    return LabelMapArrays(label_map.matrix, names[:, None].view(np.uint32))


def decode_label_map(arrays: LabelMapArrays, task_classes: tuple[str, ...]) -> LabelMap:
    """Returns the label map that `encode_label_map` stored, given the task's class names."""
    code_points = np.ascontiguousarray(arrays.class_name_code_points, np.uint32)
    names = code_points.view(f"U{code_points.shape[1]}").ravel()
    columns = np.asarray(arrays.matrix).argmax(-1)
    targets = np.where(columns < len(task_classes), columns, UNMAPPED)
    return LabelMap(tuple(names.tolist()), tuple(task_classes), tuple(targets.tolist()))
