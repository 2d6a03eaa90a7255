"""Benchmark rows for the time from a default command to its result, with cold and warm caches."""

import functools
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmark import processes, timing
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import Measurement
from experiments.benchmark.workload import ProcessWorkload
from offlabel_core.io import files

GROUP = "command"
COMMAND_FLAGS = {
    "gumbel": ("--experiment=reprogram",),
    "surrogate": ("--experiment=reprogram", "--estimator=surrogate"),
    "spectral_gan": ("--experiment=spectral_gan",),
}


def time_command(flags: Sequence[str], cache_directory: Path) -> dict[str, float]:
    """Runs `offlabel` in a new process and run directory, with `cache_directory` as its cache.

    Returns:
      `seconds` from the start of the process to its exit; `compile_seconds` in which any thread
      traced, compiled or loaded a program; and the `training_seconds` of its results.json.
    """
    with tempfile.TemporaryDirectory() as directory:
        timing_path, run_directory = Path(directory, "timing.json"), Path(directory, "run")
        seconds = processes.time_module(
            "experiments.benchmark.timed_command",
            [str(timing_path), *flags, f"--workdir={run_directory}"],
            {"OFFLABEL_CACHE": str(cache_directory), "JAX_COMPILATION_CACHE_DIR": None},
        )
        return {
            "seconds": seconds,
            "compile_seconds": files.read_json(timing_path)["compile_seconds"],
            "training_seconds": files.read_json(run_directory / "results.json")["training_seconds"],
        }


def _measure_command(
    name: str, is_warm: bool, settings: BenchmarkSettings, temporary_directory: Path
) -> Measurement:
    """A command's cold row comes first, and fills the cache that its warm row uses."""
    cache_directory = temporary_directory / f"cache-{name}"
    run_command = functools.partial(time_command, COMMAND_FLAGS[name], cache_directory)
    if is_warm and not cache_directory.exists():
        run_command()
    runs = [run_command() for _ in range(settings.command_repeats if is_warm else 1)]
    return {
        **timing.summarise_samples([run["seconds"] for run in runs]),
        "compile_seconds": statistics.median(run["compile_seconds"] for run in runs),
        "training_share": statistics.median(
            run["training_seconds"] / run["seconds"] for run in runs
        ),
    }


WORKLOADS = [
    ProcessWorkload(
        f"{GROUP}/{name}/{cache_state}",
        GROUP,
        "s",
        functools.partial(_measure_command, name, cache_state == "warm"),
    )
    for name in COMMAND_FLAGS
    for cache_state in ("cold", "warm")
]
