import re
from pathlib import Path

import numpy as np
import pytest

import spectral_gan as sg
from offlabel_core.errors import VictimError

SETTINGS = sg.GanSettings(target_class=1, steps=100, candidates=200)
TRUE_LABELS = 1 + np.arange(400) % 2
SPECTRA = np.random.default_rng(0).normal(size=(400, 40)) + 2 * (TRUE_LABELS[:, None] - 1)


def predict_perfectly(spectra):
    return np.where(spectra.mean(1) < 1, 1, 2)


def predict_from_one_band(spectra):
    return np.where(spectra[:, 0] < 0.5, 1, 2)


def test_audit_victim_with_perfect_model_and_wrong_labels_finds_no_exposure(tmp_path):
    mislabelled_rows = list(range(1, 41, 2))
    labels = TRUE_LABELS.copy()
    labels[mislabelled_rows] = 1
    audit = sg.audit_victim(predict_perfectly, sg.Scene(SPECTRA, labels), SETTINGS, num_samples=100)
    assert audit.classes[1].measures["valid_fooling_rate"] > 0.5  # the labels were memorized
    assert audit.verdict.level == "No exposure found"
    suspect_rows = {suspect.row for suspect in audit.suspect_labels}
    assert suspect_rows <= set(mislabelled_rows) and len(suspect_rows) >= 16
    audit.save_html(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert "No exposure found" in page and f"On {len(suspect_rows)} pixels" in page


def test_audit_victim_with_workdir_resumes_and_rejects_another_victim(tmp_path):
    batch_sizes, scene = [], sg.Scene(SPECTRA, TRUE_LABELS)

    def predict(spectra):
        batch_sizes.append(len(spectra))
        return predict_from_one_band(spectra)

    first = sg.audit_victim(predict, scene, SETTINGS, num_samples=100, workdir=tmp_path)
    assert first.verdict.level == "Exposed"
    assert sum(batch_sizes) == first.study_result.victim_queries + 100
    batch_sizes.clear()
    second = sg.audit_victim(predict, scene, SETTINGS, num_samples=100, workdir=tmp_path)
    assert 0 < sum(batch_sizes) <= 32  # only the check that the victim is unchanged
    assert second.to_json() == first.to_json()
    with pytest.raises(VictimError, match="has changed"):
        sg.audit_victim(predict_perfectly, scene, SETTINGS, num_samples=100, workdir=tmp_path)


def test_docs_example_finds_indian_pines_exposed(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/audit-spectra.md").read_text("utf-8")
    [example], namespace = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)
    exec(example, namespace)
    assert namespace["audit"].verdict.level == "Exposed"
    assert "data:image/png" in Path("audit.html").read_text("utf-8")
