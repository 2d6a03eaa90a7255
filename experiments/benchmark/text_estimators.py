"""Benchmark rows for each estimator at its defaults, on a JAX victim and on a Python function."""

import tempfile
import weakref
from pathlib import Path

from experiments.benchmark import text
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.text_tasks import load_benchmark_task
from experiments.benchmark.workload import OURS, BenchmarkCase, ChunkFn
from offlabel_core.training.loop import get_last_state
from offlabel_core.victims.budget import QueryBudget
from offlabel_core.victims.query_cache import CachedOracle, VictimIdentity
from reprogramming.settings import ProgramSettings
from reprogramming.training.registry import ESTIMATORS
from reprogramming.training.trainer import Trainer
from reprogramming.victims.function_victim import FunctionVictim

_WHOLE_RUN_QUERIES = 5000
_VICTIM_BATCH_SIZE = 256


def prepare_jax_victim(estimator: str, options: BenchmarkSettings) -> BenchmarkCase:
    """Returns the case of the Names-18 CNN reprogrammed for Questions, with default settings."""
    victim = text.create_untrained_classifier("cnn", "names18", options.data_dir).as_victim()
    settings = ProgramSettings(estimator, use_scores=ESTIMATORS[estimator].needs == "scores")
    trainer = Trainer(victim, load_benchmark_task("questions", options.data_dir), settings)
    builders = {"jax": lambda: text.build_compiled_chunk(trainer)}
    return BenchmarkCase({OURS: builders}, None, text.describe_data(options))


def prepare_python_victim(estimator: str, options: BenchmarkSettings) -> BenchmarkCase:
    """Returns the case of offlabel's own cost of a cached query, on a function that does no work.

    A strategy's rounds differ in size, so its chunk is a whole run, including compilation.
    """
    task = load_benchmark_task("questions", options.data_dir)
    vocabulary = load_benchmark_task("names18", options.data_dir).vocabulary

    def classify_by_length(texts: list[str]) -> list[int]:
        return [length % len(task.class_names) for length in map(len, texts)]

    def create_trainer(settings: ProgramSettings) -> Trainer:
        directory = tempfile.TemporaryDirectory()
        oracle = CachedOracle(
            classify_by_length,
            "benchmark",
            _VICTIM_BATCH_SIZE,
            Path(directory.name),
            VictimIdentity({}, {}),
            QueryBudget(settings.query_budget),
        )
        weakref.finalize(oracle, directory.cleanup)
        return Trainer(FunctionVictim(oracle, vocabulary), task, settings)

    def run_whole_training() -> int:
        trainer = create_trainer(ProgramSettings(estimator, query_budget=_WHOLE_RUN_QUERIES))
        get_last_state(trainer.train())
        return trainer.budget.query_count

    def build_chunk() -> ChunkFn:
        if ESTIMATORS[estimator].strategy:
            return run_whole_training
        trainer = create_trainer(ProgramSettings(estimator, steps=text.UNREACHED_STEP_COUNT))
        training = trainer.train()
        next(training)  # probes the labels

        def run_chunk() -> int:
            earlier_count = trainer.budget.query_count
            next(training)
            return trainer.budget.query_count - earlier_count

        return run_chunk

    return BenchmarkCase({OURS: {"jax": build_chunk}}, None, text.describe_data(options))


WORKLOADS = [
    *(
        text.define_workload("estimator", "examples", prepare_jax_victim, name)
        for name, method in ESTIMATORS.items()
        if not method.strategy
    ),
    *(
        text.define_workload("python-victim", "queries", prepare_python_victim, name)
        for name, method in ESTIMATORS.items()
        if method.needs == "labels"
    ),
]
