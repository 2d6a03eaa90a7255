"""Runs the training stages of a routine, in memory or with checkpoints in a run directory."""

import contextlib
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from offlabel_core.io import files, paths
from offlabel_core.io.result_cache import ResultCache
from offlabel_core.io.run_directory import (
    CACHE_DIRECTORY,
    CHECKPOINT_DIRECTORY,
    METRICS_FILE,
    RunDirectory,
    open_run_directory,
)
from offlabel_core.io.run_identity import RunIdentity, SettingsGroups
from offlabel_core.reporting.versions import get_versions
from offlabel_core.settings import DEFAULT_CHECKPOINT_SECONDS
from offlabel_core.training.algorithm import Info
from offlabel_core.training.checkpoints import Checkpoint, restore_checkpoint, save_checkpoint
from offlabel_core.training.restoring import NamedArrays, State, flatten_state

TrainFunction: TypeAlias = Callable[[NamedArrays | None], Iterator[tuple[State, Info]]]
StepTotal: TypeAlias = int | Callable[[State], int]

_logger = logging.getLogger(__name__)


class StageRunner:
    """Drives named training stages and records their metrics.

    Args:
      directory: where checkpoints, `metrics.jsonl` and `cache` are stored. If None, nothing is
        written. A `RunDirectory`, as `open_stages` gives, is known to belong to the same run.
      checkpoint_seconds: the minimum time between periodic checkpoints.

    Attributes:
      cache: for results other than training states that a resumed run should not compute again.
    """

    def __init__(
        self,
        directory: RunDirectory | Path | None = None,
        checkpoint_seconds: float = DEFAULT_CHECKPOINT_SECONDS,
    ) -> None:
        self._run_directory = None
        if isinstance(directory, RunDirectory):
            self._run_directory, directory = directory, directory.path
        self.directory, self._checkpoint_seconds = directory, checkpoint_seconds
        self.cache = ResultCache(directory / CACHE_DIRECTORY if directory else None)
        self._metrics = _read_metrics(directory / METRICS_FILE) if directory else []

    def train(
        self,
        stage: str,
        train: TrainFunction[State],
        total_steps: StepTotal[State] = 0,
        show: Sequence[str] = (),
    ) -> State:
        """Exhausts `train(saved)` from the stage's checkpoint, and returns its last state.

        The latest state is saved periodically, at the end, and when an exception is raised.

        Args:
          stage: the name under which checkpoints and metrics are stored.
          train: receives the argument for `restore_state`, which is None without a checkpoint. It
            yields `(state, info)` at least once. A non-empty `info` has the step count as "step".
          total_steps: the final step, or a function of the state that returns it, for display.
          show: the keys of `info` to display as progress.
        """
        checkpoint = self._restore_checkpoint(stage)
        saved_step, saved_arrays, saved_metrics = checkpoint or (0, None, [])
        self._metrics = [row for row in self._metrics if row["stage"] != stage] + saved_metrics
        self._write_metrics()
        latest: tuple[int, object] = (saved_step, saved_arrays)
        training, saved_at = train(saved_arrays), time.monotonic()
        del checkpoint, saved_arrays  # only the latest state stays in memory
        save_lock = threading.Lock()  # a subclass may also save from another thread

        def save_latest() -> None:
            nonlocal saved_step, saved_at
            with save_lock:
                step, state = latest
                if step > saved_step:
                    saved_step = step
                    self._save_checkpoint(stage, step, state)
                    saved_at = time.monotonic()

        with self._monitor_stage(stage, saved_step, show, save_latest) as report_progress:
            try:
                for state, info in training:
                    if info:
                        self._append_metrics({"stage": stage, **info})
                    latest = (int(info.get("step", latest[0])), state)
                    report_progress(
                        info, total_steps(state) if callable(total_steps) else total_steps
                    )
                    if time.monotonic() - saved_at >= self._checkpoint_seconds:
                        save_latest()
            finally:
                save_latest()
        return state

    def get_metrics(self, stage: str) -> list[Info]:
        """Returns each non-empty `info` of `stage` as JSON values, those before a resume too."""
        return [row for row in self._metrics if row["stage"] == stage]

    def sum_metric(self, stage: str, key: str) -> float:
        """Returns the sum of the metric `key`, such as "seconds", over the chunks of `stage`."""
        return float(sum(np.sum(row.get(key, 0)) for row in self.get_metrics(stage)))

    def remove_checkpoints(self, stage: str) -> None:
        """Deletes the checkpoints of a stage whose result is stored elsewhere."""
        if self.directory:
            paths.remove_directory(_get_checkpoint_directory(self.directory, stage))

    @contextlib.contextmanager
    def _monitor_stage(
        self, stage: str, first_step: int, show: Sequence[str], save_latest: Callable[[], None]
    ) -> Iterator[Callable[[Info, int], None]]:
        """Yields a callback that receives `info` and the final step after each chunk."""
        yield lambda info, total_steps: None

    def _restore_checkpoint(self, stage: str) -> Checkpoint | None:
        if self.directory is None:
            return None
        return restore_checkpoint(_get_checkpoint_directory(self.directory, stage))

    def _save_checkpoint(self, stage: str, step: int, state: object) -> None:
        if self.directory:
            self._write_metrics()
            metrics = [row for row in self.get_metrics(stage) if row["step"] <= step]
            checkpoint = Checkpoint(step, flatten_state(state), metrics)
            save_checkpoint(_get_checkpoint_directory(self.directory, stage), checkpoint)
        if self._run_directory:
            self._run_directory.save_record()

    def _append_metrics(self, row: Info) -> None:
        line = files.to_json(row)
        self._metrics.append(json.loads(line))
        if self.directory and not paths.is_url(self.directory):  # objects do not support appends
            with (self.directory / METRICS_FILE).open("a", encoding="utf-8") as file:
                file.write(line + "\n")

    def _write_metrics(self) -> None:
        if self._run_directory:
            self._run_directory.require_claim()
        if self.directory:
            lines = (files.to_json(row) + "\n" for row in self._metrics)
            files.write_text(self.directory / METRICS_FILE, "".join(lines))


@contextlib.contextmanager
def open_stages(
    workdir: Path | str | None,
    experiment: str,
    groups: SettingsGroups,
    data_digests: Mapping[str, str],
    package: str,
    *,
    estimator_digest: str | None = None,
    overwrite: bool = False,
    accept_code_change: bool = False,
) -> Iterator[StageRunner]:
    """Yields a runner that resumes the run in `workdir`, or an in-memory one if that is None.

    The run is marked as finished when the block ends normally. Resuming is logged as a warning.

    Args:
      package: the library that implements `experiment`. Its source is part of the identity.
      experiment, groups, data_digests, estimator_digest: see `RunIdentity.from_settings`.
      overwrite, accept_code_change: see `open_run_directory`.

    Raises:
      InputError: if `workdir` holds other files or a different run.
    """
    if workdir is None:
        yield StageRunner()
        return
    identity = RunIdentity.from_settings(
        experiment, groups, data_digests, [package], estimator_digest
    )
    with open_run_directory(
        paths.to_path(workdir), identity, get_versions(), overwrite, accept_code_change
    ) as run_directory:
        if run_directory.resume_notice:
            _logger.warning(run_directory.resume_notice)
        yield StageRunner(run_directory)
        run_directory.mark_finished()


def _get_checkpoint_directory(directory: Path, stage: str) -> Path:
    # `open_run_directory` finds only the stages that are direct subdirectories.
    return directory / CHECKPOINT_DIRECTORY / stage.replace("/", "%2F")


def _read_metrics(path: Path) -> list[Info]:
    """Skips damaged rows. `train` replaces a stage's rows with those in its checkpoint."""
    rows = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):
            rows.append(json.loads(line))
    return [row for row in rows if isinstance(row, dict) and {"stage", "step"} <= row.keys()]
