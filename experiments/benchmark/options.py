"""Flags of the benchmark."""

import dataclasses

from experiments.options import Experiment, Group, RunOptions
from experiments.text.options import ATTACK_GROUPS, Repeats
from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class BenchmarkSettings(Settings):
    workloads: tuple[str, ...] = define_setting(
        ("*",), "Rows to run: names or groups, separated by commas; * matches anything."
    )
    repeats: int = define_setting(5, "Number of timed samples of each implementation.", at_least=1)
    sample_seconds: float = define_setting(
        0.25, "Minimum duration of a timed sample, in seconds.", at_least=0
    )
    command_repeats: int = define_setting(
        1, "Number of timed runs of each command with a warm cache.", at_least=1
    )
    baselines: bool = define_setting(
        True, "Time the PyTorch baselines too, if PyTorch is installed."
    )
    implementations: tuple[str, ...] = define_setting(
        ("*",),
        "Baselines to run, as NAME or NAME/VARIANT, separated by commas; * matches anything. "
        "Names: graphed, competent, competent on our batches, as published.",
    )
    torch_compile: bool = define_setting(
        False, "Also try torch.compile in the baselines; needs a C++ compiler and minutes per row."
    )
    cold_compile: bool = define_setting(
        True, "Bypass the compilation cache, so that compile times are those of a first run."
    )
    trace: bool = define_setting(False, "Write a profiler trace of each row's work under traces/.")
    data_dir: str | None = define_setting(
        None, "Directory of the papers' text data; without it, rows use synthetic texts and say so."
    )


EXPERIMENTS = {
    "benchmark": Experiment(
        "Measure throughput, compile time and memory against PyTorch.",
        "experiments.benchmark.driver:run_benchmark",
        {
            "settings": Group(BenchmarkSettings),
            "options": Group(RunOptions, omit=("checkpoint_seconds", "distributed")),
        },
    ),
    "benchmark_accuracy": Experiment(
        "Check that the text side's speed optimisations cost no accuracy, against plain PyTorch.",
        "experiments.benchmark.fidelity:run",
        {
            **ATTACK_GROUPS,
            "repeats": Group(Repeats),
            "options": Group(RunOptions, omit=("distributed",)),
        },
    ),
}
