import json
from pathlib import Path

import numpy as np
import pytest


def test_run_toy_weight_on_errors_increases_with_inverse_temperature(offlabel):
    offlabel(experiment="spectral_toy", steps=2, workdir="run")
    uniform, hard, *soft = json.loads(Path("run/results.json").read_text())["weightings"]
    assert uniform["effective_sample_size"] == pytest.approx(400)
    assert hard["effective_sample_size"] == pytest.approx(400 * uniform["weight_on_errors"])
    assert hard["weight_on_errors"] == pytest.approx(1)
    assert [entry["weighting"] for entry in soft] == [f"soft, w = {w}" for w in (5, 8, 10, 15)]
    assert np.all(np.diff([entry["weight_on_errors"] for entry in [uniform, *soft]]) > 0)
