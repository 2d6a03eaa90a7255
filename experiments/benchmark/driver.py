"""Runs the selected rows, storing each when it ends so that an interrupted benchmark continues."""

import contextlib
import fnmatch
import functools
import importlib.metadata
import os
import platform
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache

from experiments.benchmark import (
    commands,
    core_scaling,
    device_memory,
    ratios,
    report,
    spectral,
    startup,
    text,
    text_estimators,
    timing,
)
from experiments.benchmark.options import BenchmarkSettings
from experiments.benchmark.results import BenchmarkResults, Row
from experiments.benchmark.workload import (
    BASELINES,
    GRAPHED,
    OURS,
    BenchmarkCase,
    ChunkBuilder,
    ProcessWorkload,
    Workload,
    get_torch_device,
    has_torch,
)
from experiments.options import RunOptions
from experiments.runs import create_progress_bar, open_run
from offlabel_core.errors import require
from offlabel_core.io import files
from offlabel_core.io.hashing import hash_json
from offlabel_core.reporting.versions import get_versions
from offlabel_core.training.devices import count_cores

WORKLOADS: list[Workload | ProcessWorkload] = [
    *commands.WORKLOADS,
    *startup.WORKLOADS,
    *text.WORKLOADS,
    *text_estimators.WORKLOADS,
    *spectral.WORKLOADS,
    *core_scaling.WORKLOADS,
]


def run_benchmark(settings: BenchmarkSettings, options: RunOptions) -> None:
    """Measures the selected rows, and writes results.json, table.md and benchmark.png."""
    workloads = _select_workloads(settings.workloads)
    for pattern in settings.implementations:
        require(
            fnmatch.filter(BASELINES, pattern.partition("/")[0]),
            f"No baseline matches {pattern!r}; choose --implementations from "
            f"{', '.join(BASELINES)}.",
        )
    # By default JAX reserves three quarters of a GPU's memory, which PyTorch could then not use.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Only one process at a time can hold a TPU, and `open_run` starts JAX's back end.
    early_rows = _measure_processes(
        [
            workload
            for workload in workloads
            if isinstance(workload, ProcessWorkload) and workload.needs_accelerator
        ],
        settings,
    )
    workloads = [workload for workload in workloads if workload.is_available()]
    require(
        workloads,
        f"No workload of --workloads={','.join(settings.workloads)} can run here: device-scaling "
        "needs several devices, core-scaling a CPU back end with several cores, and 256-seeds an "
        f"accelerator or {text.LARGEST_SWEEP_GIGABYTES} GB of memory.",
    )
    with_baselines = settings.baselines and has_torch()
    with (
        open_run(options, ["benchmark"], {"benchmark": settings}) as run,
        _set_compilation_cache(enabled=not settings.cold_compile),
    ):
        machine = _describe_machine(with_baselines)
        cache_prefix = hash_json(machine)[:8]  # rows from another machine are not comparable
        matrix_flops = run.cache.get_or_compute(
            f"{cache_prefix}-matrix-flops", lambda: timing.measure_matrix_rate(settings)
        )

        def measure_row(workload: Workload | ProcessWorkload) -> Row:
            if isinstance(workload, Workload):
                row = _measure_workload(workload, settings, with_baselines, run.directory)
            elif workload.needs_accelerator:
                row = early_rows[workload.name]
            else:
                [row] = _measure_processes([workload], settings).values()
            if workload.scaling:
                series, axis, size = workload.scaling
                row["scaling"] = {"series": series, "axis": axis, "size": size}
            return ratios.add_ratios(row, matrix_flops)

        rows: list[Row] = []
        with create_progress_bar("benchmark", len(workloads), unit="row") as bar:
            for workload in workloads:
                bar.set_postfix_str(workload.name)
                name = f"{cache_prefix}-{workload.name}"
                rows.append(
                    run.cache.get_or_compute(name, functools.partial(measure_row, workload))
                )
                bar.update()
        results: BenchmarkResults = {
            "machine": machine,
            "matrix_flops": matrix_flops,
            "rows": rows,
            "geometric_means": ratios.compute_geometric_means(rows),
            "scaling": ratios.compute_scaling(rows),
        }
        lines = report.format_tables(results)
        if settings.baselines and not with_baselines:
            lines.append("PyTorch is missing, so no baseline was run: pip install '.[torch]'")
        files.write_text(run.directory / "table.md", "\n".join(lines) + "\n")
        report.plot_ratios(run.directory / "benchmark.png", results)
        run.save_results(results, lines)


def _select_workloads(patterns: Sequence[str]) -> list[Workload | ProcessWorkload]:
    def get_groups(workload: Workload | ProcessWorkload) -> list[str]:
        if workload.scaling is None:
            return [workload.group]
        return [workload.group, workload.scaling.series.partition("/")[0], workload.scaling.series]

    def matches_pattern(workload: Workload | ProcessWorkload, pattern: str) -> bool:
        names = workload.name, *get_groups(workload)
        return any(fnmatch.fnmatchcase(name, pattern) for name in names)

    groups = dict.fromkeys(group for workload in WORKLOADS for group in get_groups(workload))
    for pattern in patterns:
        require(
            any(matches_pattern(workload, pattern) for workload in WORKLOADS),
            f"No workload matches {pattern!r}; choose a group ({', '.join(groups)}) or from "
            f"{', '.join(workload.name for workload in WORKLOADS)}.",
        )
    return [
        workload
        for workload in WORKLOADS
        if any(matches_pattern(workload, pattern) for pattern in patterns)
    ]


def _select_baselines(
    case: BenchmarkCase, patterns: Sequence[str]
) -> dict[str, dict[str, ChunkBuilder]]:
    """Returns the baseline variants that match `patterns` and can run on PyTorch's device."""
    selected: dict[str, dict[str, ChunkBuilder]] = {}
    for name, variants in case.implementations.items():
        if name == OURS or (name == GRAPHED and get_torch_device().type != "cuda"):
            continue
        for variant, build in variants.items():
            if any(fnmatch.filter([name, f"{name}/{variant}"], pattern) for pattern in patterns):
                selected.setdefault(name, {})[variant] = build
    return selected


def _measure_workload(
    workload: Workload, settings: BenchmarkSettings, with_baselines: bool, run_directory: Path
) -> Row:
    case = workload.prepare(settings)
    implementations = {
        OURS: timing.warm_up(case.implementations[OURS], settings, device_memory.measure_jax_memory)
    }
    if with_baselines:
        for name, variants in _select_baselines(case, settings.implementations).items():
            implementations[name] = timing.warm_up(
                variants, settings, device_memory.measure_torch_memory
            )
    measurements = timing.time_interleaved(implementations, settings)
    if settings.trace:
        with jax.profiler.trace(
            run_directory / "traces" / workload.name, create_perfetto_trace=True
        ):
            implementations[OURS].chunk()
    return {
        "name": workload.name,
        "group": workload.group,
        "unit": f"{workload.unit}/s",
        "note": case.note,
        "flops_per_item": case.flops_per_item,
        "contenders": measurements,
    }


def _measure_processes(
    workloads: Sequence[ProcessWorkload], settings: BenchmarkSettings
) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    with (
        tempfile.TemporaryDirectory() as directory,
        create_progress_bar("child processes", len(workloads), unit="row") as bar,
    ):
        for workload in workloads:
            bar.set_postfix_str(workload.name)
            rows[workload.name] = {
                "name": workload.name,
                "group": workload.group,
                "unit": workload.unit,
                "contenders": {OURS: workload.measure(settings, Path(directory))},
            }
            bar.update()
    return rows


@contextlib.contextmanager
def _set_compilation_cache(enabled: bool) -> Iterator[None]:
    def set_enabled(is_enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", is_enabled)
        compilation_cache.reset_cache()  # JAX reads the option only once

    was_enabled = jax.config.values["jax_enable_compilation_cache"]
    set_enabled(enabled and was_enabled)
    try:
        yield
    finally:
        set_enabled(was_enabled)


def _describe_machine(with_baselines: bool) -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = count_cores()
    machine: dict[str, str | int] = {
        "processor": next(models, platform.machine()),
        "cores": cores,
        **get_versions(),
    }
    if jax.default_backend() != "cpu":
        machine["runtime"] = " ".join(jax.devices()[0].client.platform_version.split())
    if with_baselines:
        import torch

        device = get_torch_device()
        if torch.get_num_threads() > cores:
            torch.set_num_threads(cores)
        version = importlib.metadata.version("torch")
        description = f"{version} on {device}, {torch.get_num_threads()} threads"
        if device.type == "cuda":
            description += f", CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        machine["torch"] = description
    return machine
