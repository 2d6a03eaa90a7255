"""Whole training runs of the PyTorch baselines, with the same schedules as offlabel."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import chex
import jax
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmark.torch_networks import Classifier
from experiments.benchmark.torch_text import BagKernel, Reprogrammer, put_batch_on_device
from experiments.benchmark.workload import get_torch_device
from offlabel_core.training.algorithm import Info
from offlabel_core.training.loop import iterate_chunks
from reprogramming.data.task import Split
from reprogramming.estimators.relaxations import annealed_temperature
from reprogramming.kernel import Kernel
from reprogramming.models import classifiers
from reprogramming.settings import ClassifierSettings, ResolvedProgramSettings
from reprogramming.training import on_policy, optimizer
from reprogramming.training.trainer import Trainer


class _Schedule(NamedTuple):
    compute_learning_rate: Callable[[float], chex.Numeric]  # of the progress, from 0 to 1
    total_steps: int
    validation_count: int


def train_victim(trainer: classifiers.ClassifierTrainer) -> Iterator[Info]:
    """Trains `trainer`'s classifier in PyTorch; yields `seconds` and `validation_accuracy`."""
    settings, task = trainer.settings, trainer.task
    model = Classifier(jax.device_get(trainer.init().fit_state.params), _get_form(settings))

    def compute_gradients(batch: list[Tensor], _progress: float) -> None:
        ids, lengths, labels = batch
        functional.cross_entropy(model(ids, lengths, settings.dropout), labels).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)

    @torch.no_grad()
    def compute_accuracy() -> float:
        indices = np.arange(len(task.validation.labels))
        ids, lengths, labels = put_batch_on_device(task.validation, indices)
        return (model(ids, lengths).argmax(-1) == labels).float().mean().item()

    schedule = _Schedule(
        lambda progress: settings.learning_rate * classifiers.compute_learning_rate_scale(progress),
        trainer.total_steps,
        classifiers.VALIDATION_COUNT,
    )
    return _train_model(model, compute_gradients, compute_accuracy, task.train, settings, schedule)


def train_program(trainer: Trainer, victim: classifiers.Classifier) -> Iterator[Info]:
    """Trains `trainer`'s program in PyTorch; yields `seconds` and `validation_accuracy`."""
    context, settings = trainer.context, trainer.context.settings
    (initial_program,) = trainer.programs(trainer.init())
    class_indices = range(len(context.task.class_names))
    victim_labels = [initial_program.label_map.targets.index(index) for index in class_indices]
    kernel = BagKernel(jax.device_get(initial_program.kernel))
    model = Reprogrammer(kernel, victim.params, _get_form(victim.settings), victim_labels)

    def compute_gradients(batch: list[Tensor], progress: float) -> None:
        ids, lengths, labels = batch
        if settings.estimator == "gumbel":
            temperature = annealed_temperature(
                progress, settings.temperature, settings.final_temperature
            )
            model.gumbel(ids, lengths, labels, float(temperature)).backward()
        else:
            model.reinforce(ids, lengths, labels).backward()

    def compute_accuracy() -> float:
        weights, bias = (
            array.detach().cpu().numpy().copy() for array in (kernel.weights, kernel.bias)
        )
        trained_kernel = Kernel._make([weights.reshape(initial_program.kernel.weights.shape), bias])
        program = dataclasses.replace(initial_program, kernel=trained_kernel)
        return program.accuracy(context.victim, context.task.validation)

    schedule = _Schedule(
        lambda progress: optimizer.compute_learning_rate(settings.learning_rate, progress),
        settings.steps,
        on_policy.VALIDATION_COUNT,
    )
    split = context.task.train
    return _train_model(model, compute_gradients, compute_accuracy, split, settings, schedule)


def _get_form(settings: ClassifierSettings) -> str:
    return "patches" if settings.architecture == "cnn" else "padded"


def _train_model(
    model: nn.Module,
    compute_gradients: Callable[[list[Tensor], float], None],
    compute_accuracy: Callable[[], float],
    split: Split,
    settings: ClassifierSettings | ResolvedProgramSettings,
    schedule: _Schedule,
) -> Iterator[Info]:
    torch.manual_seed(settings.seed)
    model.to(get_torch_device())
    adam = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], fused=True)
    rng, row_count = np.random.default_rng(settings.seed), len(split.labels)
    total_steps, example_count = schedule.total_steps, schedule.total_steps * settings.batch_size
    epochs = [rng.permutation(row_count) for _ in range(example_count // row_count + 1)]
    indices = np.concatenate(epochs)[:example_count].reshape(total_steps, -1)
    validation_period = math.ceil(total_steps / schedule.validation_count)
    for start, stop in iterate_chunks(0, total_steps, validation_period):
        progresses = [step / total_steps for step in range(start, stop)]
        learning_rates = [float(schedule.compute_learning_rate(value)) for value in progresses]
        batches = [put_batch_on_device(split, rows) for rows in indices[start:stop]]
        start_time = time.perf_counter()
        for progress, learning_rate, batch in zip(progresses, learning_rates, batches, strict=True):
            adam.param_groups[0]["lr"] = learning_rate
            compute_gradients(batch, progress)
            adam.step()
            adam.zero_grad()
        next(model.parameters()).sum().item()  # waits for the device
        seconds = time.perf_counter() - start_time
        yield {"seconds": seconds, "validation_accuracy": compute_accuracy()}
