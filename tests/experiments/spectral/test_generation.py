import json
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import artefacts, paths
from spectral_gan import ReferenceVictim

VICTIM = """
import numpy as np

def predict(spectra):
    with open("queries", "a") as file:
        file.write("." * len(spectra))
    return np.digitize(spectra[:, 0], [1100, 2100]) + 1
"""
USER_VICTIM = "py:victim.py:predict"
VERIFICATION_COUNT = 32
SCENE = {"scene": "cube.npy", "labels": "labels.npy"}
GAN = {"experiment": "spectral_gan", **SCENE, "candidates": 256, "num_samples": 200}


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    """Classes 1 and 2 overlap in band 0, class 3 is separate, and class 4 is too small to study."""
    labels = np.repeat([1, 2, 3], 400).reshape(30, 40)
    cube = 500 + 100 * np.random.default_rng(0).normal(size=(30, 40, 4))
    cube[..., 0] += np.take([0, 500, 700, 2500], labels)
    labels[-1, -3:] = 4
    np.save(tmp_path / "cube.npy", cube)
    np.save(tmp_path / "labels.npy", labels)
    (tmp_path / "victim.py").write_text(VICTIM)


def read_results(directory):
    return json.loads(Path(directory, "results.json").read_text())


def read_weights(directory):
    return artefacts.load_artefact(Path(directory, "generator.safetensors"), "generator")[0][
        "params"
    ]["params"]


def test_spectral_gan_with_reference_victim_saves_results_and_figures(offlabel, capsys):
    offlabel(**GAN, target_class=1, steps=400, victim_steps=200, workdir="run")
    results, samples = read_results("run"), np.load("run/samples.npy")
    victim = ReferenceVictim.load("run/victim.safetensors")
    assert results["victim_accuracy"] > 0.7 and results["kappa"] > 0.7
    assert results["fooling_rate"] == np.mean(victim(samples).argmax(1) != 0) > 0.8
    assert results["victim_queries"] == 400 + 256
    assert "1,200 pixels of 4 bands in 4 classes" in capsys.readouterr().out
    assert sorted(results["figures"]) == ["learning_curves", "maps", "scene", "spectra"]
    assert all(Path("run", path).stat().st_size for path in results["figures"].values())


def test_spectral_gan_without_target_class_generates_every_class(offlabel, capsys):
    offlabel(**GAN, victim=USER_VICTIM, steps=300, batch_size=64, workdir="run")
    results = read_results("run")
    samples, classes = np.load("run/samples.npy"), np.load("run/sample_classes.npy")
    assert np.mean(samples[classes == 1, 0] > 1100) > 0.8 < np.mean(samples[classes == 2, 0] < 1100)
    assert [entry["enough_errors"] for entry in results["classes"]] == [True, True, False]
    assert [entry["target_class"] for entry in results["skipped_classes"]] == [4]
    assert results["victim_queries"] + len(samples) == Path("queries").stat().st_size
    assert "No result for class 3" in capsys.readouterr().out


def test_spectral_gan_after_kill_matches_uninterrupted_run(offlabel, start):
    flags = {
        **GAN,
        "victim": USER_VICTIM,
        "target_class": 1,
        "steps": 2000,
        "checkpoint_seconds": 0,
    }
    offlabel(**flags, workdir="uninterrupted")
    query_count = Path("queries").stat().st_size
    process = start({}, **flags, workdir="killed")
    while process.poll() is None and not Path("killed/checkpoints/gan/500").exists():
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    offlabel(**flags, workdir="killed")
    np.testing.assert_array_equal(
        np.load("killed/samples.npy"), np.load("uninterrupted/samples.npy")
    )
    # Resuming sends a few stored inputs again, to check that the victim is unchanged.
    expected_count = read_results("uninterrupted")["victim_queries"] + VERIFICATION_COUNT
    assert read_results("killed")["victim_queries"] == expected_count
    assert Path("queries").stat().st_size == 2 * query_count + VERIFICATION_COUNT


def test_spectral_gan_in_bucket_after_kill_resumes_from_empty_machine(
    offlabel, start, bucket, tmp_path, monkeypatch
):
    flags = {**GAN, "victim": USER_VICTIM, "steps": 1000, "batch_size": 64, "checkpoint_seconds": 0}
    offlabel(**flags, workdir="uninterrupted")
    for flag, name in SCENE.items():
        flags[flag] = bucket / name
        flags[flag].write_bytes(Path(name).read_bytes())
    workdir, filesystem = bucket / "run", paths.get_bucket_filesystem()
    process = start({}, **flags, workdir=workdir)
    while process.poll() is None and not any(workdir.glob("checkpoints/gan/*/commit_success.txt")):
        time.sleep(0.02)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    filesystem.invalidate_cache()
    assert not (workdir / "results.json").exists()

    machine = tmp_path / "empty-machine"
    machine.mkdir()
    (machine / "victim.py").write_text(VICTIM)
    monkeypatch.chdir(machine)
    monkeypatch.setenv("OFFLABEL_CACHE", str(machine / "cache"))
    offlabel(**flags, workdir=workdir)
    samples = np.load(paths.download(workdir / "samples.npy"))
    np.testing.assert_array_equal(samples, np.load(tmp_path / "uninterrupted/samples.npy"))
    # All other queries were replayed.
    assert Path("queries").stat().st_size == len(samples) + VERIFICATION_COUNT

    output = bucket / "spectra.npy"
    offlabel(experiment="sample", workdir=workdir, target_class=1, num_samples=200, output=output)
    np.testing.assert_array_equal(np.load(paths.download(output)), samples[:200])
    assert sorted(path.name for path in machine.iterdir()) == ["queries", "victim.py"]


def test_spectral_gan_on_eight_devices_in_two_processes_matches_one_device(offlabel, two_hosts):
    flags = {**GAN, "victim": USER_VICTIM, "target_class": 1, "steps": 3, "learning_rate": 1e-4}
    flags["batch_size"] = 8 * 512
    with two_hosts(**flags):
        offlabel(**flags, workdir="single")
    assert not Path("host-1").exists()
    # Each run also queries its 200 samples. A second querying process would add a third share.
    assert read_results("host-0")["victim_queries"] == read_results("single")["victim_queries"]
    assert Path("queries").stat().st_size == 2 * (read_results("single")["victim_queries"] + 200)
    for name, layer in read_weights("single").items():
        np.testing.assert_allclose(
            read_weights("host-0")[name]["kernel"], layer["kernel"], atol=1e-5
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"scene": "pavia"}, "Unknown scene 'pavia'"),
        ({"target_class": 9}, "no class 9"),
        ({"victim": "svm"}, "Unknown victim 'svm'"),
        (
            {"victim": USER_VICTIM, "victim_steps": 9},
            "--victim_steps is for training a built-in victim",
        ),
        ({"experiment": "spectral_comparison", "victims": USER_VICTIM}, "needs a built-in victim"),
        ({"victim_classes": "2,1"}, "--victim_classes is for a py: victim"),
        ({"bands": 5}, "lower --bands"),
        ({"victim": USER_VICTIM, "target_class": 4}, "at least 10 pixels"),
        ({"victim": USER_VICTIM, "target_class": 3, "weighting": "hard"}, "no error on class 3"),
    ],
)
def test_spectral_gan_with_invalid_flags_raises(offlabel, flags, message):
    with pytest.raises(InputError, match=message):
        offlabel(**GAN | flags)


def test_spectral_table_by_default_sweeps_classes_with_errors(offlabel):
    flags = {"victim": USER_VICTIM, "method": "boundary", "runs": 2, "steps": 3, "num_samples": 20}
    offlabel(experiment="spectral_table", **SCENE, **flags, workdir="run")
    rows = read_results("run")["classes"]
    assert sorted((row["target_class"], row["seed"]) for row in rows) == [
        (1, 0), (1, 1), (2, 0), (2, 1)
    ]  # fmt: skip
    for row in rows:
        predicted = np.digitize(np.load(Path("run", row["samples"]))[:, 0], [1100, 2100]) + 1
        assert row["fooling_rate"] == np.mean(predicted != row["target_class"])


def test_spectral_gan_with_class_names_containing_commas_sweeps_those_classes(offlabel):
    spectra = np.load("cube.npy").reshape(-1, 4)[:800]
    names = np.repeat(['"corn"', '"corn, no till"'], 400)
    rows = [",".join([name, *map(str, row)]) for name, row in zip(names, spectra, strict=True)]
    Path("table.csv").write_text("\n".join(["class,400,500,600,700", *rows]))
    Path("binary.py").write_text("def predict(x):\n    return x[:, 0] > 1100")
    flags = {"steps": 3, "candidates": 16, "num_samples": 20, "workdir": "run"}
    offlabel(
        experiment="spectral_gan",
        scene="table.csv",
        victim="py:binary.py:predict",
        target_class="corn,corn, no till",
        **flags,
    )
    entries = read_results("run")["classes"]
    assert sorted(entry["class_name"] for entry in entries) == ["corn", "corn, no till"]
