"""`--experiment=spectral_retraining`: whether generated spectra improve the reference victim."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from experiments.options import RunOptions
from experiments.runs import Run, open_run
from experiments.spectral import loading, summaries
from experiments.spectral.options import SceneConfig, SeedsConfig
from offlabel_core.errors import require
from offlabel_core.io.run_identity import SettingsGroups
from spectral_gan.data.scenes import Scene
from spectral_gan.data.splits import split_scene
from spectral_gan.evaluation.measures import RegionScores, measure_test_region
from spectral_gan.settings import GanSettings, VictimSettings
from spectral_gan.study import Study, compute_scene_digest

_ADDED_FRACTION = 0.5  # of the number of spectra of a class that the victim was trained on

SpectraByClass = Mapping[int, np.ndarray]


class _RetrainingEntry(RegionScores):
    """The scores of one retrained victim, as a row of `results.json`."""

    seed: int
    added: str


def run_retraining(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    repeats: SeedsConfig,
    settings: GanSettings,
) -> None:
    """Retrains the reference victim with each kind of added spectra, for each seed.

    The victim is trained on the first half of each class, and the generator on the first three
    quarters. Accuracy is measured on the last quarter.
    """
    architecture = scene_config.victim
    loading.require_reference_victims(architecture)
    scene = loading.load_configured_scene(scene_config)
    groups: SettingsGroups = {
        "scene": scene_config,
        "victim_": victim_settings,
        "repeats": repeats,
        "gan": settings.resolve_preset(),
    }
    name, entries = ["spectral_retraining", scene.name], []
    with open_run(options, name, groups, data=compute_scene_digest(scene)) as run:
        for seed in repeats.seeds:
            seeded = dataclasses.replace(victim_settings, architecture=architecture, seed=seed)
            split = split_scene(scene, seed, unseen_test=True)
            study = loading.create_reference_study(scene, seeded, architecture, seed, split)
            for source, added_spectra in _build_augmentations(run, study, settings).items():
                scores = _retrain_victim(study, seeded, added_spectra)
                entries.append(_RetrainingEntry(seed=seed, added=source, **scores))
        run.save_results({"runs": entries}, _format_summary(scene, entries))


def _build_augmentations(
    run: Run, study: Study, settings: GanSettings
) -> dict[str, SpectraByClass]:
    """Trains a conditional generator, and returns the spectra to add for each source."""
    split, rng = study.split, np.random.default_rng(study.seed)
    counts = {
        class_id: max(1, round(_ADDED_FRACTION * len(study.get_spectra(class_id, split.victim))))
        for class_id in filter(study.has_enough_errors, study.classes)
    }
    require(counts, "The victim makes almost no errors on any class, so there is nothing to add.")
    seeded_settings = dataclasses.replace(settings, seed=study.seed)
    [generator] = study.train_generators(seeded_settings, run, f"gan-{study.seed}")
    return {
        "nothing": {},
        "generated spectra": {
            class_id: generator.sample(count, class_id) for class_id, count in counts.items()
        },
        "real errors": {
            class_id: rng.choice(study.get_misclassified_spectra(class_id, split.training), count)
            for class_id, count in counts.items()
        },
        "all real spectra": {
            class_id: study.get_spectra(class_id, split.training & ~split.victim)
            for class_id in study.scene.class_names
        },
    }


def _retrain_victim(
    study: Study, settings: VictimSettings, added_spectra: SpectraByClass
) -> RegionScores:
    """Trains a victim on its original region plus `added_spectra`, and returns its test scores."""
    scene, rows = study.scene, study.split.victim
    added_labels = [np.full(len(spectra), class_id) for class_id, spectra in added_spectra.items()]
    victim = loading.load_reference_victim(
        settings,
        np.concatenate([scene.spectra[rows], *added_spectra.values()]),
        np.concatenate([scene.labels[rows], *added_labels]),
        scene.class_names,
    )
    return measure_test_region(victim, study)


def _format_summary(scene: Scene, entries: Sequence[_RetrainingEntry]) -> list[str]:
    """Returns a table of each class's accuracy, and a table of the overall scores."""
    class_entries = [
        {"class": scene.get_class_name(class_id), entry["added"]: accuracy}
        for entry in entries
        for class_id, accuracy in entry["class_accuracy"].items()
    ]
    source_columns = {entry["added"]: entry["added"] for entry in entries}
    overall_columns = {"overall_accuracy": "overall accuracy", "kappa": "kappa"}
    return [
        *summaries.format_table(class_entries, ["class"], source_columns),
        "",
        *summaries.format_table(entries, ["added"], overall_columns, digits=3),
    ]
