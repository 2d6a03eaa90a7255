"""An experiment's run: its default directory, progress display, signals and results."""

import contextlib
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from experiments import cluster, distributed_runs, interrupts
from experiments.options import RunOptions
from offlabel_core.io import files, paths
from offlabel_core.io.hashing import hash_json
from offlabel_core.io.run_directory import RunDirectory, open_run_directory, read_record
from offlabel_core.io.run_identity import RunIdentity, SettingsGroups
from offlabel_core.reporting.versions import get_versions
from offlabel_core.training.algorithm import Info
from offlabel_core.training.checkpoints import Checkpoint
from offlabel_core.training.stages import StageRunner

_SOURCE_PACKAGES = ("reprogramming", "spectral_gan", "experiments")


class Run(StageRunner):
    """A `StageRunner` with progress bars that stops on signals, in step with other processes.

    Args:
      directory: a temporary one on every process but the writer.
      writer_index: the process that has the run's files and writes its checkpoints.
    """

    directory: Path

    def __init__(
        self,
        directory: RunDirectory | Path,
        checkpoint_seconds: float = RunOptions.checkpoint_seconds,
        writer_index: int = 0,
    ) -> None:
        super().__init__(directory, checkpoint_seconds)
        self.writer_index = writer_index
        self._pending_notice = self._run_directory.resume_notice if self._run_directory else None

    @property
    def is_writer(self) -> bool:
        return cluster.get_process_index() == self.writer_index

    def save_results(self, results: Mapping[str, object], summary: Sequence[str]) -> None:
        """Writes `results.json`, marks the run as finished and prints the `summary` lines."""
        if self._run_directory is None:
            return
        self._announce_resumption()
        with interrupts.defer_signals():
            files.write_json(self.directory / "results.json", results)
            self._run_directory.mark_finished()
        print(*summary, f"Saved in {paths.format_path(self.directory)}", sep="\n")

    def _announce_resumption(self) -> None:
        # Not done on opening, as the query cache may yet reject the directory.
        if self._pending_notice:
            print(self._pending_notice.replace("`overwrite`", "--overwrite"), flush=True)
            self._pending_notice = None

    @contextlib.contextmanager
    def _monitor_stage(
        self, stage: str, first_step: int, show: Sequence[str], save_latest: Callable[[], None]
    ) -> Iterator[Callable[[Info, int], None]]:
        self._announce_resumption()
        with cluster.call_on_abort(save_latest), create_progress_bar(stage, 0, first_step) as bar:
            step = first_step

            def report_progress(info: Info, total_steps: int) -> None:
                nonlocal step
                bar.total = total_steps
                if info:
                    step = info["step"]
                    bar.set_postfix(
                        {key: f"{np.mean(info[key]):.3f}" for key in show if key in info}
                    )
                    bar.update(step - bar.n)
                interrupts.raise_if_signalled()
                cluster.raise_if_preempted(f"step {step} of {stage}")

            yield report_progress

    def _restore_checkpoint(self, stage: str) -> Checkpoint | None:
        checkpoint = super()._restore_checkpoint(stage) if self.is_writer else None
        fields = cluster.broadcast_value(
            f"restore {stage}", list(checkpoint or ()), self.writer_index
        )
        return Checkpoint(*fields) if fields else None

    def _save_checkpoint(self, stage: str, step: int, state: object) -> None:
        if self.is_writer:
            with interrupts.defer_signals():
                super()._save_checkpoint(stage, step, state)


@contextlib.contextmanager
def open_run(
    options: RunOptions,
    name: Sequence[object],
    groups: SettingsGroups,
    /,
    revision: int = 0,
    estimator_digest: str | None = None,
    **data_digests: str,
) -> Iterator[Run]:
    """Creates or reopens a run in `options.workdir`, or in a directory named after its identity.

    Args:
      name: the experiment, then the words that describe this run in the default directory's name.
      revision: selects among default directories of one identity, as for an edited victim.
      groups, estimator_digest, data_digests: see `RunIdentity.from_settings`.

    Raises:
      InputError: if the directory holds other files or a run that cannot be resumed.
    """
    identity = RunIdentity.from_settings(
        str(name[0]), groups, data_digests, _SOURCE_PACKAGES, estimator_digest
    )
    distributed_runs.require_same_identity(identity)
    path = options.workdir or _choose_default_directory(options, name, identity, revision)
    writer_index = distributed_runs.find_writer_index(path)
    if cluster.get_process_index() == writer_index:
        with open_run_directory(
            path, identity, get_versions(), options.overwrite, options.accept_code_change
        ) as run_directory:
            distributed_runs.copy_json_files(run_directory.path, writer_index)
            yield Run(run_directory, options.checkpoint_seconds, writer_index)
    else:
        with tempfile.TemporaryDirectory() as directory:
            distributed_runs.copy_json_files(Path(directory), writer_index)
            yield Run(Path(directory), options.checkpoint_seconds, writer_index)


def create_progress_bar(title: str, total: int, initial: int = 0, unit: str = "step") -> tqdm:
    """Returns a progress bar that appears only on a terminal, and is cleared when it is closed."""
    return tqdm(desc=title, total=total, initial=initial, unit=unit, leave=False, disable=None)


def _choose_default_directory(
    options: RunOptions, name: Sequence[object], identity: RunIdentity, revision: int
) -> Path:
    """Returns `{words}-{settings digest}-{code digest}`, with a suffix from `-2` if it is taken.

    A directory is taken if its run has a larger limit. `revision` is an index among the others.
    """
    words = [re.sub(r"[^\w.]+", "_", Path(str(word)).name)[:30] for word in name]
    stem = "-".join([*words, hash_json(identity.settings)[:6]])
    first_path = options.runs_directory / f"{stem}-{hash_json(identity.code)[:6]}"
    if not (paths.is_url(first_path) or first_path.exists()) and (
        earlier_paths := list(options.runs_directory.glob(f"{stem}-*"))
    ):
        latest_path = paths.format_path(max(earlier_paths, key=os.path.getmtime))
        print(
            "The code has changed, so this is a new run. To continue the earlier one instead, "
            f"give --workdir={latest_path} --accept_code_change."
        )
    candidates = []  # the existing directories, and then a new one
    for number in itertools.count(1):
        path = options.runs_directory / (first_path.name + (f"-{number}" if number > 1 else ""))
        record = read_record(path)
        if record is None or not identity.describe_setting_changes(record.settings):
            candidates.append(path)
        if len(candidates) > revision and not path.exists():
            break
    if not options.overwrite:
        return candidates[revision]
    # Several victims may have runs with these limits. This command last used the most recent one.
    return max(candidates, key=lambda path: (_has_limits(path, identity), _get_write_time(path)))


def _has_limits(directory: Path, identity: RunIdentity) -> bool:
    record = read_record(directory)
    return record is not None and identity.limits.items() <= record.settings.items()


def _get_write_time(directory: Path) -> float:
    return max((info.modified_at for info in paths.list_files(directory).values()), default=0.0)
