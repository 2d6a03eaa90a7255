"""Every value of `--experiment`."""

from experiments.audit import options as audit
from experiments.benchmark import options as benchmark
from experiments.options import Experiment, Group, RunOptions
from experiments.spectral import options as spectral
from experiments.text import options as text

EXPERIMENTS: dict[str, Experiment] = {
    "demo": Experiment(
        "Run both methods on data that comes with the installed packages.",
        "experiments.demo:run",
        {"options": Group(RunOptions, omit=("checkpoint_seconds", "distributed"))},
    ),
    **text.EXPERIMENTS,
    **spectral.EXPERIMENTS,
    **audit.EXPERIMENTS,
    **benchmark.EXPERIMENTS,
}
