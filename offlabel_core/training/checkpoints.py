"""Orbax checkpoints with a checksum. They hold host arrays, so they suit any device count.

Orbax is slow to import, so each function imports it when it is needed.
"""

import asyncio
import contextlib
import json
import logging
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from offlabel_core.errors import InputError, OfflabelError
from offlabel_core.io import files, paths
from offlabel_core.io.hashing import compute_fingerprint
from offlabel_core.training.algorithm import Info
from offlabel_core.training.restoring import NamedArrays

if TYPE_CHECKING:
    import orbax.checkpoint as ocp

_RETAINED_COUNT = 2  # the earlier checkpoint is the fallback for a damaged one
_METADATA_BYTES = 2**20  # an upper bound on the size of Orbax's own files

_logger = logging.getLogger(__name__)


class DamagedCheckpointError(InputError):
    """No checkpoint of a stage can be read."""


class Checkpoint(NamedTuple):
    """A training state after `step` steps, with the metrics of all its chunks."""

    step: int
    arrays: NamedArrays
    metrics: list[Info]


def save_checkpoint(directory: Path, checkpoint: Checkpoint) -> None:
    """Commits `checkpoint` atomically, and then deletes all but the latest two.

    Raises:
      OfflabelError: if it cannot be written. The earlier checkpoints remain.
    """
    import orbax.checkpoint as ocp

    directory.mkdir(parents=True, exist_ok=True)
    if not paths.is_url(directory):
        _require_capacity(directory, sum(array.nbytes for array in checkpoint.arrays.values()))
    # Orbax cannot store an array of size 0.
    arrays = {name: array for name, array in checkpoint.arrays.items() if array.size}
    metadata = {
        "sha256": _compute_checksum(checkpoint),
        "metrics": files.to_json(checkpoint.metrics),
        "empty_arrays": {
            name: [array.shape, array.dtype.name]
            for name, array in checkpoint.arrays.items()
            if not array.size
        },
    }
    items = ocp.args.Composite(
        state=ocp.args.StandardSave(arrays), metadata=ocp.args.JsonSave(metadata)
    )
    try:
        with _silence_orbax(), _create_manager(directory) as manager:
            manager.save(checkpoint.step, args=items, force=True)
    except (ValueError, OSError) as error:  # TensorStore reports failed writes as ValueError
        cause = str(error).partition("\n")[0].partition(" [")[0].rpartition(": ")[2][:200]
        raise OfflabelError(
            f"Could not write a checkpoint in {paths.format_path(directory)} ({cause}); the last "
            "one is kept. Check the free space and permissions, and give the same command."
        ) from error


def restore_checkpoint(directory: Path) -> Checkpoint | None:
    """Returns the latest intact checkpoint in `directory`, or None if it has no checkpoints.

    Damaged checkpoints after the returned one are deleted, as training will write them again.

    Raises:
      DamagedCheckpointError: if all checkpoints are damaged. They are not deleted.
    """
    if not any(directory.glob("[0-9]*")):
        return None
    import orbax.checkpoint as ocp

    location = paths.format_path(directory)
    damaged_steps: list[int] = []
    with _silence_orbax():
        # In a bucket, only Orbax's commit marker distinguishes a complete step from a partial one.
        for step in sorted(ocp.utils.checkpoint_steps(directory), reverse=True):
            if checkpoint := _read_checkpoint(directory, step):
                for damaged_step in damaged_steps:
                    _logger.warning(
                        f"Checkpoint {damaged_step} in {location} is damaged; resuming from "
                        f"step {step}."
                    )
                    paths.remove_directory(directory / str(damaged_step))
                return checkpoint
            damaged_steps.append(step)
    if damaged_steps:
        raise DamagedCheckpointError(
            f"Every checkpoint in {location} is damaged; restore one from a backup, give another "
            "`workdir`, or `overwrite` to train again."
        )
    return None


def _require_capacity(directory: Path, array_bytes: int) -> None:
    """Checks in advance, because TensorStore's threads print tracebacks after a failed write."""
    byte_count = array_bytes + _METADATA_BYTES
    limits = {"free space": shutil.disk_usage(directory).free}
    if sys.platform != "win32":
        import resource

        if (
            file_size_limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        ) != resource.RLIM_INFINITY:
            limits["file size limit"] = file_size_limit
    for name, limit in limits.items():
        if limit < byte_count:
            raise OfflabelError(
                f"A checkpoint in {paths.format_path(directory)} needs {byte_count / 1e6:,.1f} MB, "
                f"but the {name} is {limit / 1e6:,.1f} MB; increase it and give the same command."
            )


def _read_checkpoint(directory: Path, step: int) -> Checkpoint | None:
    """Returns None if the checkpoint cannot be parsed or fails its checksum."""
    import orbax.checkpoint as ocp

    options = _get_multiprocessing_options()
    handler = _create_restore_handler(options)
    step_directory = paths.resolve_path(directory / str(step))
    try:
        metadata = files.read_json(step_directory / "metadata" / "metadata")
        with ocp.Checkpointer(handler, multiprocessing_options=options) as checkpointer:
            stored_arrays = checkpointer.restore(step_directory / "state")
        arrays = {name: np.asarray(array) for name, array in stored_arrays.items()}
        for name, (shape, dtype) in metadata["empty_arrays"].items():
            arrays[name] = np.empty(shape, dtype)
        checkpoint = Checkpoint(step, arrays, json.loads(metadata["metrics"]))
        return checkpoint if metadata["sha256"] == _compute_checksum(checkpoint) else None
    except Exception as error:  # Orbax raises many types for damaged files, `Exception` included
        if isinstance(error, OSError | MemoryError) and not isinstance(error, FileNotFoundError):
            raise
        return None


def _compute_checksum(checkpoint: Checkpoint) -> str:
    header = files.to_json([checkpoint.step, checkpoint.metrics])
    return compute_fingerprint(header, checkpoint.arrays)


def _get_multiprocessing_options() -> "ocp.options.MultiprocessingOptions":
    """State is replicated, so one process saves it and Orbax must not wait for the others."""
    import orbax.checkpoint as ocp

    index = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=index, active_processes={index})


def _create_manager(directory: Path) -> "ocp.CheckpointManager":
    import orbax.checkpoint as ocp

    class SingleProcessManager(ocp.CheckpointManager):
        def reached_preemption(self, step: int) -> bool:
            # Orbax would report `step` to JAX's preemption sync point, which the caller counts.
            return False

    options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.LatestN(_RETAINED_COUNT),
        create=False,
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
        multiprocessing_options=_get_multiprocessing_options(),
    )
    return SingleProcessManager(paths.resolve_path(directory), options=options)


def _create_restore_handler(
    options: "ocp.options.MultiprocessingOptions",
) -> "ocp.PyTreeCheckpointHandler":
    """Returns a handler that awaits every array's read before it raises the first failure.

    Orbax's own closes its event loop at once, and each pending read then prints a traceback.
    """
    import orbax.checkpoint as ocp

    class AwaitingNumpyHandler(ocp.type_handlers.NumpyHandler):
        async def deserialize(
            self,
            infos: Sequence[ocp.type_handlers.ParamInfo],
            args: Sequence[ocp.RestoreArgs] | None = None,
        ) -> list[np.ndarray]:
            read_arrays = super().deserialize
            reads = [asyncio.ensure_future(read_arrays([info])) for info in infos]
            await asyncio.gather(*reads, return_exceptions=True)
            return [read.result()[0] for read in reads]

    registry = ocp.type_handlers.create_type_handler_registry((np.ndarray, AwaitingNumpyHandler()))
    return ocp.PyTreeCheckpointHandler(
        type_handler_registry=registry, multiprocessing_options=options
    )


@contextlib.contextmanager
def _silence_orbax() -> Iterator[None]:
    """Orbax's threads log a traceback for each failure that they also raise to the caller."""
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio")]
    previous_levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, previous_levels, strict=True):
            logger.setLevel(level)
