"""Loads the paper's tasks and victims, and trains the programs of its tables and figures."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.text.loading import load_reference_classifier
from experiments.text.options import Selection
from experiments.text.published import Attack
from experiments.text.reprogram import train_and_test
from experiments.text.table_run import TableRun
from offlabel_core.errors import require
from offlabel_core.settings import build_grid
from reprogramming.data.catalogue import load_task
from reprogramming.data.task import Task
from reprogramming.models.classifiers import Classifier
from reprogramming.settings import ProgramSettings
from reprogramming.training.trainer import Trainer


class ProgramCell(NamedTuple):
    """The result of one attack."""

    test_accuracies: Sequence[float]  # one for each seed
    query_count: int  # of one seed


class PaperCells:
    """Provides the tasks, victims and programs for the cells of one table.

    Args:
      table_run: the open run.
      selection: the cells to compute. Others are returned only if they are cached.
    """

    def __init__(self, table_run: TableRun, selection: Selection = Selection()) -> None:
        self._table_run, self._selection = table_run, selection
        self._tasks: dict[str, Task] = {}

    def load_task(self, name: str) -> Task:
        """Returns a task. IMDB has no known leak, so it has its clean splits in both protocols."""
        if name not in self._tasks:
            data = self._table_run.data
            protocol = "clean" if name == "imdb" else data.protocol
            task = load_task(name, dataclasses.replace(data, protocol=protocol))
            require_unchanged_task(self._table_run, name, task)
            self._tasks[name] = task
        return self._tasks[name]

    def load_classifier(self, architecture: str, task: str, is_trained: bool = True) -> Classifier:
        """Returns the reference classifier for a task, from the victim cache or by training it."""
        settings = self._table_run.classifier
        steps = settings.steps if is_trained else 0
        settings = dataclasses.replace(settings, architecture=architecture, steps=steps)
        return load_reference_classifier(self.load_task(task), settings)

    def evaluate_classifier(self, architecture: str, task: str) -> float | None:
        """Returns a classifier's test accuracy, or None if it is neither selected nor cached."""
        name = f"{architecture}-{task}"
        if not self._selection.includes_cell(task, victim=architecture):
            return self._table_run.get_cell(name)
        split = self.load_task(task).test

        def compute_accuracy() -> float:
            classifier = self.load_classifier(architecture, task)
            return classifier.compute_encoded_accuracy(split.rows, split.labels)

        return self._table_run.get_or_compute(name, compute_accuracy)

    def evaluate_attack(
        self,
        attack: Attack,
        settings: ProgramSettings,
        seeds: Sequence[int],
        is_trained: bool = True,
    ) -> ProgramCell | None:
        """Trains and tests one program for each seed, as a sweep.

        Args:
          attack: the victim and the two tasks.
          settings: of the programs.
          seeds: replace `settings.seed`.
          is_trained: whether the victim is trained, or keeps its initial parameters.

        Returns:
          The result, or None if the cell is neither selected nor cached.
        """
        architecture, original_task, adversarial_task = attack
        name = "-".join([*attack, settings.estimator or "default", f"k{settings.context}"])
        if not is_trained:
            name += "-untrained"

        def train_programs() -> ProgramCell:
            victim = self.load_classifier(architecture, original_task, is_trained).as_victim()
            configs = build_grid(settings, seed=seeds)
            trainer = Trainer(victim, self.load_task(adversarial_task), configs)
            _, result = train_and_test(self._table_run.run, name, trainer)
            return ProgramCell(np.ravel(result.test_accuracy).tolist(), result.victim_queries)

        if self._selection.includes_cell(original_task, adversarial_task, victim=architecture):
            for task in original_task, adversarial_task:
                self.load_task(task)  # checks the data of a cached cell too
            fields = self._table_run.get_or_compute(name, train_programs)
        else:
            fields = self._table_run.get_cell(name)
        return ProgramCell(*fields) if fields else None


def require_unchanged_task(table_run: TableRun, name: str, task: Task) -> None:
    """Raises `InputError` if the run's cached cells came from other data for the task `name`.

    The selection of tasks can grow within a run, so their digests are not in its identity.
    """
    fingerprint = table_run.run.cache.get_or_compute(f"data-{name}", lambda: task.fingerprint)
    require(
        fingerprint == task.fingerprint,
        f"The data of {name} has changed since this run's cells were computed; give another "
        "`workdir`, or `overwrite` to start again.",
    )
