"""Benchmark rows for the command's start-up time, measured in new processes."""

import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from experiments.benchmark import processes, timing
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import Measurement
from experiments.benchmark.workload import ProcessWorkload
from offlabel_core.errors import OfflabelError

GROUP = "start-up"

_GAN_FLAG = "--experiment=spectral_gan"
_MAX_REPEATS = 3


def time_help() -> float:
    """Returns the wall time of `offlabel --help` in seconds."""
    return processes.time_module("experiments", ["--help"], {})


def time_first_step(*flags: str) -> float:
    """Returns the seconds from the start of a new run to its first step after victim training.

    It is the time until the first chunk is logged, less that of the chunk's steps, so it includes
    any validation of that chunk.
    """
    with tempfile.TemporaryDirectory() as run_directory, tempfile.TemporaryFile("w+") as log:
        metrics_path = Path(run_directory) / "metrics.jsonl"
        start_time = time.perf_counter()
        with subprocess.Popen(
            [*processes.PYTHON_MODULE_COMMAND, "experiments", *flags, f"--workdir={run_directory}"],
            stdout=log,
            stderr=log,
            env=processes.build_environment({}),
        ) as process:
            try:
                while True:
                    has_exited = process.poll() is not None
                    lines = (
                        metrics_path.read_text("utf-8").split("\n")[:-1]
                        if metrics_path.exists()
                        else []
                    )
                    if rows := [row for row in map(json.loads, lines) if row["stage"] != "victim"]:
                        return (
                            time.perf_counter() - start_time - sum(row["seconds"] for row in rows)
                        )
                    if has_exited:
                        break
                    time.sleep(0.02)
            finally:
                process.kill()
        log.seek(0)
        cause = log.read().strip().rpartition("\n")[2]
        raise OfflabelError(f"offlabel {' '.join(flags)} exited before its first step: {cause}")


def _measure_start(
    time_start: Callable[[], float], settings: BenchmarkSettings, _temporary_directory: Path
) -> Measurement:
    time_start()  # fills the caches
    return timing.summarise_samples(
        [time_start() for _ in range(min(settings.repeats, _MAX_REPEATS))]
    )


WORKLOADS = [
    ProcessWorkload(f"{GROUP}/{name}", GROUP, "s", functools.partial(_measure_start, time_start))
    for name, time_start in {
        "help": time_help,
        "reprogram": lambda: time_first_step("--experiment=reprogram"),
        "gan/one-class": lambda: time_first_step(_GAN_FLAG, "--target_class=11"),
        "gan/all-classes": lambda: time_first_step(_GAN_FLAG),
    }.items()
]
