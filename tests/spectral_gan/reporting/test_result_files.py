import numpy as np

import spectral_gan as sg
from offlabel_core.training.stages import StageRunner
from spectral_gan.reporting.result_files import render_figures, write_result_files
from spectral_gan.reporting.results import train_and_evaluate


def test_write_result_files_of_sweep_stores_measured_samples_of_each_run(study, tmp_path):
    settings = [sg.GanSettings(target_class=1, steps=2, candidates=200, seed=s) for s in (0, 1)]
    result = train_and_evaluate(study, settings, StageRunner(), num_samples=30)
    write_result_files(result, render_figures(result), tmp_path)
    results = result.to_json()
    rates = []
    for entry in results["classes"]:
        assert entry["samples"] == f"member-{entry['seed']}/samples.npy"
        samples = np.load(tmp_path / entry["samples"])
        generator_path = tmp_path / f"member-{entry['seed']}/generator.safetensors"
        np.testing.assert_array_equal(sg.SpectrumGenerator.load(generator_path).sample(30), samples)
        rates.append(np.mean(samples[:, 0] > 1100))
    assert [entry["fooling_rate"] for entry in results["classes"]] == rates
    assert results["fooling_rate"] == np.mean(rates)
    assert list(tmp_path.rglob("*.png")) == [tmp_path / "member-0/spectra.png"]
