"""The interface of the benchmark's rows. Each module of rows defines a list `WORKLOADS`."""

import functools
import importlib.util
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jax

from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import Measurement
from offlabel_core.training import devices

if TYPE_CHECKING:
    import torch

OURS = "ours"
COMPETENT = "competent"
ON_OUR_BATCHES = "competent on our batches"
AS_PUBLISHED = "as published"
GRAPHED = "graphed"  # replays CUDA graphs, so it runs only if `get_torch_device()` is a GPU
BASELINES = (GRAPHED, COMPETENT, ON_OUR_BATCHES, AS_PUBLISHED)
FASTEST = "fastest PyTorch"  # a row's baseline with the highest throughput

SWEEP_SIZES = 1, 4, 32, 256
SCALING_RUN_COUNT = 32  # the sweep that is timed on more and more devices or cores

# Runs some steps, waits for the device, and returns the number of real items (no padding).
# Its first call may compile and is not timed. A tenth of a second or so is a good length.
ChunkFn = Callable[[], int]
ChunkBuilder = Callable[[], ChunkFn]


class BenchmarkCase(NamedTuple):
    """`implementations[name][variant]` builds a chunk. The fastest variant of each is kept.

    The baselines' builders are called only if PyTorch is installed, so they import it themselves,
    and put their work on `get_torch_device()`.
    """

    implementations: Mapping[str, Mapping[str, ChunkBuilder]]
    flops_per_item: float | None  # useful work: two for each multiply-add on a real item
    note: str = ""


class Scaling(NamedTuple):
    """A row's position in a series, whose rows are compared with the one of `size` 1."""

    series: str  # such as "sweep-scaling/gan"; it selects the rows, as a group does
    axis: str  # what `size` counts: "runs", "devices" or "cores"
    size: int


class Workload(NamedTuple):
    """`prepare` loads what the implementations share, just before the row is measured."""

    name: str  # such as "gan/48-bands/batch-64"
    group: str  # ratios are averaged within a group
    unit: str  # what an item is, in the plural
    prepare: Callable[[BenchmarkSettings], BenchmarkCase]
    scaling: Scaling | None = None
    is_available: Callable[[], bool] = lambda: True  # on this machine; may start JAX's back end


class ProcessWorkload(NamedTuple):
    """A row that is measured in child processes.

    `measure(settings, temporary_directory)` returns the summary of its samples and any
    further figures. All rows share the directory.
    """

    name: str
    group: str
    unit: str  # of the samples
    measure: Callable[[BenchmarkSettings, Path], Measurement]
    needs_accelerator: bool = True  # if so, it runs before this process starts JAX's back end
    scaling: Scaling | None = None
    is_available: Callable[[], bool] = lambda: True


def build_device_scaling(name: str, sweep: Workload) -> list[Workload]:
    """Returns rows for `sweep` on 1, 2, 4... devices. Its `prepare` must accept a `mesh`."""
    prepare_sweep: Callable[..., BenchmarkCase] = sweep.prepare
    series = f"device-scaling/{name}"

    def build_row(device_count: int) -> Workload:
        return Workload(
            f"{series}/{device_count}",
            "device-scaling",
            sweep.unit,
            lambda settings: prepare_sweep(settings, mesh=devices.create_batch_mesh(device_count)),
            Scaling(series, "devices", device_count),
            lambda: jax.device_count() >= max(device_count, 2),
        )

    return [build_row(2**exponent) for exponent in range(SCALING_RUN_COUNT.bit_length())]


def has_torch() -> bool:
    """Returns whether PyTorch is installed, without importing it."""
    return importlib.util.find_spec("torch") is not None


@functools.cache
def get_torch_device() -> "torch.device":
    """Configures PyTorch for speed, and returns the GPU if both libraries use it, or the CPU."""
    import torch

    # Only threads that start later inherit this, so it comes before any other work.
    torch.set_flush_denormal(True)
    # JAX multiplies float32 matrices in TensorFloat-32 on a GPU by default.
    torch.backends.cuda.matmul.allow_tf32 = True
    on_gpu = jax.default_backend() == "gpu" and torch.cuda.is_available()
    return torch.device("cuda" if on_gpu else "cpu")
