"""Benchmark rows for text: training programs and victims, and applying a program.

Victims are untrained, which changes no operation. Neither side validates, and offlabel compiles as
many bucket lengths as a long run does.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh

from experiments.benchmark import text_batches
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.text_tasks import load_benchmark_task
from experiments.benchmark.workload import (
    AS_PUBLISHED,
    COMPETENT,
    GRAPHED,
    ON_OUR_BATCHES,
    OURS,
    SCALING_RUN_COUNT,
    SWEEP_SIZES,
    BenchmarkCase,
    ChunkBuilder,
    ChunkFn,
    Scaling,
    Workload,
    build_device_scaling,
)
from offlabel_core.settings import build_grid
from reprogramming.data.bucketing import BucketSampler
from reprogramming.data.task import Task
from reprogramming.kernel import Kernel
from reprogramming.models.classifiers import Classifier, ClassifierTrainer
from reprogramming.programs.label_maps import LabelMap
from reprogramming.programs.program import Program
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.context import LoopState
from reprogramming.training.on_policy import OnPolicyStrategy
from reprogramming.training.trainer import Trainer

# The PyTorch implementations of each architecture.
_TORCH_FORMS = {
    "lstm": ("padded", "packed"),
    "bilstm": ("padded", "packed"),
    "cnn": ("conv1d", "patches"),
}
UNREACHED_STEP_COUNT = 10**7  # more than any measurement runs
LARGEST_SWEEP_GIGABYTES = 16
_APPLY_BATCH_SIZES = (64, 512)


def prepare_program_training(
    architecture: str,
    original_task: str,
    adversarial_task: str,
    estimator: str,
    options: BenchmarkSettings,
    max_tokens: int | None = None,
    run_count: int = 1,
    mesh: Mesh | None = None,
) -> BenchmarkCase:
    """Returns the case of training `run_count` full kernels; only one run has baselines."""
    victim = create_untrained_classifier(architecture, original_task, options.data_dir)
    task = load_benchmark_task(adversarial_task, options.data_dir)
    settings = ProgramSettings(
        estimator,
        max_tokens=max_tokens or len(victim.vocabulary.tokens),
        label_map="index",
        steps=UNREACHED_STEP_COUNT,
        rank=0,
        rare_dropout=0,
        max_gigabytes=run_count * ProgramSettings.max_gigabytes,
    )
    configs = build_grid(settings, seed=range(run_count)) if run_count > 1 else settings
    trainer = Trainer(victim.as_victim(), task, configs, mesh)
    context = trainer.context

    def build_baseline(batches: np.ndarray, form: str, **variant: Any) -> ChunkFn:
        from experiments.benchmark import torch_text

        return torch_text.build_program_training(
            victim, task, context.settings, batches, form, **variant
        )

    implementations: dict[str, dict[str, ChunkBuilder]] = {
        OURS: {"jax": lambda: build_compiled_chunk(trainer)}
    }
    if run_count == 1:
        implementations |= _list_baselines(
            build_baseline, architecture, task, context.sampler, options
        )
    if ON_OUR_BATCHES in implementations:
        batch = text_batches.select_random_batches(context.rows.lengths, settings.batch_size)[:1]
        width = load_benchmark_task(original_task, options.data_dir).max_length
        form = _TORCH_FORMS[architecture][0]
        implementations[AS_PUBLISHED] = {
            "one-hot": functools.partial(build_baseline, batch, form, width=width)
        }
    if estimator == "gumbel":
        token_count, feature_count = context.output_vocabulary_size, _count_input_features(victim)
        # Soft tokens go through a folded table, or through the embedding and the first layer.
        input_multiply_adds = min(
            token_count * feature_count, victim.settings.size * (token_count + feature_count)
        )
        flops = _estimate_flops(victim, task, input_multiply_adds, backward_passes=1)
    else:
        flops = _estimate_flops(victim, task, input_multiply_adds=0, backward_passes=0)
    return BenchmarkCase(implementations, flops or None, describe_data(options))


def prepare_victim_training(
    architecture: str, task_name: str, options: BenchmarkSettings
) -> BenchmarkCase:
    """Returns the case of training a built-in classifier."""
    task = load_benchmark_task(task_name, options.data_dir)
    victim = create_untrained_classifier(architecture, task_name, options.data_dir)
    trainer = ClassifierTrainer(task, ClassifierSettings(architecture, steps=UNREACHED_STEP_COUNT))

    def build_chunk() -> ChunkFn:
        schedule = text_batches.build_representative_schedule(
            trainer.sampler, trainer.sweep, task.train.rows.lengths
        )
        return text_batches.build_repeating_chunk(trainer.loop, trainer.init().fit_state, schedule)

    def build_baseline(batches: np.ndarray, form: str, **variant: Any) -> ChunkFn:
        from experiments.benchmark import torch_text

        return torch_text.build_victim_training(victim, task, batches, form, **variant)

    baselines = _list_baselines(build_baseline, architecture, task, trainer.sampler, options)
    input_size = min(task.vocabulary.size, victim.settings.size)
    input_multiply_adds = input_size * _count_input_features(victim)
    flops = _estimate_flops(victim, task, input_multiply_adds, backward_passes=2)
    return BenchmarkCase({OURS: {"jax": build_chunk}, **baselines}, flops, describe_data(options))


def prepare_rewriting(
    original_task: str, adversarial_task: str, line_count: int, options: BenchmarkSettings
) -> BenchmarkCase:
    """Returns the case of rewriting `line_count` strings into strings with a random kernel."""
    output_vocabulary = load_benchmark_task(original_task, options.data_dir).vocabulary
    task = load_benchmark_task(adversarial_task, options.data_dir)
    shape = task.vocabulary.size, ProgramSettings.context, len(output_vocabulary.tokens)
    weights = np.random.default_rng(0).random(shape, np.float32)
    kernel = Kernel._make([weights, np.zeros(shape[-1], np.float32)])
    program = Program(kernel, task.vocabulary, output_vocabulary, LabelMap((), (), ()))
    texts = list(itertools.islice(itertools.cycle(task.train.texts), line_count))

    def build_baseline(batch_size: int) -> ChunkFn:
        from experiments.benchmark import torch_text

        return torch_text.build_rewriting(program, texts, batch_size)

    implementations: dict[str, dict[str, ChunkBuilder]] = {
        OURS: {"jax": lambda: lambda: len(program.rewrite(texts))},
        COMPETENT: {
            f"batch {size}": functools.partial(build_baseline, size) for size in _APPLY_BATCH_SIZES
        },
    }
    return BenchmarkCase(implementations, None, describe_data(options))


def build_compiled_chunk(trainer: Trainer) -> ChunkFn:
    """Returns a chunk of the loop that `trainer` runs for a JAX victim."""
    context, state = trainer.context, trainer.init()
    schedule = text_batches.build_representative_schedule(
        context.sampler, context.sweep, context.rows.lengths
    )
    loop = OnPolicyStrategy(context).get_loop(state, UNREACHED_STEP_COUNT)
    loop.chunk_steps = len(schedule.variants)
    return text_batches.build_repeating_chunk(loop, LoopState(state.train_state), schedule)


def _list_baselines(
    build_baseline: Callable[..., ChunkFn],
    architecture: str,
    task: Task,
    sampler: BucketSampler,
    options: BenchmarkSettings,
) -> dict[str, dict[str, ChunkBuilder]]:
    """Returns each form of the network with each optimizer. IMDB has one eager baseline only."""
    lengths = task.train.rows.lengths
    batches_by_baseline = {
        COMPETENT: text_batches.select_random_batches(lengths, sampler.batch_size)
    }
    if task.name != "imdb":
        batches_by_baseline[ON_OUR_BATCHES] = text_batches.select_bucketed_batches(sampler, lengths)
    variants: dict[str, dict[str, bool]] = {"fused Adam": {}, "sparse Adam": {"sparse": True}}
    if options.torch_compile:
        variants["fused Adam, compiled"] = {"compiled": True}
    eager_baselines: dict[str, dict[str, ChunkBuilder]] = {
        baseline: {
            f"{form}, {name}": functools.partial(build_baseline, batches, form, **variant)
            for form in _TORCH_FORMS[architecture]
            for name, variant in variants.items()
        }
        for baseline, batches in batches_by_baseline.items()
    }
    sorted_batches = text_batches.select_sorted_batches(lengths, sampler.batch_size)
    # Packed sequences and sparse Adam synchronize with the host, so a graph cannot capture them.
    graphed_variants: dict[str, ChunkBuilder] = {
        f"{form}, fused Adam": functools.partial(build_baseline, sorted_batches, form, graphed=True)
        for form in _TORCH_FORMS[architecture]
        if form != "packed"
    }
    return {GRAPHED: graphed_variants, **eager_baselines}


@functools.cache
def create_untrained_classifier(
    architecture: str, task_name: str, data_dir: str | None
) -> Classifier:
    """Returns a classifier whose parameters NumPy draws, so that no initializer is compiled."""
    task, settings = load_benchmark_task(task_name, data_dir), ClassifierSettings(architecture)
    victim = Classifier(settings, task.vocabulary, task.class_names, {})
    inputs = np.zeros((1, 1), np.int32), np.ones(1, np.int32)
    shapes = jax.eval_shape(lambda: victim.network.init(jax.random.key(0), *inputs))["params"]
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda leaf: rng.standard_normal(leaf.shape, np.float32) / settings.size**0.5, shapes
    )
    return dataclasses.replace(victim, params=params)


def _count_input_features(victim: Classifier) -> int:
    """Returns the number of outputs of the first layer, for each token."""
    return victim.params["weights"].size // victim.settings.size


def _estimate_flops(
    victim: Classifier, task: Task, input_multiply_adds: int, backward_passes: int
) -> float:
    """Returns the operations of the victim's matrix products on one text of mean length.

    Args:
      input_multiply_adds: those of the first layer, for each token.
    """
    length, recurrent = task.train.rows.lengths.mean(), victim.params.get("recurrent")
    token_multiply_adds = input_multiply_adds + (0 if recurrent is None else recurrent.size)
    # After max pooling, only one window of each filter needs a gradient.
    backward_tokens = 1 if recurrent is None else length
    return float(2 * token_multiply_adds * (length + backward_passes * backward_tokens))


def describe_data(options: BenchmarkSettings) -> str:
    """Returns the note for a text row, which says if its texts are synthetic."""
    return "" if options.data_dir else "synthetic texts"


def define_workload(
    group: str,
    unit: str,
    prepare: Callable[..., BenchmarkCase],
    *arguments: object,
    **keywords: int,
) -> Workload:
    """Returns the row that `prepare` builds; its name consists of `group` and `arguments`."""
    name = "/".join([group, *map(str, arguments)])
    return Workload(name, group, unit, functools.partial(prepare, *arguments, **keywords))


_TASK_PAIRS = ("names18", "questions"), ("questions", "names5"), ("questions", "arabic")
_PROGRAM_GRID = [
    (architecture, *task_pair, estimator)
    for architecture in _TORCH_FORMS
    for task_pair in _TASK_PAIRS
    for estimator in ("gumbel", "reinforce")
]
_VICTIM_GRID = [
    ("lstm", "names18"),
    ("bilstm", "questions"),
    ("cnn", "questions"),
    ("lstm", "imdb"),
    ("cnn", "imdb"),
]
_LONG_TEXT_PROGRAM = "lstm", "questions", "imdb", "gumbel"


def _define_sweep_workload(run_count: int) -> Workload:
    """Returns the first row of the grid as a sweep of `run_count` seeds."""
    group = f"{run_count}-seeds" if run_count > 1 else "text"
    workload = define_workload(
        group, "examples", prepare_program_training, *_PROGRAM_GRID[0], run_count=run_count
    )
    return workload._replace(
        scaling=Scaling("sweep-scaling/text", "runs", run_count),
        is_available=lambda: (
            run_count < max(SWEEP_SIZES)
            or jax.default_backend() != "cpu"
            or psutil.virtual_memory().total >= LARGEST_SWEEP_GIGABYTES * 1e9
        ),
    )


SWEEPS = {run_count: _define_sweep_workload(run_count) for run_count in SWEEP_SIZES}
WORKLOADS = [
    SWEEPS[1],
    *(
        define_workload("text", "examples", prepare_program_training, *arguments)
        for arguments in _PROGRAM_GRID[1:]
    ),
    define_workload(
        "long-text", "examples", prepare_program_training, *_LONG_TEXT_PROGRAM, max_tokens=1000
    ),
    *(SWEEPS[run_count] for run_count in SWEEP_SIZES[1:]),
    *build_device_scaling("text", SWEEPS[SCALING_RUN_COUNT]),
    *(
        define_workload("text-victim", "examples", prepare_victim_training, *arguments)
        for arguments in _VICTIM_GRID
    ),
    define_workload("apply", "lines", prepare_rewriting, *_TASK_PAIRS[0], 10_000),
    define_workload("apply", "lines", prepare_rewriting, "questions", "imdb", 200),
]
