import json
from pathlib import Path


def test_table1_paper_protocol_matches_published_sizes_and_shows_leak(offlabel, data_dir):
    flags = {"protocol": "paper", "tasks": "questions", "data_dir": data_dir}
    offlabel(experiment="text_table1", **flags, workdir="run")
    (row,) = json.loads(Path("run/results.json").read_text())["rows"]
    assert (row["train"], row["test"]) == (4361, 1091)
    assert row["first token"] > 0.95
