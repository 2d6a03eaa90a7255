"""Builds a study from flags: the scene, and a cached reference victim or the user's own victim."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from experiments import cluster, user_victims
from experiments.options import RunOptions
from experiments.runs import Run, open_run
from experiments.spectral.options import USER_VICTIM_FIELDS, SceneConfig, spell_settings
from experiments.victim_cache import load_or_train_victim
from offlabel_core.errors import require
from offlabel_core.io import files
from offlabel_core.io.hashing import compute_fingerprint
from offlabel_core.io.run_identity import SettingsGroups
from spectral_gan.data.classes import ClassReference
from spectral_gan.data.scenes import Scene
from spectral_gan.data.splits import Split, split_scene
from spectral_gan.formats.registry import load_scene
from spectral_gan.settings import VictimSettings
from spectral_gan.study import Study
from spectral_gan.study import compute_scene_digest as compute_scene_digest
from spectral_gan.victims.reference import ARCHITECTURES, ReferenceVictim, fit_reference_victim
from spectral_gan.victims.victim_classes import join_split_names

_MAX_NAMED_CLASSES = 3  # in the name of a default run directory


@contextlib.contextmanager
def open_study(
    experiment: str,
    config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    groups: SettingsGroups,
    classes: Sequence[ClassReference | None] = (),
    scene: Scene | None = None,
) -> Iterator[tuple[Run, Study]]:
    """Opens a run of `experiment`, and yields it with the study that `config` describes.

    Args:
      victim_settings: the training settings of a reference victim.
      groups: the experiment's other settings, which are part of the run's identity.
      classes: the target classes, which are checked before the victim is loaded.
      scene: the result of `load_configured_scene(config)`, if the caller already has it.
    """
    _check_victim_flags(config, victim_settings)
    scene = scene or load_configured_scene(config)
    references = join_split_names(scene, [str(x) for x in classes if x is not None])
    class_ids = list(dict.fromkeys(map(scene.resolve_class, references)))
    name = experiment, scene.name, *class_ids[:_MAX_NAMED_CLASSES]
    groups = {"scene": config, "victim_": victim_settings, **groups}
    digest, seed = compute_scene_digest(scene), config.split_seed
    if config.victim in ARCHITECTURES:
        with open_run(options, name, groups, data=digest) as run:
            study = create_reference_study(
                scene, victim_settings, config.victim, seed, run_directory=run.directory
            )
            yield run, study
        return
    opened = user_victims.open_victim_run(options, name, groups, config.victim, config, data=digest)
    with opened as (run, oracle):
        study = Study(
            scene,
            oracle,
            seed,
            config.victim_classes,
            victim_labels=config.victim_labels,
            victim_is_random=config.victim_is_random,
            allow_low_accuracy=config.allow_low_accuracy,
        )
        yield run, study


def require_reference_victims(*victims: str) -> None:
    """Rejects a user's victim in an experiment that retrains the victim or needs its gradients."""
    for victim in victims:
        require(
            victim in ARCHITECTURES,
            f"This experiment needs a built-in victim, not {victim!r}; choose cnn or mlp.",
        )


def load_configured_scene(config: SceneConfig) -> Scene:
    """Loads and bins the scene, and prints one line on what was read."""
    scene = load_scene(config.scene, config.labels, config.data_dir, **config.get_read_keywords())
    if config.bands:
        scene = scene.binned(config.bands)
    if cluster.get_process_index() == 0:
        print(spell_settings(scene.format_summary()), flush=True)
    return scene


def create_reference_study(
    scene: Scene,
    settings: VictimSettings,
    architecture: str,
    seed: int,
    split: Split | None = None,
    run_directory: Path | None = None,
) -> Study:
    """Returns the study of a reference victim that is trained on the split's victim region."""
    split = split or split_scene(scene, seed)
    victim = load_reference_victim(
        dataclasses.replace(settings, architecture=architecture, seed=seed),
        scene.spectra[split.victim],
        scene.labels[split.victim],
        scene.class_names,
        run_directory,
    )
    return Study(scene, victim, seed, split=split, validate=False)


def load_reference_victim(
    settings: VictimSettings,
    spectra: np.ndarray,
    labels: np.ndarray,
    class_names: Mapping[int, str],
    run_directory: Path | None = None,
) -> ReferenceVictim:
    """Returns the cached reference victim of these settings and data, training it if necessary."""
    description = files.to_json([dataclasses.asdict(settings), class_names])
    digest = compute_fingerprint(description, {"spectra": spectra, "labels": labels})
    return load_or_train_victim(
        f"spectral-{settings.architecture}-{digest[:16]}",
        ReferenceVictim.load,
        functools.partial(fit_reference_victim, settings, spectra, labels, class_names),
        run_directory,
        trained_by=fit_reference_victim,
    )


def _check_victim_flags(config: SceneConfig, victim_settings: VictimSettings) -> None:
    if config.victim.startswith("py:"):
        user_victims.reject_reference_flags(config.victim, victim_settings)
        return
    require(
        config.victim in ARCHITECTURES,
        f"Unknown victim {config.victim!r}; choose cnn, mlp or py:FILE.py:FUNCTION.",
    )
    for name in USER_VICTIM_FIELDS:
        require(not getattr(config, name), f"--{name} is for a py: victim; drop it.")
