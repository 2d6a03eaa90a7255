"""`python -m experiments.benchmark.timed_command PATH FLAG...` runs `offlabel FLAG...`.

It writes to PATH, as JSON, the `compile_seconds` of every program that the command compiles.
"""

import sys
from pathlib import Path

from experiments import command
from offlabel_core.io import files
from offlabel_core.training.stopwatch import measure_time


def main() -> None:
    output_path = Path(sys.argv.pop(1))
    with measure_time() as timing:
        try:
            command.main()
        except SystemExit as error:  # absl exits after a successful run too
            if error.code:
                raise
    files.write_json(output_path, timing)


if __name__ == "__main__":
    main()
