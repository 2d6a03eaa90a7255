"""A run's directory, and the rules for resuming or replacing the run that it holds."""

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from offlabel_core.errors import InputError, require
from offlabel_core.io import files, paths
from offlabel_core.io.run_identity import RunIdentity
from offlabel_core.io.run_lock import LOCK_FILE, RunLock

RECORD_FILE = "settings.json"
METRICS_FILE = "metrics.jsonl"
CHECKPOINT_DIRECTORY = "checkpoints"
CACHE_DIRECTORY = "cache"
QUERY_CACHE_DIRECTORY = "journal"
VICTIM_DIRECTORY = "victims"
# These are not written atomically, so `RunRecord.outputs` does not list them.
_STATE_ENTRIES = (METRICS_FILE, CHECKPOINT_DIRECTORY, QUERY_CACHE_DIRECTORY)
_QUERY_CACHE_PATTERNS = ("[0-9]" * 10 + ".jsonl", "answers.sqlite*")  # the latter is 0.1.0's


@dataclasses.dataclass
class RunRecord:
    """The contents of `settings.json`.

    Attributes:
      settings: the identity's settings and limits.
      code: the identity's source digests.
      earlier_code: the source digests before each use of `accept_code_change`.
      outputs: the relative path of each file that the run wrote atomically.
      replaceable: the top-level entries that existed when `overwrite` started the run. Outputs may
        replace them also after a resume.
      finished_limits: the limits with which the run last finished, or None if it never has.
      finished_stages: the stages that had a checkpoint when it finished.
    """

    settings: dict[str, Any]
    run_id: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    code: dict[str, str] = dataclasses.field(default_factory=dict)
    earlier_code: list[dict[str, str]] = dataclasses.field(default_factory=list)
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    outputs: list[str] = dataclasses.field(default_factory=list)
    replaceable: list[str] = dataclasses.field(default_factory=list)
    finished_limits: dict[str, Any] | None = None
    finished_stages: list[str] = dataclasses.field(default_factory=list)


def read_record(directory: Path) -> RunRecord | None:
    """Returns the record in `directory`, or None if it is missing, damaged or not offlabel's."""
    try:
        content = files.read_json(directory / RECORD_FILE)
        names = {field.name for field in dataclasses.fields(RunRecord)} & set(content)
        record = RunRecord(**{"run_id": "", **{name: content[name] for name in names}})
        is_valid = "experiment" in record.settings and "offlabel" in record.versions
        return record if is_valid else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


class RunDirectory:
    """A locked directory whose record matches the current run. Use `open_run_directory`.

    Attributes:
      resume_notice: a sentence for the user if the directory holds earlier work, or else None.
    """

    def __init__(self, path: Path, identity: RunIdentity, record: RunRecord, lock: RunLock) -> None:
        self.path, self.require_claim = path, lock.require_claim
        self._identity, self._record = identity, record
        self.resume_notice = _describe_resumption(path, identity, record)

    def mark_finished(self) -> None:
        """Records that the run's outputs are complete, which protects them from later commands."""
        self._record.finished_limits = self._identity.limits
        self._record.finished_stages = _list_checkpointed_stages(self.path)
        self.save_record()

    def save_record(self) -> None:
        """Updates `settings.json` if it differs, unless a later process has claimed the directory.

        A resumed run first does so when it stores a result. If it fails before that, the record
        still describes the stored results.
        """
        self.require_claim()
        if read_record(self.path) != self._record:
            files.write_json(self.path / RECORD_FILE, dataclasses.asdict(self._record))

    def register_write(self, path: Path) -> None:
        """Records that the run is about to write `path`, and refuses to replace a user's file."""
        path = paths.make_absolute(path)
        if self.path not in path.parents:
            return
        parts = path.parts[len(self.path.parts) :]
        if parts[0] in (LOCK_FILE, RECORD_FILE, *_STATE_ENTRIES):
            return
        if (name := "/".join(parts)) not in self._record.outputs:
            require(
                parts[0] in self._record.replaceable or not path.exists(),
                f"{paths.format_path(path)} already exists, and this run did not write it; move "
                "it, and run again.",
            )
            self._record.outputs.append(name)
        self.save_record()


@contextlib.contextmanager
def open_run_directory(
    path: Path,
    identity: RunIdentity,
    versions: dict[str, str],
    overwrite: bool = False,
    accept_code_change: bool = False,
) -> Iterator[RunDirectory]:
    """Creates or reopens the directory of a run, and locks it during the block.

    Args:
      versions: the software versions to record.
      overwrite: first deletes the files of any run in `path`, including its query cache. Other
        files are kept, unless an output has the same name.
      accept_code_change: resumes a run that other source code produced.

    Raises:
      InputError: if `path` holds other files or a run that cannot be resumed. Nothing is changed.
    """
    path = paths.make_absolute(path)
    require(not path.is_file(), f"{paths.format_path(path)} is a file; give another `workdir`.")
    if read_record(path) is None:
        _require_available(path, overwrite)
    with RunLock(path) as lock:
        record = read_record(path)
        is_resumed = False
        if record and not overwrite and _contains_work(path, record):
            _require_resumable(path, record, identity, accept_code_change)
            is_resumed = True
            if identity.find_changed_code(record.code):
                record.earlier_code.append(record.code)
        lock.claim_directory()
        if record and overwrite:
            _delete_run(path, record)
        if record is None or overwrite:
            record = RunRecord({}, replaceable=_list_entry_names(path))
        record.settings, record.code = identity.settings | identity.limits, identity.code
        record.versions = versions
        directory = RunDirectory(path, identity, record, lock)
        if not is_resumed:
            directory.save_record()
        with files.observe_writes(directory.register_write):
            yield directory


def _list_entry_names(path: Path) -> list[str]:
    return sorted(entry.name for entry in path.glob("[!.]*"))


def _require_available(path: Path, overwrite: bool) -> None:
    """Checks that a new run may start in `path`, which has no valid record."""
    names = _list_entry_names(path)
    reserved_names = (*_STATE_ENTRIES, CACHE_DIRECTORY, VICTIM_DIRECTORY)
    if state_names := [name for name in names if name in reserved_names]:
        raise InputError(
            f"{paths.format_path(path)} holds {state_names[0]}, but its {RECORD_FILE} is missing, "
            "damaged or not offlabel's; restore that file, or give another `workdir`."
        )
    require(
        overwrite or not names,
        f"{paths.format_path(path)} holds other files ({', '.join(names[:3])}); give an empty or "
        "new `workdir`, or `overwrite` to replace those that share a name with an output.",
    )


def _require_resumable(
    path: Path, record: RunRecord, identity: RunIdentity, accept_code_change: bool
) -> None:
    location = paths.format_path(path)
    overwrite_remedy = "`overwrite` to delete that run"
    if (path / QUERY_CACHE_DIRECTORY).exists():
        overwrite_remedy += " and its cached queries"
    require(
        record.code,
        f"{location} holds a run of offlabel {record.versions['offlabel']} whose checkpoints have "
        f"an earlier format; its artefacts still load. Give another `workdir`, or "
        f"{overwrite_remedy}.",
    )
    changes = identity.describe_setting_changes(record.settings)
    require(
        not changes,
        f"{location} holds a different run: {'; '.join(changes[:3])}. Give the earlier values to "
        f"continue it, another `workdir`, or {overwrite_remedy}.",
    )
    changed_code = identity.find_changed_code(record.code)
    require(
        accept_code_change or not changed_code,
        f"The source of {' and '.join(changed_code)} has changed since the run in {location}; "
        f"give another `workdir`, {overwrite_remedy}, or `accept_code_change` to continue from "
        "its checkpoints and cached queries.",
    )
    require(
        set(record.finished_stages) <= set(_list_checkpointed_stages(path)),
        f"{location} holds a finished run whose checkpoints were deleted, so it cannot continue; "
        f"use its results as they are, or give another `workdir`, or {overwrite_remedy}.",
    )


def _contains_work(path: Path, record: RunRecord) -> bool:
    """Returns false for a run that failed before any result, which may take other settings."""
    return (
        record.finished_limits is not None
        or not record.code  # written by version 0.1.0, which did not record its outputs
        or bool(_list_checkpointed_stages(path))
        # A victim's copy is named after its settings and data, so it suits any run.
        or any(
            (path / name).exists()
            for name in record.outputs
            if not name.startswith(f"{VICTIM_DIRECTORY}/")
        )
    )


def _list_checkpointed_stages(path: Path) -> list[str]:
    stages = (path / CHECKPOINT_DIRECTORY).glob("*")
    return sorted(
        stage.name for stage in stages if any(step.name.isdecimal() for step in stage.glob("*"))
    )


def _delete_run(path: Path, record: RunRecord) -> None:
    """Deletes the files that the run wrote, and the directories that this leaves empty."""
    stages = [path / CHECKPOINT_DIRECTORY / stage for stage in _list_checkpointed_stages(path)]
    for stage in stages:
        paths.remove_directory(stage)
        require(not stage.exists(), f"Cannot delete {stage}; delete it, or give another `workdir`.")
    names = [Path(name) for name in (METRICS_FILE, *record.outputs)]
    run_files = [path / name for name in names if not name.anchor and ".." not in name.parts]
    for pattern in _QUERY_CACHE_PATTERNS:
        run_files += (path / QUERY_CACHE_DIRECTORY).glob(pattern)
    for file in run_files:
        file.unlink(missing_ok=True)
    if not paths.is_url(path):
        parents = {parent for entry in (*stages, *run_files) for parent in entry.parents}
        for directory in sorted(parents - {path, *path.parents}, reverse=True):
            with contextlib.suppress(OSError):  # it holds other files
                directory.rmdir()


def _describe_resumption(path: Path, identity: RunIdentity, record: RunRecord) -> str | None:
    location = paths.format_path(path)
    origin = ", which earlier code produced" if record.earlier_code else ""
    if record.finished_limits == identity.limits:
        return (
            f"Reusing the finished run in {location}{origin}, with its stored timings. "
            "Give `overwrite` to delete it, with any cached queries, and run it again."
        )
    return f"Continuing the run in {location}{origin}." if _contains_work(path, record) else None
