import json
from pathlib import Path

from experiments.text import comparison


def test_comparison_gumbel_and_reinforce_reports_bias_and_variance(offlabel, monkeypatch):
    methods = {name: comparison.ESTIMATORS[name] for name in ("gumbel", "reinforce")}
    monkeypatch.setattr(comparison, "ESTIMATORS", methods)
    victim = {"victim": "cnn1", "original_task": "words2", "victim_size": 4, "victim_steps": 30}
    offlabel(experiment="estimators", **victim, steps=10, seeds=0, workdir="run")
    gumbel, reinforce = json.loads(Path("run/results.json").read_text())["rows"]
    assert gumbel["bias"] > 3 * gumbel["noise"]
    assert reinforce["bias"] < 2 * reinforce["noise"]
    assert gumbel["variance"] < reinforce["variance"]
