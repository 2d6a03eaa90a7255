"""`--experiment=spectral_baselines`: the latent search of Song et al., and untrained baselines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from experiments import interrupts
from experiments.options import RunOptions
from experiments.spectral import loading, summaries
from experiments.spectral.options import BaselinesConfig, SceneConfig
from offlabel_core.reporting.figures import create_figure
from offlabel_core.settings import get_sweepable_fields, get_varying_fields
from spectral_gan.ac_gan_search import AcGanSearch
from spectral_gan.baselines import interpolate_errors, perturb_errors
from spectral_gan.evaluation.class_selection import select_classes
from spectral_gan.reporting.plots import draw_spectrum_groups
from spectral_gan.settings import SearchSettings, VictimSettings
from spectral_gan.study import Study

_UNTRAINED_SOURCES = {"interpolation": interpolate_errors, "noise": perturb_errors}


def run_baselines(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    baselines: BaselinesConfig,
    searches: Sequence[SearchSettings],
) -> None:
    """Measures the spectra of each baseline on each class, and draws the paper's Figure 14."""
    loading.require_reference_victims(scene_config.victim)
    # `searches` is not in the run's identity: its results are recomputed from the stored AC-GAN.
    groups, classes, count = {"baselines": baselines}, baselines.classes, baselines.num_samples
    with loading.open_study(
        "spectral_baselines", scene_config, victim_settings, options, groups, classes or ()
    ) as (run, study):
        # These come first, so that a class without errors is refused before any training.
        samples_by_class = {
            class_id: {
                source: generate(study, class_id, count)
                for source, generate in _UNTRAINED_SOURCES.items()
            }
            for class_id in select_classes(study, classes)
        }
        search = AcGanSearch(
            study,
            searches,
            steps=baselines.steps,
            learning_rate=baselines.learning_rate,
            runner=run,
        )
        placeholders = dict.fromkeys(get_sweepable_fields(searches[0]), "-")
        entries = []
        for class_id, samples_by_source in sorted(samples_by_class.items()):
            for source, samples in samples_by_source.items():
                entries.append(_measure_source(study, class_id, source, samples) | placeholders)
            goals = {"untargeted": None, "targeted": _find_most_confused_class(study, class_id)}
            for source, goal in goals.items():
                interrupts.raise_if_signalled()
                results = search.find_spectra(count, class_id, goal)
                samples_by_source[source] = np.asarray(results[0].spectra)
                for settings, result in zip(searches, results, strict=True):
                    entry = _measure_source(study, class_id, source, np.asarray(result.spectra))
                    outcome = {"goal": goal, "success_rate": float(result.success.mean())}
                    entries.append(entry | outcome | vars(settings))
        _plot_sources(run.directory / "baselines.png", study, samples_by_class)
        keys = ["target_class", "source", *get_varying_fields(searches)]
        columns = {"success_rate": "success", **summaries.MEASURE_HEADINGS}
        run.save_results({"classes": entries}, summaries.format_table(entries, keys, columns))


def _find_most_confused_class(study: Study, class_id: int) -> int:
    """Returns the wrong class that the victim predicts most often for the training spectra."""
    predictions = study.get_predictions(class_id, study.split.training)
    class_ids, counts = np.unique(predictions.class_ids[predictions.is_error], return_counts=True)
    return int(class_ids[counts.argmax()])


def _measure_source(
    study: Study, class_id: int, source: str, samples: np.ndarray
) -> dict[str, object]:
    return {"source": source, **study.describe(class_id), **study.measure(samples, class_id)}


def _plot_sources(
    path: Path, study: Study, samples_by_class: Mapping[int, Mapping[str, np.ndarray]]
) -> None:
    """Draws a column for each class: spectra in the scene's units, and their difference to real."""
    with create_figure(path, 2, len(samples_by_class)) as axes:
        for (top, bottom), class_id in zip(axes.reshape(2, -1).T, samples_by_class, strict=True):
            groups = {"real": study.get_spectra(class_id), **samples_by_class[class_id]}
            draw_spectrum_groups(top, study.scene, groups)
            draw_spectrum_groups(bottom, study.scene, groups, study.scaling.deviation)
            top.set_title(study.get_class_name(class_id))
        axes[0].legend()
