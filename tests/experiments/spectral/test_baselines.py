import json
from pathlib import Path

import numpy as np


def test_run_baselines_targeted_search_aims_at_overlapping_class(offlabel):
    labels = np.repeat([1, 2, 3], 400)
    spectra = 500 + 100 * np.random.default_rng(0).normal(size=(1200, 4))
    spectra[:, 0] += np.take([0, 500, 2500, 700], labels)  # only classes 1 and 3 overlap
    np.save("spectra.npy", spectra)
    np.save("labels.npy", labels)
    flags = {"classes": 1, "steps": 60, "search_steps": 30, "num_samples": 20, "victim_steps": 200}
    flags["search_class_weight"] = 0  # the auxiliary head is barely trained
    scene_flags = {"scene": "spectra.npy", "labels": "labels.npy"}
    offlabel(experiment="spectral_baselines", **scene_flags, **flags, workdir="run")

    results = json.loads(Path("run/results.json").read_text())
    entries = {entry["source"]: entry for entry in results["classes"]}
    assert list(entries) == ["interpolation", "noise", "untargeted", "targeted"]
    assert (entries["untargeted"]["goal"], entries["targeted"]["goal"]) == (None, 3)
    assert entries["interpolation"]["fooling_rate"] > 0.8
    for entry in entries["untargeted"], entries["targeted"]:
        assert entry["fooling_rate"] >= max(0.5, entry["success_rate"])
