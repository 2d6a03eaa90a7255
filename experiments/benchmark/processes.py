"""Runs the `offlabel` command in a child process."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from experiments import interrupts
from offlabel_core.errors import OfflabelError

PYTHON_MODULE_COMMAND = (sys.executable, "-P", "-m")


def build_environment(overrides: Mapping[str, str | None]) -> dict[str, str]:
    """Returns this process's environment with `overrides`, in which None removes a variable.

    The child imports this copy of the package, whether or not it is installed.
    """
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **overrides}
    return {name: value for name, value in environment.items() if value is not None}


def time_module(
    module: str, arguments: Sequence[str], overrides: Mapping[str, str | None]
) -> float:
    """Runs `python -m module` to completion, and returns its wall time in seconds.

    Raises:
      OfflabelError: the child's exit status is not 0.
    """
    start_time = time.perf_counter()
    process = subprocess.run(
        [*PYTHON_MODULE_COMMAND, module, *arguments],
        env=build_environment(overrides),
        capture_output=True,
        errors="replace",
        check=False,
    )
    seconds = time.perf_counter() - start_time
    interrupts.raise_if_signalled()
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise OfflabelError(
            f"{module} {' '.join(arguments)} exited with status {process.returncode}: {last_line}"
        )
    return seconds
