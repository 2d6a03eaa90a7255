import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

from offlabel_core.errors import InputError, VictimError

SCRIPT, FORMULA, ARABIC = "<script>alert(1)</script>", "a $\\frac{x$", "عشب"
FLAGS = {"experiment": "audit", "scene": "scene.csv", "victim": "py:bands.py:predict"}
FLAGS |= {"steps": 200, "candidates": 64, "num_samples": 50}


@pytest.fixture(autouse=True)
def scene_file(tmp_path):
    labels = np.repeat([SCRIPT, FORMULA, ARABIC], [150, 150, 5])
    spectra = np.random.default_rng(0).normal(size=(305, 4)) + 5 * (labels == FORMULA)[:, None]
    rows = [",".join([name, *map(str, row)]) for name, row in zip(labels, spectra, strict=True)]
    (tmp_path / "scene.csv").write_text("\n".join(["class,400,500,600,700", *rows]), "utf-8")


def write_victim(expression):
    Path("bands.py").write_text(f"def predict(x):\n    return {expression}")


def test_audit_after_following_advice_in_same_workdir_reports_each_class(offlabel, capsys):
    # The first class has mean 0, so a third of it is misclassified. The labels start at 10.
    write_victim("10 + (x[:, 0] > 0.4)")
    with pytest.raises(VictimError, match="unknown class '10'") as error:
        offlabel(**FLAGS, workdir="run")
    offlabel(**FLAGS, **dict(re.findall(r"--(\w+)=(\S*\w)", str(error.value))), workdir="run")

    results = json.loads(Path("run/results.json").read_text("utf-8"))
    worst, accurate = results["classes"]
    assert (worst["class_name"], worst["confused_with"][0]["class_name"]) == (SCRIPT, FORMULA)
    assert worst["fooling_rate"] == np.mean(np.load(Path("run", worst["samples"]))[:, 0] > 0.4)
    assert (results["verdict"]["level"], accurate["enough_errors"]) == ("Exposed", False)
    page = Path("run/audit.html").read_text("utf-8")
    assert "<script" not in page and html.escape(SCRIPT) in page
    assert f"{worst['confirmed_fooling_rate']:.1%}" in page
    assert f"{ARABIC}</bdi> with 5 pixels" in page
    assert "305 spectra of 4 bands" in capsys.readouterr().out


def test_audit_in_default_workdir_after_victim_changes_gives_new_verdict(offlabel, capsys):
    for threshold, level in (0.4, "Exposed."), (2.8, "Inconclusive."):
        write_victim(f"1 * (x[:, 0] > {threshold})")
        offlabel(**FLAGS)
        assert level in capsys.readouterr().out.splitlines()


def test_audit_with_training_flag_for_user_victim_raises(offlabel):
    with pytest.raises(InputError, match="--victim_steps is for"):
        offlabel(**FLAGS, victim_steps=8)
