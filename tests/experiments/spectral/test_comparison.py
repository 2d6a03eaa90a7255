import json
from pathlib import Path

import numpy as np
import pytest

from experiments.spectral import comparison
from offlabel_core.errors import InputError

FLAGS = {
    "experiment": "spectral_comparison",
    "scene": "spectra.npy",
    "labels": "labels.npy",
    "seeds": 0,
    "victims": "cnn",
    "band_counts": 0,
    "victim_steps": 200,
    "steps": 200,
    "candidates": 256,
    "num_samples": 200,
    "conditional": False,
    "workdir": "run",
}


@pytest.fixture(autouse=True)
def scene_files(tmp_path):
    """Two classes overlap in band 0. Only class 1 is large enough to be compared."""
    labels = np.repeat([1, 2], [400, 390])
    spectra = 500 + 100 * np.random.default_rng(0).normal(size=(len(labels), 32))
    spectra[:, 1:] = spectra[:, 1:2]
    spectra[:, 0] += 250 * labels
    np.save(tmp_path / "spectra.npy", spectra)
    np.save(tmp_path / "labels.npy", labels)


def test_run_comparison_trains_paper_preset_for_equal_time_and_caches_case(offlabel, monkeypatch):
    trained, original_train = [], comparison.train

    def record_training(settings, examples):
        for state, info in original_train(settings, examples):
            trained.append((settings.resolve_preset(), len(examples.spectra), state))
            yield state, info

    monkeypatch.setattr(comparison, "train", record_training)
    offlabel(**FLAGS)
    results = json.loads(Path("run/results.json").read_text())
    entries = {entry["source"]: entry for entry in results["classes"]}
    boundary, paper = entries["boundary"], entries["paper, 1x time"]
    assert paper["seconds"] >= boundary["seconds"]
    assert entries["noise"]["novelty"] == pytest.approx(boundary["novelty"], rel=0.1)
    assert (entries["real errors"]["fooling_rate"], entries["real errors"]["novelty"]) == (1, 0)

    settings, example_count, _ = trained[0]
    assert (settings.networks, settings.batch_size, example_count) == ("dense", 64, 320 + 256)
    # The paper's method has convolutions, 5 critic updates per step and no candidates.
    settings, example_count, state = trained[-1]
    assert (settings.method, settings.recolouring, example_count) == ("paper", 0, 320)
    assert state.params.critic["params"]["Halve_0"]["kernel"].shape == (5, 1, 16)
    assert state.opt_state.critic[0].count == 5 * paper["steps"]

    trained.clear()
    offlabel(**FLAGS)
    assert not trained
    assert json.loads(Path("run/results.json").read_text()) == results


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"victims": "py:victim.py:predict"}, "needs a built-in victim"),
        ({"least_accuracy": 0, "most_accuracy": 0.1}, "widen that range"),
    ],
)
def test_run_comparison_invalid_flags_raises(offlabel, flags, message):
    with pytest.raises(InputError, match=message):
        offlabel(**FLAGS | flags)
