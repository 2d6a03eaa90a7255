"""Timing of one row's implementations, and of the machine's matrix products."""

import contextlib
import ctypes
import gc
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import psutil

from experiments import interrupts
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import Measurement
from experiments.benchmark.workload import ChunkBuilder, ChunkFn

# PyTorch's and XLA's idle threads spin for some milliseconds, which would slow the other down.
_IDLE_SECONDS = 0.03


class Implementation(NamedTuple):
    """An implementation's fastest variant, after its first call."""

    chunk: ChunkFn
    measurement: Measurement


def warm_up(
    variants: Mapping[str, ChunkBuilder],
    settings: BenchmarkSettings,
    measure_device_memory: Callable[[], contextlib.AbstractContextManager[Measurement]],
) -> Implementation:
    """Returns the fastest of `variants`. Compile time is the first call's excess over a later."""
    fastest: Implementation | None = None
    throughputs: dict[str, float] = {}
    for name, build in variants.items():
        with _track_memory_growth() as growth, measure_device_memory() as device_memory:
            start_time = time.perf_counter()
            chunk = build()
            item_count = chunk()
            first_call_seconds = time.perf_counter() - start_time
        throughputs[name] = measure_throughput(chunk, settings.sample_seconds)
        if fastest is None or throughputs[name] == max(throughputs.values()):
            measurement: Measurement = {
                "variant": name,
                "variants": throughputs,
                "compile_seconds": max(0.0, first_call_seconds - item_count / throughputs[name]),
                "peak_megabytes": max(growth) / 2**20,
                **device_memory,
            }
            fastest = Implementation(chunk, measurement)
        del chunk
    assert fastest is not None
    return fastest


def time_interleaved(
    implementations: Mapping[str, Implementation], settings: BenchmarkSettings
) -> dict[str, Measurement]:
    """Samples the implementations in turn, so that drift in the machine's speed affects all."""
    samples: dict[str, list[float]] = {name: [] for name in implementations}
    for _ in range(settings.repeats):
        for name, implementation in implementations.items():
            samples[name].append(measure_throughput(implementation.chunk, settings.sample_seconds))
    return {
        name: {**summarise_samples(samples[name]), **implementations[name].measurement}
        for name in implementations
    }


def summarise_samples(samples: list[float]) -> Measurement:
    """Returns the median of `samples`, and half their range as a fraction of the median."""
    median = statistics.median(samples)
    spread = (max(samples) - min(samples)) / 2 / median
    return {"median": median, "spread": spread, "samples": samples}


def measure_throughput(chunk: ChunkFn, seconds: float) -> float:
    """Returns items per second, over whole chunks that take at least `seconds` together."""
    interrupts.raise_if_signalled()
    time.sleep(_IDLE_SECONDS)
    start_time = time.perf_counter()
    item_count = chunk()
    while (elapsed := time.perf_counter() - start_time) < seconds:
        item_count += chunk()
    return item_count / elapsed


def measure_matrix_rate(settings: BenchmarkSettings) -> float:
    """Returns the peak FLOP/s of large float32 matrix products, over this host's devices."""
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size))

    def multiply_matrices() -> int:
        jnp.matmul(matrix, matrix).block_until_ready()
        return 2 * size**3

    multiply_matrices()
    fastest = max(
        measure_throughput(multiply_matrices, settings.sample_seconds)
        for _ in range(settings.repeats)
    )
    return fastest * (1 if jax.default_backend() == "cpu" else jax.local_device_count())


@contextlib.contextmanager
def _track_memory_growth() -> Iterator[list[int]]:
    """Yields a list that fills with the bytes by which resident host memory has grown."""
    gc.collect()
    if psutil.LINUX and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)  # otherwise memory that an earlier row freed is reused uncounted
    process, is_finished, growth = psutil.Process(), threading.Event(), [0]
    initial_bytes = process.memory_info().rss

    def poll_memory() -> None:
        while not is_finished.wait(0.005):
            growth.append(process.memory_info().rss - initial_bytes)

    polling_thread = threading.Thread(target=poll_memory)
    polling_thread.start()
    try:
        yield growth
    finally:
        is_finished.set()
        polling_thread.join()
        growth.append(process.memory_info().rss - initial_bytes)
