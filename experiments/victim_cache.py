"""Trains each built-in victim once, with checkpoints, and stores it in the cache."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

import filelock

from experiments import cluster
from experiments.runs import Run
from offlabel_core.errors import InputError
from offlabel_core.io import files, paths
from offlabel_core.io.cache_directory import get_cache_directory, get_local_cache_directory
from offlabel_core.io.hashing import hash_module_and_imports
from offlabel_core.io.run_directory import CHECKPOINT_DIRECTORY, VICTIM_DIRECTORY
from offlabel_core.training.checkpoints import DamagedCheckpointError
from offlabel_core.training.stages import TrainFunction


class Saveable(Protocol):
    def save(self, path: Path) -> None:
        """Writes the object as an artefact."""


Victim = TypeVar("Victim")
# `fit(train, total_steps)` drives `train(saved)` from a checkpoint, and returns its last state.
Fit: TypeAlias = Callable[[TrainFunction[Any], int], Any]


def load_or_train_victim(
    name: str,
    load: Callable[[Path], Victim],
    train: Callable[[Fit], Saveable],
    run_directory: Path | None,
    trained_by: Callable[..., object],
) -> Victim:
    """Loads a victim from the cache, after training it if it is missing or damaged.

    Runs that share a cache directory wait for each other. In a distributed run, every process gets
    the victim of the first one whose cache has it. If none has, all train in step, so that SIGTERM
    stops them, and process 0's result is used.

    Args:
      name: identifies the victim's settings and data.
      load: reads the victim's artefact, and raises `InputError` if it is missing or damaged.
      train: trains the victim with the `Fit` that it is given.
      run_directory: holds a copy that is preferred to the cache. A run that resumes on another
        machine then keeps its victim, where training again would give other weights on a GPU.
      trained_by: the class or function that implements the training. An edit to its module, or to
        one that it imports, invalidates the cache entry.
    """
    cache_name = f"{name}-{hash_module_and_imports(trained_by.__module__, _is_library_module)[:8]}"
    if run_directory is None:
        return _load_from_cache(cache_name, load, train)[0]
    # The run's identity covers the source, and `accept_code_change` must keep this copy.
    copy_path = run_directory / VICTIM_DIRECTORY / f"{name}.safetensors"
    if loaded := _load_from_any_process(copy_path, load):
        return loaded[0]
    victim, content = _load_from_cache(cache_name, load, train)
    files.write_bytes(copy_path, content)
    return victim


def _is_library_module(module_name: str, _path: Path) -> bool:
    # The top-level `__init__` modules are excluded, as they import the whole library.
    return module_name.startswith(("offlabel_core.", "reprogramming.", "spectral_gan."))


def _load_from_cache(
    name: str, load: Callable[[Path], Victim], train: Callable[[Fit], Saveable]
) -> tuple[Victim, bytes]:
    path = get_cache_directory() / "victims" / name / "victim.safetensors"
    # A bucket has no locks, so training state stays on this machine.
    training_directory = get_local_cache_directory() / "victims" / name
    is_first_process = cluster.get_process_index() == 0

    def fit(train_function: TrainFunction[Any], total_steps: int) -> Any:
        with contextlib.ExitStack() as stack:
            directory = training_directory
            if not is_first_process:
                directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            run = Run(directory)
            try:
                return run.train("victim", train_function, total_steps, show=["accuracy"])
            except DamagedCheckpointError:
                run.remove_checkpoints("victim")
                return run.train("victim", train_function, total_steps, show=["accuracy"])

    with contextlib.ExitStack() as stack:
        if is_first_process:
            training_directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(training_directory / ".lock"))
        if loaded := _load_from_any_process(path, load):
            return loaded
        trained_victim = train(fit)
        if is_first_process:
            trained_victim.save(path)
            paths.remove_directory(training_directory / CHECKPOINT_DIRECTORY)
    return _broadcast_victim(path, load(path) if is_first_process else None, load, 0)


def _load_from_any_process(
    path: Path, load: Callable[[Path], Victim]
) -> tuple[Victim, bytes] | None:
    """Returns the victim and its bytes from the first process that has an intact `path`."""
    victim = None
    with contextlib.suppress(InputError):
        victim = load(path)
    is_loaded = cluster.all_gather(f"find {path.name}", victim is not None)
    return _broadcast_victim(path, victim, load, is_loaded.index(True)) if any(is_loaded) else None


def _broadcast_victim(
    path: Path, victim: Victim | None, load: Callable[[Path], Victim], source_index: int
) -> tuple[Victim, bytes]:
    """Returns the `victim` that process `source_index` loaded from `path`, and the file's bytes."""
    is_source = cluster.get_process_index() == source_index
    content = path.read_bytes() if is_source else None
    received = cluster.broadcast_value(f"send {path.name}", content, source_index)
    if is_source and victim is not None:
        return victim, received
    with tempfile.TemporaryDirectory() as directory:
        received_path = Path(directory, path.name)
        received_path.write_bytes(received)
        return load(received_path), received
