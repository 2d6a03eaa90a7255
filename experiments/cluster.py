"""Coordination of the processes of a `--distributed` run. With one process, nothing is sent.

Messages go through JAX's coordination service and not through device collectives: they need no
compilation, may wait for as long as a victim takes, and work while a device is blocked.
"""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from experiments.interrupts import Interrupted
from offlabel_core.errors import InputError, OfflabelError

if TYPE_CHECKING:
    from jax._src.lib._jax import DistributedRuntimeClient

_BARRIER_TIMEOUT_MILLISECONDS = 2**31 - 1  # JAX's heartbeat detects a failed process
_POLL_SECONDS = 0.25
_CHUNK_BYTES = 2**26  # a message is one protocol buffer, which is limited to 2 GiB
_FAILURES_KEY = "offlabel/failures"


@dataclasses.dataclass
class _Connection:
    client: "DistributedRuntimeClient"
    process_index: int
    process_count: int
    round_indices: Iterator[int] = dataclasses.field(default_factory=itertools.count)
    # The preemption protocol starts from step 0, so the first step that it can choose is 1.
    sync_steps: Iterator[int] = dataclasses.field(default_factory=lambda: itertools.count(1))
    exit_lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    abort_callbacks: list[Callable[[], None]] = dataclasses.field(default_factory=list)


_connection: _Connection | None = None


@contextlib.contextmanager
def join_cluster() -> Iterator[None]:
    """Initializes `jax.distributed`. In the block, `abort_processes` ends all processes."""
    global _connection
    import jax
    from jax._src import distributed  # the client has no public accessor; Orbax uses this too

    # On a TPU pod or under Slurm these are unset, and JAX finds the cluster itself.
    count, index = (os.environ.get(f"OFFLABEL_{name}") for name in ("PROCESSES", "PROCESS"))
    try:
        jax.distributed.initialize(
            num_processes=int(count) if count else None, process_id=int(index) if index else None
        )
    except ValueError as error:
        raise InputError(
            f"--distributed cannot identify the cluster ({error}); start it with srun or on a TPU "
            "pod, or set JAX_COORDINATOR_ADDRESS, OFFLABEL_PROCESSES and OFFLABEL_PROCESS."
        ) from error
    state = distributed.global_state
    _connection = _Connection(state.client, state.process_id, state.num_processes)
    finished = threading.Event()
    monitor = threading.Thread(target=_monitor_failures, args=(_connection, finished), daemon=True)
    monitor.start()
    yield
    all_gather("exit")  # another process may still fail
    finished.set()
    monitor.join()


def initialize_devices() -> None:
    """Starts JAX's backend, which waits for all processes, before their code paths can differ."""
    if _connection is not None:
        import jax

        jax.devices()


def get_process_index() -> int:
    """Returns the index in the coordination service, which on TPUs may differ from JAX's."""
    return _connection.process_index if _connection else 0


def get_process_count() -> int:
    """Returns the number of processes, which is 1 outside `join_cluster`."""
    return _connection.process_count if _connection else 1


def all_gather(operation: str, value: Any = None) -> list[Any]:
    """Returns each process's JSON `value`, by process index. It is also a barrier.

    All processes must make the same sequence of calls, which `operation` names and checks.
    """
    if _connection is None:
        return [value]
    payloads = _exchange_bytes(_connection, json.dumps([operation, value]).encode())
    operations, values = zip(*map(json.loads, payloads), strict=True)
    if len(set(operations)) > 1:
        raise OfflabelError(
            f"The processes reached different operations ({', '.join(dict.fromkeys(operations))}); "
            "give every process the same command, data and offlabel version."
        )
    return list(values)


def broadcast_value(operation: str, value: Any, source_index: int) -> Any:
    """Returns the `value` of process `source_index`: lists and dicts of arrays, bytes, scalars."""
    if _connection is None:
        return value
    from flax import serialization

    is_source = _connection.process_index == source_index
    payload = serialization.msgpack_serialize(value) if is_source else b""
    size = all_gather(operation, len(payload))[source_index]
    chunks = [
        _exchange_bytes(_connection, payload[start : start + _CHUNK_BYTES])[source_index]
        for start in range(0, size, _CHUNK_BYTES)
    ]
    return serialization.msgpack_restore(b"".join(chunks))


def raise_if_preempted(operation: str) -> None:
    """Raises `Interrupted` on all processes at the same call, once any has received SIGTERM.

    `jax.distributed.initialize` replaces the SIGTERM handler with that of its preemption service.
    """
    if _connection is None:
        return
    from jax.experimental import multihost_utils

    is_preempted = multihost_utils.reached_preemption_sync_point(next(_connection.sync_steps))
    # The sync point is that of the fastest process. Without a barrier, a process that runs no
    # collectives could be minutes ahead of the one that writes checkpoints.
    if any(all_gather(operation, is_preempted)):
        raise Interrupted(signal.SIGTERM)


@contextlib.contextmanager
def call_on_abort(callback: Callable[[], None]) -> Iterator[None]:
    """During the block, a background thread calls `callback` if another process aborts."""
    callbacks = _connection.abort_callbacks if _connection else []
    callbacks.append(callback)
    try:
        yield
    finally:
        callbacks.remove(callback)


def abort_processes(message: str, exit_status: int, details: str = "") -> NoReturn:
    """Prints `message` and exits with `exit_status`, on every process.

    Args:
      details: printed before `message`, by this process only.
    """
    if _connection is None:
        print(f"{details}offlabel: {message}", file=sys.stderr)
        sys.exit(exit_status)
    _connection.exit_lock.acquire()  # blocks permanently if the monitor is ending this process
    failure = json.dumps([f"process {_connection.process_index}: {message}", exit_status])
    publish_failure = functools.partial(
        _connection.client.key_value_set, f"{_FAILURES_KEY}/{_connection.process_index}", failure
    )
    _exit_process(f"{details}offlabel: {message}", exit_status, [publish_failure])


def _exchange_bytes(connection: _Connection, payload: bytes) -> list[bytes]:
    client, round_index = connection.client, next(connection.round_indices)
    directory = f"offlabel/rounds/{round_index}"
    client.key_value_set_bytes(f"{directory}/{connection.process_index:06}", payload)
    client.wait_at_barrier("offlabel", _BARRIER_TIMEOUT_MILLISECONDS)
    if connection.process_index == 0:  # every process has now read the previous round
        client.key_value_delete(f"offlabel/rounds/{round_index - 1}")
    return [payload for _, payload in sorted(client.key_value_dir_get_bytes(directory))]


def _monitor_failures(connection: _Connection, finished: threading.Event) -> None:
    """Ends this process when another aborts. The main thread may be blocked in a collective."""
    while not finished.wait(_POLL_SECONDS):
        with connection.exit_lock:
            if failures := connection.client.key_value_dir_get(_FAILURES_KEY):
                message, exit_status = json.loads(failures[0][1])
                _exit_process(f"offlabel: {message}", exit_status, connection.abort_callbacks[:])


def _exit_process(text: str, exit_status: int, callbacks: list[Callable[[], None]]) -> NoReturn:
    import jax

    try:
        print(text, file=sys.stderr, flush=True)
        for callback in callbacks:
            callback()
    except Exception as error:
        print(f"offlabel: {error}", file=sys.stderr, flush=True)
    finally:
        # Process 0 hosts the service, and its exit would crash a process that is still saving.
        with contextlib.suppress(Exception):
            jax.distributed.shutdown()
            sys.stdout.flush()
        os._exit(exit_status)
