import functools
import re
from pathlib import Path

import numpy as np

import spectral_gan

PAGE = (Path(__file__).parents[2] / "docs" / "spectra.md").read_text(encoding="utf-8")


def test_python_examples_run_and_fool_the_victim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example.replace("steps=200)", "steps=2)"), namespace)
    assert np.mean(namespace["model"].predict(namespace["samples"]) != 2) > 0.66
    assert spectral_gan.SpectrumGenerator.load("generator.safetensors").networks == "convolutional"


def test_map_to_paper_names_exist_at_their_paths():
    table = PAGE.split("## The paper, part by part")[1].split("###")[0]
    cells = [row.split("|")[2] for row in table.strip().splitlines()[2:]]
    paths = re.findall(r"`([\w.]+)`", " ".join(cells))
    assert "wgan.wgan" in paths
    for path in paths:
        functools.reduce(getattr, path.split("."), spectral_gan)
