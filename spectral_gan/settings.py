"""The settings of the spectral methods, and their presets. Nothing here imports JAX."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from offlabel_core.errors import require
from offlabel_core.settings import (
    Settings,
    define_precision_setting,
    define_seed_setting,
    define_setting,
)
from spectral_gan.data.classes import resolve_class_id

Preset = dict[str, str | float]

METHOD_PRESETS: dict[str, Preset] = {
    "boundary": {
        "networks": "dense",
        "cap": 0.9,
        "candidates": 8192,
        "negative_share": 0.15,
        "steps": 8000,
        "critic_steps": 1,
        "learning_rate": 0.004,
        "decay_steps": 2000,
        "momentum": 0.0,
        "averaging": 0.99,
        "recolouring": 1.0,
    },
    "paper": {
        "networks": "convolutional",
        "cap": 1.0,
        "candidates": 0,
        "negative_share": 0.0,
        "steps": 2000,
        "critic_steps": 5,
        "learning_rate": 0.002,
        "decay_steps": 0,
        "momentum": 0.5,
        "averaging": 0.0,
        "recolouring": 0.0,
    },
}
# Uniform weights select a plain WGAN-GP, which must not depend on the victim's outputs.
_UNIFORM_PRESET: Preset = {"candidates": 0, "negative_share": 0.0, "recolouring": 0.0}
_BATCH_SIZE = 64
_CONDITIONAL_DENSE_BATCH_SIZE = 256


def _define_preset_setting(name: str, help: str, **options: Any) -> Any:
    """Declares a field whose default, None, stands for the value in the method's preset."""
    defaults = ", ".join(
        f"{preset[name]} for {method}" for method, preset in METHOD_PRESETS.items()
    )
    return define_setting(None, f"{help} The default is {defaults}.", **options)


@dataclasses.dataclass(frozen=True)
class GanSettings(Settings):
    """The settings of one GAN run, as the user gave them.

    A field that depends on `method` is None unless it was set explicitly. `dataclasses.replace` can
    therefore change the method and keep only the explicit values. `resolve_preset` fills in the
    rest.
    """

    target_class: int | str | None = define_setting(
        None,
        "The id or name of the class to generate. By default one conditional generator learns "
        "every class.",
        sweep=True,
    )
    method: str = define_setting(
        "boundary",
        "The preset that supplies the defaults: the paper's method, or boundary, which adds "
        "candidates, negatives and recolouring.",
        choices=tuple(METHOD_PRESETS),
    )
    weighting: str = define_setting(
        "soft",
        "The function that turns the victim's error scores into sampling weights.",
        choices=("uniform", "hard", "soft"),
    )
    w: float = define_setting(
        20.0,
        "The inverse temperature of the soft weights softmax(w * score). A larger value "
        "concentrates the weights on the victim's errors.",
        sweep=True,
        above=0,
        at_most=1e6,
    )
    cap: float | None = _define_preset_setting(
        "cap",
        "The upper bound applied to error scores before soft weighting.",
        sweep=True,
        above=0,
        at_most=1,
    )
    candidates: int | None = _define_preset_setting(
        "candidates",
        "The number of spectra per class that are interpolated between misclassified ones and "
        "sent to the victim.",
        at_least=0,
        at_most=2**20,
    )
    jitter: float = define_setting(
        0.4,
        "The multiple of the difference between two neighbouring real spectra that is added to "
        "each candidate.",
        at_least=0,
    )
    negative_share: float | None = _define_preset_setting(
        "negative_share",
        "The fraction of the critic's fake batch that is replaced by correctly classified spectra.",
        at_least=0,
        below=1,
    )
    networks: str | None = _define_preset_setting(
        "networks",
        "The architecture of the generator and the critic.",
        choices=("dense", "convolutional"),
    )
    steps: int | None = _define_preset_setting(
        "steps",
        "The number of generator updates.",
        extendable=True,
        at_least=1,
        below=2**31,
    )
    batch_size: int | None = define_setting(
        None,
        f"The number of spectra per batch. The default is {_BATCH_SIZE}, or "
        f"{_CONDITIONAL_DENSE_BATCH_SIZE} when dense networks learn every class.",
        at_least=1,
        at_most=2**14,
    )
    critic_steps: int | None = _define_preset_setting(
        "critic_steps",
        "The number of critic updates per generator update.",
        at_least=1,
        at_most=20,
    )
    learning_rate: float | None = _define_preset_setting(
        "learning_rate",
        "Adam's initial learning rate for both networks.",
        sweep=True,
        above=0,
    )
    decay_steps: int | None = _define_preset_setting(
        "decay_steps",
        "The learning rate is divided by 1 + step / decay_steps, counted in generator updates; 0 "
        "keeps it constant.",
        at_least=0,
    )
    momentum: float | None = _define_preset_setting(
        "momentum", "Adam's first-moment decay rate (b1).", at_least=0, below=1
    )
    averaging: float | None = _define_preset_setting(
        "averaging",
        "The decay rate of the moving average of the generator's parameters; 0 disables averaging.",
        at_least=0,
        below=1,
    )
    recolouring: float | None = _define_preset_setting(
        "recolouring",
        "The strength of the affine map that gives samples the mean and covariance of the "
        "weighted examples; 0 disables it.",
        at_least=0,
        at_most=1,
    )
    penalty_weight: float = define_setting(
        10.0,
        "The coefficient of the gradient penalty in the critic's loss.",
        sweep=True,
        at_least=0,
    )
    auxiliary: bool = define_setting(
        False, "Train an AC-GAN, whose critic has an auxiliary classification head."
    )
    precision: str = define_precision_setting()
    seed: int = define_seed_setting()

    def resolve_preset(self, class_names: Mapping[int, str] | None = None) -> "ResolvedGanSettings":
        """Returns these settings with the preset's values in every field that was not set.

        Args:
          class_names: the name of each class by id. Required if `target_class` is a name.

        Raises:
          InputError: `target_class` is not in `class_names`.
        """
        values: dict[str, Any] = dict(METHOD_PRESETS[self.method])
        if self.weighting == "uniform":
            values |= _UNIFORM_PRESET
        values |= {name: value for name, value in vars(self).items() if value is not None}
        is_conditional_dense = self.target_class is None and values["networks"] == "dense"
        values.setdefault(
            "batch_size", _CONDITIONAL_DENSE_BATCH_SIZE if is_conditional_dense else _BATCH_SIZE
        )
        if self.target_class is not None and class_names is not None:
            values["target_class"] = resolve_class_id(class_names, self.target_class, "The data")
        return ResolvedGanSettings(**values)


class ResolvedGanSettings(GanSettings):
    """The result of `resolve_preset`: every value is explicit, and a class is an id.

    The fields and their ranges are inherited. The annotations here only narrow their types.
    """

    target_class: int | None  # None selects one conditional generator for every class
    cap: float
    candidates: int
    negative_share: float
    networks: str
    steps: int
    batch_size: int
    critic_steps: int
    learning_rate: float
    decay_steps: int
    momentum: float
    averaging: float
    recolouring: float

    def __post_init__(self) -> None:
        require(
            not isinstance(self.target_class, str),
            f"`target_class` is the name {self.target_class!r}; give the class id, or pass the "
            "class names to GanSettings.resolve_preset.",
        )
        super().__post_init__()


@dataclasses.dataclass(frozen=True)
class VictimSettings(Settings):
    """The architecture and training of a reference victim."""

    architecture: str = define_setting(
        "cnn", "The architecture of the reference victim.", choices=("cnn", "mlp")
    )
    steps: int = define_setting(
        3000, "The number of training steps of the reference victim.", at_least=1
    )
    batch_size: int = define_setting(
        64,
        "The number of spectra per training batch of the reference victim.",
        at_least=1,
        at_most=2**16,
    )
    learning_rate: float = define_setting(
        0.005,
        "Adam's initial learning rate for the reference victim. It follows a cosine decay to 0.",
        above=0,
    )
    seed: int = define_seed_setting()


@dataclasses.dataclass(frozen=True)
class SearchSettings(Settings):
    """The latent search of Song et al. (2018)."""

    steps: int = define_setting(
        300, "The number of gradient steps of the latent search.", at_least=1
    )
    learning_rate: float = define_setting(
        0.05, "Adam's learning rate in the latent search.", sweep=True, above=0
    )
    radius: float = define_setting(
        0.1,
        "The distance that a latent coordinate may move without penalty, in standard deviations "
        "of the prior.",
        sweep=True,
        at_least=0,
    )
    distance_weight: float = define_setting(
        1.0,
        "The coefficient of the penalty on latent coordinates that move beyond the radius.",
        sweep=True,
        at_least=0,
    )
    class_weight: float = define_setting(
        3.0,
        "The coefficient of the auxiliary head's cross-entropy on the true class.",
        sweep=True,
        at_least=0,
    )
