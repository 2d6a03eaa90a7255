"""Benchmark rows for a sweep on one CPU core and on all of them.

XLA sizes its thread pools when it starts, so each row runs the benchmark in a child process.
"""

import functools
import os
import tempfile
from pathlib import Path

import jax

from experiments.benchmark import processes, spectral, text
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import Measurement
from experiments.benchmark.workload import (
    OURS,
    SCALING_RUN_COUNT,
    ProcessWorkload,
    Scaling,
    Workload,
)
from offlabel_core.io import files
from offlabel_core.training.devices import count_cores

GROUP = "core-scaling"


def _measure_on_cores(
    workload: Workload, core_count: int, settings: BenchmarkSettings, temporary_directory: Path
) -> Measurement:
    run_directory = Path(tempfile.mkdtemp(dir=temporary_directory))
    flags = {
        "experiment": "benchmark",
        "workloads": workload.name,
        "workdir": run_directory,
        "baselines": False,
        "repeats": settings.repeats,
        "sample_seconds": settings.sample_seconds,
        "cold_compile": settings.cold_compile,
        "data_dir": settings.data_dir,
    }
    arguments = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    cores = os.sched_getaffinity(0)
    # This sets the affinity of the calling thread, which the child inherits.
    os.sched_setaffinity(0, sorted(cores)[:core_count])
    try:
        processes.time_module("experiments", arguments, {"JAX_NUM_CPU_DEVICES": None})
    finally:
        os.sched_setaffinity(0, cores)
    [row] = files.read_json(run_directory / "results.json")["rows"]
    return row["contenders"][OURS]


def _is_available() -> bool:
    return jax.default_backend() == "cpu" and hasattr(os, "sched_setaffinity") and count_cores() > 1


WORKLOADS = [
    ProcessWorkload(
        f"{GROUP}/{name}/{suffix}",
        GROUP,
        f"{sweep.unit}/s",
        functools.partial(_measure_on_cores, sweep, core_count),
        needs_accelerator=False,
        scaling=Scaling(f"{GROUP}/{name}", "cores", core_count),
        is_available=_is_available,
    )
    for name, sweeps in (("text", text.SWEEPS), ("gan", spectral.SWEEPS))
    for sweep in [sweeps[SCALING_RUN_COUNT]]
    for suffix, core_count in (("one", 1), ("all", count_cores()))
]
