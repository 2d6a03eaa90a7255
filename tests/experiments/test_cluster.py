import json
import os
import signal
import subprocess
import sys
import time

import pytest

from offlabel_core.io import files
from offlabel_core.training.checkpoints import restore_checkpoint

# The command with one more experiment, which compiles nothing. Each host is a directory.
SCRIPT = """
import os, pathlib, time, types
from experiments import cluster, command
from experiments.options import Experiment, Group, RunOptions
from experiments.runs import open_run
from experiments.victim_cache import load_or_train_victim
from offlabel_core.errors import require
from offlabel_core.io import files
from offlabel_core.training.restoring import restore_state

HOST = pathlib.Path.cwd().name
cluster._CHUNK_BYTES = 16

def load_victim(path):
    require(path.exists(), "missing")
    return path.read_text()

def train_victim(fit):
    fit(lambda saved: iter([([1], {"step": 1})]), 1)
    return types.SimpleNamespace(save=lambda path: files.write_text(path, HOST))

def count_steps(saved):
    [step] = restore_state([0], saved)
    yield [step], {}
    while step < int(os.environ["STEPS"]):
        step = int(step) + 1
        require(step != int(os.environ.get("FAIL_AT", 0)), "Injected failure.")
        time.sleep(0.05 if HOST == "a" else 0)
        with open("steps", "a") as file:
            print(step, file=file)
        yield [step], {"step": step}

def run_experiment(options):
    with open_run(options, ["count"], {}) as run:
        victim = load_or_train_victim("victim", load_victim, train_victim, None, require)
        seen = {"victim": victim, "has_cell": run.cache.get_value("cell") == 1}
        files.write_json(pathlib.Path("seen.json"), seen)
        run.cache.store_value("cell", 1)
        [step] = run.train("count", count_steps, 0)
        run.save_results({"step": step}, [])

groups = {"options": Group(RunOptions)}
command.EXPERIMENTS["count"] = Experiment("", "__main__:run_experiment", groups)
command.main()
"""


@pytest.fixture
def start_cluster(tmp_path, cluster_environments):
    """`start_cluster(b={...}, a={...})` starts hosts in index order, with these variables."""
    processes = []

    def start_hosts(**hosts):
        flags = "--experiment=count", "--distributed", "--workdir=run"
        for (host, variables), environment in zip(
            hosts.items(), cluster_environments(), strict=True
        ):
            (tmp_path / host).mkdir(exist_ok=True)
            environment |= {"OFFLABEL_CACHE": "cache", "JAX_PLATFORMS": "cpu", "STEPS": "100000"}
            process = subprocess.Popen(
                [sys.executable, "-c", SCRIPT, *flags],
                cwd=tmp_path / host,
                env=os.environ | environment | variables,
                stderr=subprocess.PIPE,
                text=True,
            )
            processes.append(process)
        return processes[-2:]

    yield start_hosts
    for process in processes:
        process.kill()


def wait_for_exit(processes):
    """Returns the exit statuses, and each process's own lines of stderr."""
    outputs = [process.communicate(timeout=90)[1] for process in processes]
    assert not any("Traceback" in output for output in outputs), outputs
    lines = [[x for x in output.splitlines() if x.startswith("offlabel")] for output in outputs]
    return [process.returncode for process in processes], lines


def read_steps(host_directory):
    return [int(line) for line in (host_directory / "steps").read_text().split()]


def test_cluster_sigterm_then_swapped_hosts_resumes_with_one_victim(tmp_path, start_cluster):
    a, b = tmp_path / "a", tmp_path / "b"
    processes = start_cluster(a={}, b={})
    while not (b / "steps").exists() and processes[1].poll() is None:
        time.sleep(0.01)
    processes[1].send_signal(signal.SIGTERM)
    statuses, lines = wait_for_exit(processes)
    assert statuses == [128 + signal.SIGTERM] * 2
    assert all(line.endswith("give the same command to continue.") for [line] in lines)
    last_step = read_steps(a)[-1]
    assert read_steps(b)[-1] == last_step
    assert [path.name for path in (a / "run/checkpoints/count").iterdir()] == [str(last_step)]
    assert json.loads((b / "seen.json").read_text()) == {"victim": "a", "has_cell": False}

    steps = {"STEPS": str(last_step + 2)}
    assert wait_for_exit(start_cluster(b=steps, a=steps)) == ([0, 0], [[], []])
    assert read_steps(a) == read_steps(b) == list(range(1, last_step + 3))
    assert json.loads((a / "run/results.json").read_text()) == {"step": last_step + 2}
    assert json.loads((b / "seen.json").read_text()) == {"victim": "a", "has_cell": True}
    assert not (b / "run").exists()


def test_cluster_failure_on_other_process_saves_and_stops_all(tmp_path, start_cluster):
    assert wait_for_exit(start_cluster(a={}, b={"FAIL_AT": "3"})) == (
        [1, 1],
        [["offlabel: process 1: Injected failure."], ["offlabel: Injected failure."]],
    )
    assert restore_checkpoint(tmp_path / "a/run/checkpoints/count").step in (2, 3)


def test_cluster_refusal_on_first_process_stops_all_with_message(tmp_path, start_cluster):
    files.write_text(tmp_path / "a/run/notes.txt", "")
    message = (
        "run holds other files (notes.txt); give an empty or new --workdir, or --overwrite to "
        "replace those that share a name with an output."
    )
    assert wait_for_exit(start_cluster(a={}, b={})) == (
        [1, 1],
        [[f"offlabel: {message}"], [f"offlabel: process 0: {message}"]],
    )
