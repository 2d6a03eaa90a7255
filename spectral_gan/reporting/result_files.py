"""The figures, samples and artefacts of a study's result."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from offlabel_core.io import files
from spectral_gan.formats.export import export_spectra
from spectral_gan.reporting import plots
from spectral_gan.reporting.results import StudyResult

_MAX_PLOTTED_CONFUSIONS = 2


def render_figures(result: StudyResult) -> dict[str, bytes]:
    """Returns the content of each figure, by the relative path that `result` gives it."""
    study, figures = result.study, {}
    if path := result.figure_paths.get("scene"):
        figures[path] = plots.render_scene(study.scene)
    for class_result in result.classes:
        if not class_result.figure_paths:
            continue
        class_id, samples = class_result.class_id, class_result.generate_samples()
        confusions = class_result.measures["confused_with"][:_MAX_PLOTTED_CONFUSIONS]
        figures[class_result.figure_paths["spectra"]] = plots.render_spectra(
            study, class_id, samples, [confusion["class"] for confusion in confusions]
        )
        if path := class_result.figure_paths.get("maps"):
            figures[path] = plots.render_prediction_maps(
                study, class_id, samples, class_result.predicted
            )
    return figures


def write_result_files(result: StudyResult, figures: Mapping[str, bytes], directory: Path) -> None:
    """Writes the generators, the samples, `figures` and any reference victim into `directory`."""
    if victim := result.study.reference_victim:
        victim.save(directory / "victim.safetensors")
    for run_directory, generator in result.generators.items():
        generator.save(directory / run_directory / "generator.safetensors")
    for class_result in result.classes:
        samples = class_result.generate_samples()
        export_spectra(directory / class_result.samples_path, [samples], len(samples))
    if len(result.generators) == 1 and len(result.classes) > 1:
        _write_joined_samples(result, directory)
    for path, content in figures.items():
        files.write_bytes(directory / path, content)


def _write_joined_samples(result: StudyResult, directory: Path) -> None:
    results = sorted(result.classes, key=lambda class_result: class_result.class_id)
    class_ids = np.repeat([item.class_id for item in results], len(results[0].predicted))
    blocks = (item.generate_samples() for item in results)
    export_spectra(directory / "samples.npy", blocks, len(class_ids))
    with files.write_atomically(directory / "sample_classes.npy") as temporary_path:
        np.save(temporary_path, class_ids)
