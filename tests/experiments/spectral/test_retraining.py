import json
from pathlib import Path

import numpy as np


def test_run_retraining_spatial_shift_is_corrected_by_each_source(offlabel):
    # Class 1 lies at 1000 in the victim's half of the image and at 1400 in the other half, which
    # is nearer to class 2 at 1600. Only added spectra from that half can move the boundary.
    labels = np.repeat([1, 2], 400).reshape(20, 40)
    cube = 1000 + 15 * np.random.default_rng(0).normal(size=(20, 40, 4))
    cube[:10, 20:] += 400
    cube[10:] += 600
    np.save("cube.npy", cube)
    np.save("labels.npy", labels)
    flags = {"seeds": 0, "steps": 50, "candidates": 64, "batch_size": 64, "victim_steps": 200}
    scene_flags = {"scene": "cube.npy", "labels": "labels.npy", "victim": "mlp"}
    offlabel(experiment="spectral_retraining", **scene_flags, **flags, workdir="run")

    runs = json.loads(Path("run/results.json").read_text())["runs"]
    accuracies = {run["added"]: run["class_accuracy"] for run in runs}
    assert accuracies.pop("nothing") == {"1": 0, "2": 1}
    assert list(accuracies) == ["generated spectra", "real errors", "all real spectra"]
    for source, class_accuracy in accuracies.items():
        assert min(class_accuracy.values()) > 0.95, source
