import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments.text.loading import load_reference_classifier
from offlabel_core.errors import InputError, VictimError
from offlabel_core.victims.query_cache import VictimChangedError
from reprogramming import ClassifierSettings, Program, load_task
from reprogramming.training import surrogate

COMMON_FLAGS = {"experiment": "reprogram", "adversarial_task": "task.csv"}
BUILTIN_FLAGS = COMMON_FLAGS | {
    "victim": "cnn1",
    "original_task": "task.csv",
    "victim_size": 4,
    "victim_steps": 30,
}
PYTHON_FLAGS = COMMON_FLAGS | {"victim": "py:model.py:predict", "victim_vocabulary": "tokens.txt"}
# It appends a byte to a file for each input. Environment variables change its behaviour, so that
# no file of the victim changes.
VICTIM_SOURCE = """
import os

def predict(texts):
    with open("queries", "a") as file:
        file.write("." * len(texts))
    if os.path.getsize("queries") > int(os.environ.get("KILL_AFTER", 10**9)):
        os.kill(os.getpid(), 9)
    if len(texts) > int(os.environ.get("MAX_BATCH", 10**9)):
        raise MemoryError
    sign = int(os.environ.get("SIGN", 1))
    return ["p" if sign * (text.count("p") - text.count("q")) > 0 else "q" for text in texts]
"""


@pytest.fixture(autouse=True)
def write_inputs(offlabel):
    rng = np.random.default_rng(0)
    alphabets = {"early": list("abcde"), "late": list("fghij")}
    rows = [f"{''.join(rng.choice(alphabets[label], 4))},{label}\n" for label in [*alphabets] * 150]
    Path("task.csv").write_text("text,label\n" + "".join(rows))
    Path("tokens.txt").write_text("p\nq\nr\n")
    Path("model.py").write_text(VICTIM_SOURCE)


def read_results(directory):
    return json.loads(Path(directory, "results.json").read_text())


def load_weights(path):
    return Program.load(path).kernel.weights


def count_received_inputs():
    return Path("queries").stat().st_size


def count_reported_inputs(directory):
    results = read_results(directory)
    return results["victim_queries"] + results["test_queries"]


def test_saved_program_in_a_new_process_gives_the_reported_accuracy(offlabel, offlabel_process):
    offlabel(**BUILTIN_FLAGS, steps=30, workdir="run")
    results, task = read_results("run"), load_task("task.csv")
    assert results["examples_per_second"] > 0
    assert results["victim_queries"] == 256 + 30 * 64 + 10 * len(task.validation.labels)
    Path("texts.txt").write_text("\n".join(task.test.texts))
    applied = offlabel_process(experiment="apply", workdir="run", input="texts.txt")
    victim = load_reference_classifier(task, ClassifierSettings("cnn1", size=4, steps=30))
    classes = [results["label_map"][label] for label in victim.predict(applied.stdout.splitlines())]
    accuracy = np.mean((np.array(classes) == "late") == task.test.labels)
    assert accuracy == results["test_accuracy"] > 0.9


def test_reprogram_and_apply_in_bucket_write_no_local_output(offlabel, bucket, monkeypatch):
    monkeypatch.setenv("OFFLABEL_CACHE", f"{bucket}/cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("local-cache").resolve()))
    task, workdir, output = bucket / "task.csv", bucket / "run", bucket / "out.txt"
    task.write_bytes(Path("task.csv").read_bytes())
    offlabel(**BUILTIN_FLAGS | {"adversarial_task": task}, steps=30, workdir=workdir)
    offlabel(experiment="apply", workdir=workdir, input=task, output=output)
    assert len(output.read_bytes().splitlines()) == 300
    assert len(list(bucket.glob("cache/victims/*/victim.safetensors"))) == 1
    assert {path.name for path in Path().iterdir() if path.is_dir()} <= {"local-cache"}


def test_list_of_values_trains_and_saves_a_sweep(offlabel):
    offlabel(**BUILTIN_FLAGS, steps=10, learning_rate="1e-9,0.05", workdir="run")
    assert read_results("run")["members"] == [{"learning_rate": 1e-9}, {"learning_rate": 0.05}]
    untrained_accuracy, trained_accuracy = read_results("run")["test_accuracy"]
    assert untrained_accuracy < trained_accuracy
    first, second = (load_weights(f"run/program-{index}.safetensors") for index in (0, 1))
    assert np.abs(first - second).max() > 0.1


def test_killed_run_without_a_budget_ends_with_the_uninterrupted_kernel(offlabel, start):
    flags = {**PYTHON_FLAGS, "estimator": "reinforce", "steps": 20, "checkpoint_seconds": 0}
    assert start({"KILL_AFTER": "1500"}, **flags, workdir="killed").wait() == -signal.SIGKILL
    assert any(Path("killed/checkpoints/program").iterdir())
    offlabel(**flags, workdir="killed")
    assert count_reported_inputs("killed") == count_received_inputs()
    offlabel(**flags, workdir="whole")
    np.testing.assert_array_equal(
        load_weights("killed/program.safetensors"), load_weights("whole/program.safetensors")
    )
    extra_count = count_reported_inputs("killed") - count_reported_inputs("whole")
    assert 32 < extra_count <= 32 + 64  # the sample that is sent again, and one lost batch


def test_killed_run_resumed_on_more_devices_reports_every_input_within_the_budget(offlabel, start):
    """The killed process has one device, and this one has three."""
    flags = {**PYTHON_FLAGS, "query_budget": 1500, "steps": 5, "batch_size": 63, "workdir": "run"}
    environment = {"KILL_AFTER": "900", "JAX_NUM_CPU_DEVICES": "1"}
    assert start(environment, **flags).wait() == -signal.SIGKILL
    offlabel(**flags)
    results = read_results("run")
    assert results["victim_queries"] == count_received_inputs() - results["test_rows"] == 1500


def test_smaller_victim_batch_continues_after_a_memory_error(offlabel, monkeypatch):
    flags = {**PYTHON_FLAGS, "query_budget": 1000, "steps": 5, "workdir": "run"}
    monkeypatch.setenv("MAX_BATCH", "150")
    with pytest.raises(VictimError, match="MemoryError"):
        offlabel(**flags)
    monkeypatch.setenv("SIGN", "-1")
    with pytest.raises(VictimChangedError):
        offlabel(**flags, victim_batch=50)
    monkeypatch.delenv("SIGN")
    offlabel(**flags, victim_batch=50)
    assert count_reported_inputs("run") == count_received_inputs()
    assert read_results("run")["victim_queries"] == 1000


def test_finished_run_is_reused_only_while_the_victim_answers_alike(offlabel, monkeypatch):
    flags = {**PYTHON_FLAGS, "query_budget": 500, "steps": 5, "workdir": "run"}
    offlabel(**flags)
    first_results = read_results("run")
    offlabel(**flags)
    assert read_results("run") == first_results | {"test_queries": first_results["test_rows"] + 10}
    assert count_reported_inputs("run") == count_received_inputs()
    monkeypatch.setenv("SIGN", "-1")
    with pytest.raises(VictimChangedError):
        offlabel(**flags)


def test_run_without_a_budget_continues_only_with_a_larger_one(offlabel, monkeypatch):
    monkeypatch.setattr(surrogate, "SURROGATE_QUERIES", 1500)
    flags = {**PYTHON_FLAGS, "steps": 2, "workdir": "run"}
    offlabel(**flags)
    with pytest.raises(InputError, match="has sent 1,500 queries"):
        offlabel(**flags, query_budget=1400)
    offlabel(**flags, query_budget=1700)
    assert read_results("run")["victim_queries"] == 1700


def test_mistyped_victim_can_be_corrected_and_zero_budget_sends_only_the_test(offlabel):
    with pytest.raises(InputError, match="predcit"):
        offlabel(**PYTHON_FLAGS | {"victim": "py:model.py:predcit"}, workdir="run")
    offlabel(**PYTHON_FLAGS, workdir="run", query_budget=0)
    assert count_received_inputs() == read_results("run")["test_rows"]


def test_edited_estimator_starts_a_new_default_run(offlabel, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    for name in "reinforce", "leave_one_out":
        source = f"from reprogramming import ESTIMATORS\nMETHOD = ESTIMATORS[{name!r}]\n"
        source += "METHOD = METHOD._replace(defaults={})\n"
        Path("edited_estimator.py").write_text(source)
        offlabel(**BUILTIN_FLAGS, estimator="edited_estimator:METHOD", steps=1)
        del sys.modules["edited_estimator"]
    first, second = sorted(read_results(run)["victim_queries"] for run in Path("runs").iterdir())
    assert second - first == 3 * 64  # leave_one_out sends four samples of each text


def test_sweep_on_eight_devices_in_two_processes_matches_one_process(offlabel, two_hosts):
    flags = {**BUILTIN_FLAGS, "victim": "lstm", "victim_steps": 3, "steps": 3, "rank": 0}
    flags["seed"] = "0,1,2,3,4"  # the last run is on the second host
    with two_hosts(**flags):
        offlabel(**flags, workdir="single")
    assert not Path("host-1").exists()
    for index in 0, 4:
        actual, expected = (
            load_weights(f"{name}/program-{index}.safetensors") for name in ("host-0", "single")
        )
        np.testing.assert_allclose(actual, expected, atol=1e-3)
        assert np.abs(expected).max() > 0.03


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"victim": "gru"}, "Unknown victim 'gru'"),
        ({**BUILTIN_FLAGS, "adversarial_task": "words"}, "6 classes but a victim for task.csv"),
        ({**PYTHON_FLAGS, "original_task": "questions"}, "--original_task"),
        ({"fixed_length": 9000, "batch_size": 9000}, "--max_gigabytes"),
        ({"temperature": 0}, "--temperature must be at least"),
        ({**PYTHON_FLAGS, "estimator": "gumbel"}, "needs gradients.*--estimator=surrogate"),
        ({"victim": "py:model.py:predict"}, "--victim_vocabulary"),
    ],
)
def test_invalid_flags_are_refused_before_a_directory_is_created(offlabel, flags, message):
    with pytest.raises(InputError, match=message):
        offlabel(**COMMON_FLAGS | flags)
    assert not Path("runs").exists()
