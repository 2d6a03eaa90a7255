"""The device memory that one implementation of one row needs."""

import contextlib
import gc
from collections.abc import Iterator

import jax

from experiments.benchmark.results import Measurement
from experiments.benchmark.workload import get_torch_device


@contextlib.contextmanager
def measure_jax_memory() -> Iterator[Measurement]:
    """Yields a dictionary that receives `device_megabytes` when the block ends.

    The figure is XLA's allocation on each device for the largest program that the block compiled:
    its arguments, outputs and temporaries. The allocator's own peak cannot be reset between rows.
    """
    client = jax.local_devices()[0].client
    earlier_executables = client.live_executables()
    memory: Measurement = {}
    yield memory
    program_bytes = [
        stats.argument_size_in_bytes
        + stats.output_size_in_bytes
        + stats.temp_size_in_bytes
        - stats.alias_size_in_bytes
        for executable in client.live_executables()
        if executable not in earlier_executables
        for stats in [executable.get_compiled_memory_stats()]
    ]
    if program_bytes:
        memory["device_megabytes"] = max(program_bytes) / 2**20


@contextlib.contextmanager
def measure_torch_memory() -> Iterator[Measurement]:
    """Yields a dictionary that, on a GPU, receives `device_megabytes` when the block ends.

    The figure is the peak growth of the memory that PyTorch has allocated.
    """
    memory: Measurement = {}
    if get_torch_device().type != "cuda":
        yield memory
        return
    import torch

    gc.collect()  # frees the previous variant's tensors
    torch.cuda.reset_peak_memory_stats()
    initial_bytes = torch.cuda.memory_allocated()
    yield memory
    memory["device_megabytes"] = (torch.cuda.max_memory_allocated() - initial_bytes) / 2**20
