import json
import os
import types

import jax
import numpy as np
import pytest

from experiments.benchmark import (
    commands,
    device_memory,
    driver,
    processes,
    ratios,
    text_batches,
    timing,
)
from experiments.benchmark.text_tasks import load_benchmark_task
from experiments.benchmark.workload import (
    AS_PUBLISHED,
    COMPETENT,
    FASTEST,
    GRAPHED,
    OURS,
    BenchmarkCase,
    ProcessWorkload,
    Scaling,
    Workload,
)
from offlabel_core.errors import InputError, OfflabelError
from offlabel_core.training.sweeps import Sweep
from reprogramming.data.bucketing import BucketSampler
from reprogramming.settings import ProgramSettings


@pytest.fixture
def calls(monkeypatch):
    """Replaces the rows by two whose chunks advance a fake clock, and lists what is called."""
    calls, now = [], [0.0]
    clock = types.SimpleNamespace(perf_counter=lambda: now[0], sleep=lambda _: None)

    def create_builder(label, items):
        def run_chunk():
            now[0] += 1
            calls.append(label)
            return items

        def build_chunk():
            now[0] += 7
            return run_chunk

        return build_chunk

    def create_workload(name, ours):
        def prepare_case(settings):
            calls.append(name)
            if calls[:1] == ["fail"] and name == "toy/b":
                raise KeyboardInterrupt
            baseline = {"fast": create_builder("fast", 10), "slow": create_builder("slow", 5)}
            return BenchmarkCase({OURS: {"": create_builder(OURS, ours)}, COMPETENT: baseline}, 3.0)

        return Workload(name, "toys", "items", prepare_case)

    monkeypatch.setattr(timing, "time", clock)
    monkeypatch.setattr(timing, "measure_matrix_rate", lambda settings: 600.0)
    monkeypatch.setattr(driver, "has_torch", lambda: True)
    monkeypatch.setattr(
        device_memory, "get_torch_device", lambda: types.SimpleNamespace(type="cpu")
    )
    monkeypatch.setattr(driver, "_describe_machine", lambda with_baselines: {"cores": 2})
    monkeypatch.setattr(
        driver, "WORKLOADS", [create_workload("toy/a", 20), create_workload("toy/b", 80)]
    )
    return calls


def run_benchmark(offlabel, **flags):
    offlabel(**{"experiment": "benchmark", "workloads": "toys", "workdir": "run", **flags})


def test_benchmark_with_several_variants_compares_with_the_fastest(
    offlabel, calls, tmp_path, capsys
):
    run_benchmark(offlabel, repeats=2)
    results = json.loads((tmp_path / "run/results.json").read_text())
    first = results["rows"][0]
    assert (first["ratios"], first["matrix_share"]) == ({FASTEST: 2, COMPETENT: 2}, 0.1)
    assert first["contenders"][OURS]["compile_seconds"] == 7
    assert first["contenders"][COMPETENT]["variants"] == {"fast": 10, "slow": 5}
    assert results["geometric_means"]["toys"][COMPETENT]["mean"] == pytest.approx(4)
    assert calls[-4:] == [OURS, "fast", OURS, "fast"]
    assert "4.0x (lowest 2.0x)" in capsys.readouterr().out
    assert (tmp_path / "run/benchmark.png").stat().st_size


def test_benchmark_when_interrupted_resumes_and_with_overwrite_restarts(
    offlabel, calls, monkeypatch
):
    monkeypatch.setattr(driver.report, "plot_ratios", lambda *_: None)
    calls.append("fail")
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(offlabel)
    for overwrite, expected in (False, ["toy/b"]), (False, []), (True, ["toy/a", "toy/b"]):
        calls.clear()
        run_benchmark(offlabel, overwrite=overwrite)
        assert [call for call in calls if call.startswith("toy/")] == expected


def test_benchmark_without_torch_times_only_ours(offlabel, calls, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(driver, "has_torch", lambda: False)
    run_benchmark(offlabel, workloads="*/a", trace=True)
    assert set(calls) == {"toy/a", OURS}
    assert "PyTorch is missing" in capsys.readouterr().out
    assert list((tmp_path / "run/traces/toy/a").rglob("*.xplane.pb"))


def test_benchmark_with_unknown_workload_lists_the_choices(offlabel, calls):
    with pytest.raises(InputError, match=r"No workload matches 'toyz'.*toys.*toy/a"):
        run_benchmark(offlabel, workloads="toyz")


@pytest.mark.parametrize(
    ("device", "patterns", "expected"),
    [
        ("cpu", ["*"], {COMPETENT: ["a", "b"], AS_PUBLISHED: ["a", "b"]}),
        ("cuda", ["graphed", "competent/b"], {GRAPHED: ["a", "b"], COMPETENT: ["b"]}),
    ],
)
def test_select_baselines_with_patterns_keeps_runnable_matches(
    monkeypatch, device, patterns, expected
):
    monkeypatch.setattr(driver, "get_torch_device", lambda: types.SimpleNamespace(type=device))
    names = OURS, GRAPHED, COMPETENT, AS_PUBLISHED
    case = BenchmarkCase({name: dict.fromkeys("ab") for name in names}, None)
    selected = driver._select_baselines(case, patterns)
    assert {name: list(variants) for name, variants in selected.items()} == expected


def test_benchmark_with_unknown_implementation_lists_the_baselines(offlabel, calls):
    with pytest.raises(InputError, match=r"No baseline matches 'graph'.*graphed, competent"):
        run_benchmark(offlabel, implementations="graph")


def test_add_ratios_with_several_baselines_include_the_fastest():
    medians = {OURS: 6, GRAPHED: 12, COMPETENT: 2}
    row = {"contenders": {name: {"median": median} for name, median in medians.items()}}
    assert ratios.add_ratios(row, 1)["ratios"] == {FASTEST: 0.5, GRAPHED: 0.5, COMPETENT: 3}


@pytest.mark.parametrize("name", ["names5", "questions", "arabic"])
def test_baseline_batches_when_sorted_have_the_epoch_mean_width(name):
    lengths = load_benchmark_task(name, None).train.rows.lengths
    batches = BucketSampler(lengths, 64, 6)
    epoch = batches.build_schedule(Sweep(ProgramSettings()), 0, batches.steps_per_epoch).batches
    ours, exact = (
        text_batches.select_bucketed_batches(batches, lengths),
        text_batches.select_sorted_batches(lengths, 64),
    )
    assert lengths[ours].max(1).mean() == pytest.approx(lengths[epoch].max(1).mean(), rel=0.02)
    assert lengths[exact].max(1).mean() == pytest.approx(np.sort(lengths)[::-64].mean(), rel=0.03)


def test_benchmark_with_sweep_series_reports_time_relative_to_one_run(
    offlabel, calls, monkeypatch, tmp_path
):
    one_run, sweep = driver.WORKLOADS
    workloads = [
        one_run._replace(scaling=Scaling("sweep-scaling/toy", "runs", 1)),
        sweep._replace(scaling=Scaling("sweep-scaling/toy", "runs", 8)),
        sweep._replace(scaling=Scaling("sweep-scaling/toy", "runs", 9), is_available=lambda: False),
    ]
    monkeypatch.setattr(driver, "WORKLOADS", workloads)
    run_benchmark(offlabel, workloads="sweep-scaling")
    scaling = json.loads((tmp_path / "run/results.json").read_text())["scaling"]
    summaries = [(record["size"], record["speedup"], record["relative_time"]) for record in scaling]
    assert summaries == [(1, 1, 1), (8, 4, 2)]
    assert "8 runs" in (tmp_path / "run/table.md").read_text()


def test_benchmark_with_process_row_measures_it_before_using_jax(offlabel, calls, monkeypatch):
    def measure_child(_settings, _directory):
        calls.append(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
        return timing.summarise_samples([1.0])

    open_run = driver.open_run
    monkeypatch.setattr(driver, "open_run", lambda *args: calls.append("open") or open_run(*args))
    monkeypatch.setattr(driver, "WORKLOADS", [ProcessWorkload("child", "toys", "s", measure_child)])
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    run_benchmark(offlabel)
    assert calls == ["false", "open"]


@pytest.mark.parametrize("pattern", ["command/gumbel/*", "command/gumbel/warm"])
def test_command_rows_when_warm_reuse_the_cache_of_one_cold_run(
    offlabel, monkeypatch, tmp_path, pattern
):
    cache_was_empty = []

    def time_command(_flags, cache_directory):
        cache_was_empty.append(not cache_directory.exists())
        cache_directory.mkdir(exist_ok=True)
        return {
            "seconds": 8 if cache_was_empty[-1] else 4,
            "compile_seconds": 1,
            "training_seconds": 3,
        }

    monkeypatch.setattr(commands, "time_command", time_command)
    monkeypatch.setattr(timing, "measure_matrix_rate", lambda settings: 1.0)
    run_benchmark(offlabel, workloads=pattern, command_repeats=2, baselines=False)
    assert cache_was_empty == [True, False, False]
    warm = json.loads((tmp_path / "run/results.json").read_text())["rows"][-1]["contenders"][OURS]
    assert (warm["samples"], warm["training_share"]) == ([4, 4], 0.75)


def test_time_command_with_failing_child_raises_its_message(tmp_path):
    with pytest.raises(OfflabelError, match=r"status 1: offlabel: Unknown experiment 'none'"):
        commands.time_command(["--experiment=none"], tmp_path)


def test_build_environment_with_none_removes_the_variable(monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "compiled")
    environment = processes.build_environment({"JAX_COMPILATION_CACHE_DIR": None})
    assert "JAX_COMPILATION_CACHE_DIR" not in environment


def test_jax_memory_after_larger_program_counts_only_the_new_one():
    increment = jax.jit(lambda values: values + 1)
    increment(np.zeros(2**20, np.float32))
    with device_memory.measure_jax_memory() as memory:
        increment(np.zeros(2**18, np.float32))
    assert memory["device_megabytes"] == pytest.approx(2, rel=0.01)


def test_summarise_samples_gives_half_range_over_median():
    summary = timing.summarise_samples([12.0, 10.0, 9.0])
    assert (summary["median"], summary["spread"]) == (10, 0.15)


@pytest.mark.parametrize("count", [1, 3, 30])
def test_typical_batches_have_the_mean_width(count):
    widths = np.random.default_rng(0).geometric(0.1, 500)
    chosen = widths[text_batches.select_representative_indices(widths, count)]
    assert len(chosen) == count
    assert chosen.mean() == pytest.approx(widths.mean(), abs=0.5 / count)


@pytest.mark.parametrize("name", ["names5", "questions", "arabic"])
def test_synthetic_task_has_the_shape_of_the_real_task(data_dir, name):
    real, synthetic = (load_benchmark_task(name, directory) for directory in (str(data_dir), None))
    assert (synthetic.vocabulary.size, synthetic.max_length, len(synthetic.class_names)) == (
        real.vocabulary.size,
        real.max_length,
        len(real.class_names),
    )
    assert synthetic.train.rows.lengths.sum() == pytest.approx(real.train.rows.lengths.sum(), 0.1)
