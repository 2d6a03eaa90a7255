"""Flags of the spectral experiments."""

import dataclasses
from pathlib import Path

from experiments.flags import spell_flags
from experiments.options import Experiment, Group, RunOptions
from experiments.spectral.sampling_options import SAMPLE_EXPERIMENT
from experiments.victim_options import VictimSource
from offlabel_core.settings import Settings, define_setting
from spectral_gan.audit.options import MeasurementConfig
from spectral_gan.data.options import ReadSettings
from spectral_gan.settings import GanSettings, SearchSettings, VictimSettings

# The fields of `SceneConfig` that describe a py: victim. They are unset for a reference victim.
USER_VICTIM_FIELDS = (
    "victim_classes",
    "victim_labels",
    "victim_is_random",
    "victim_abstention",
    "allow_low_accuracy",
)


@dataclasses.dataclass(frozen=True)
class SceneConfig(VictimSource, ReadSettings):
    """The scene and the victim."""

    scene: str = define_setting(
        "indian_pines",
        "The scene: indian_pines, dfc2018, or a file of spectra; FILE:NAME selects an array or "
        "sheet in it.",
    )
    labels: str | None = define_setting(
        None,
        "File of the scene's labels, if separate; FILE:NAME selects an array, sheet, column or "
        "polygon attribute.",
    )
    data_dir: Path | None = define_setting(
        None, "Directory that contains dfc2018.", affects_result=False
    )
    bands: int | None = define_setting(
        None, "Number of bands to which adjacent bands are averaged; by default all.", at_least=1
    )
    split_seed: int = define_setting(
        0, "Seed of the split, the reference victim and the candidates.", at_least=0, below=2**31
    )
    victim: str = define_setting(
        "cnn", "The classifier to attack: cnn, mlp, or your own as py:FILE.py:FUNCTION."
    )
    victim_classes: tuple[str, ...] | None = define_setting(
        None,
        "Ids or names of your victim's classes, in the order of its probability columns. The "
        "default is its classes_, or else the scene's classes in ascending id order.",
    )
    victim_labels: tuple[str, ...] | None = define_setting(
        None,
        "The label that your victim returns for each of --victim_classes, if its labels are "
        "neither their ids nor their names.",
    )
    allow_low_accuracy: bool = define_setting(
        False,
        "Accept a victim that is near chance on the labelled spectra, or that is more accurate "
        "with other units or another class order.",
        affects_result=False,
    )


@dataclasses.dataclass(frozen=True)
class SeedsConfig(Settings):
    seeds: tuple[int, ...] = define_setting(
        (0, 1, 2),
        "Random seeds, each of which has its own split, victim and generator.",
        at_least=0,
        below=2**31,
    )


@dataclasses.dataclass(frozen=True)
class ComparisonConfig(SeedsConfig):
    victims: tuple[str, ...] = define_setting(
        ("cnn", "mlp"), "Architectures of the reference victims: cnn, mlp or both."
    )
    band_counts: tuple[int, ...] = define_setting(
        (48, 0), "Numbers of bands to compare; 0 keeps the scene's own.", at_least=0
    )
    least_accuracy: float = define_setting(
        0.75, "Minimum victim accuracy of a compared class, as a fraction.", at_least=0, at_most=1
    )
    most_accuracy: float = define_setting(
        0.97, "Maximum victim accuracy of a compared class, as a fraction.", at_least=0, at_most=1
    )
    paper_times: tuple[float, ...] = define_setting(
        (1.0,),
        "Training times of the paper's method, as multiples of the default method's; 0 skips it.",
        at_least=0,
    )
    conditional: bool = define_setting(True, "Also train one generator for all classes.")


@dataclasses.dataclass(frozen=True)
class ClassesConfig(Settings):
    classes: tuple[str, ...] | None = define_setting(
        None,
        "Ids or names of the target classes. The default is three large classes, of high, median "
        "and low victim accuracy.",
    )


@dataclasses.dataclass(frozen=True)
class TableConfig(ClassesConfig):
    method: str = define_setting(
        "paper", "Preset of the GAN's settings.", choices=("boundary", "paper")
    )
    runs: int = define_setting(10, "Number of runs for each class.", at_least=1, at_most=1000)
    steps: int | None = define_setting(
        None, "Number of generator steps; by default the method's.", extendable=True, at_least=1
    )


@dataclasses.dataclass(frozen=True)
class BaselinesConfig(ClassesConfig):
    steps: int = define_setting(
        6000, "Number of generator steps of the AC-WGAN-GP.", extendable=True, at_least=1
    )
    learning_rate: float = define_setting(
        0.002, "Adam's learning rate for the AC-WGAN-GP.", above=0
    )
    num_samples: int = define_setting(
        256,
        "Number of latent searches for each class.",
        at_least=2,
        at_most=10_000,
        affects_result=False,
    )


@dataclasses.dataclass(frozen=True)
class ToyConfig(Settings):
    steps: int = define_setting(3000, "Number of generator steps.", extendable=True, at_least=1)


def _create_study_groups(*omitted_fields: str) -> dict[str, Group]:
    return {
        "scene_config": Group(SceneConfig, omit=omitted_fields),
        "victim_settings": Group(VictimSettings, "victim_", omit=("architecture", "seed")),
        "options": Group(RunOptions),
    }


AUDIT_GROUPS = {
    **_create_study_groups(),
    "settings": Group(GanSettings, omit=("auxiliary",)),
    "measurement": Group(MeasurementConfig),
}
_USER_VICTIM_FLAGS = *USER_VICTIM_FIELDS, "victim_batch"
_ALL_CLASSES_GROUP = Group(GanSettings, omit=("auxiliary", "target_class", "seed"))

EXPERIMENTS: dict[str, Experiment] = {
    "spectral_gan": Experiment(
        "Train a generator of realistic spectra that a classifier misclassifies.",
        "experiments.spectral.generation:run_spectral_gan",
        {**AUDIT_GROUPS, "settings": AUDIT_GROUPS["settings"]._replace(sweeps=True)},
    ),
    "sample": SAMPLE_EXPERIMENT,
    "spectral_toy": Experiment(
        "The spectral paper's Figures 1 to 7: each weighting in two dimensions.",
        "experiments.spectral.toy:run_toy",
        {"toy": Group(ToyConfig), "options": Group(RunOptions)},
    ),
    "spectral_table": Experiment(
        "The spectral paper's Table 1 and Figures 8 to 13, as one sweep.",
        "experiments.spectral.generation:run_table",
        {
            **_create_study_groups(),
            "table": Group(TableConfig),
            "measurement": Group(MeasurementConfig),
        },
    ),
    "spectral_baselines": Experiment(
        "The spectral paper's Figure 14: an AC-GAN's latent search, and two untrained baselines.",
        "experiments.spectral.baselines:run_baselines",
        {
            **_create_study_groups(*_USER_VICTIM_FLAGS),
            "baselines": Group(BaselinesConfig),
            "searches": Group(SearchSettings, "search_", sweeps=True),
        },
    ),
    "spectral_comparison": Experiment(
        "The default method, the paper's and the untrained baselines, at equal training time.",
        "experiments.spectral.comparison:run_comparison",
        {
            **_create_study_groups(*_USER_VICTIM_FLAGS, "victim", "bands", "split_seed"),
            "options": Group(RunOptions, omit=("distributed", "checkpoint_seconds")),
            "comparison": Group(ComparisonConfig),
            "settings": _ALL_CLASSES_GROUP,
            "measurement": Group(MeasurementConfig),
        },
    ),
    "spectral_retraining": Experiment(
        "Retrain the reference victim with generated spectra, or with its real errors repeated.",
        "experiments.spectral.retraining:run_retraining",
        {
            **_create_study_groups(*_USER_VICTIM_FLAGS, "split_seed"),
            "repeats": Group(SeedsConfig),
            "settings": _ALL_CLASSES_GROUP,
        },
    ),
}


def spell_settings(message: str) -> str:
    """Rewrites each setting that a message of `spectral_gan` names as the flag for it."""
    return spell_flags(message, EXPERIMENTS["spectral_gan"])
