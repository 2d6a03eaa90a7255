"""The reference victims: their training, inference and artefact."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from offlabel_core.io import artefacts
from offlabel_core.training import compilation
from offlabel_core.training.algorithm import Algorithm, Info, Step
from offlabel_core.training.loop import Loop, get_last_state
from offlabel_core.training.precision import use_precision
from offlabel_core.training.restoring import NamedArrays, restore_state
from offlabel_core.training.stages import TrainFunction
from offlabel_core.training.supervised import FitState, build_supervised_algorithm
from offlabel_core.training.sweeps import Sweep
from spectral_gan.data.scaling import Scaling
from spectral_gan.networks.blocks import map_in_blocks
from spectral_gan.networks.layers import Params
from spectral_gan.settings import VictimSettings
from spectral_gan.victims.classifiers import SpectralCNN, SpectralMLP

ARCHITECTURES = {"cnn": SpectralCNN, "mlp": SpectralMLP}

_ARTEFACT_KIND = "spectral victim"
_CHUNK_STEPS = 500


@dataclasses.dataclass(frozen=True, eq=False)
class ReferenceVictim:
    """A trained reference victim. A call is a black-box query; `compute_logits` has gradients.

    Attributes:
      architecture: a key of `ARCHITECTURES`.
      params: the network's parameters.
      scaling: the standardisation that precedes the network.
      class_names: the name of each class by id, in the order of the output columns.
    """

    architecture: str
    params: Params
    scaling: Scaling
    class_names: dict[int, str]

    @property
    def network(self) -> nn.Module:
        return ARCHITECTURES[self.architecture](len(self.class_names))

    def compute_logits(self, spectra: jax.Array) -> jax.Array:
        """Maps spectra [n, bands] in the scene's units to logits [n, classes]."""
        return _compute_logits(self.network, self.params, self.scaling, spectra)

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """Maps spectra [n, bands] in the scene's units to probabilities [n, classes]."""
        params, scaling = jax.device_put((self.params, self.scaling))
        compute_block = functools.partial(_compute_probabilities, self.network, params, scaling)
        return map_in_blocks(compute_block, spectra)

    def save(self, path: Path | str) -> None:
        """Writes the victim to a safetensors file."""
        arrays = {"params": self.params, "scaling": self.scaling._asdict()}
        metadata = {"architecture": self.architecture, "class_names": self.class_names}
        artefacts.save_artefact(path, _ARTEFACT_KIND, arrays, metadata)

    @classmethod
    def load(cls, path: Path | str) -> "ReferenceVictim":
        """Reads a victim that `save` wrote. Loading runs no code from the file.

        Raises:
          InputError: the file is missing, damaged or of another kind.
        """
        arrays, metadata = artefacts.load_artefact(path, _ARTEFACT_KIND)
        class_names = {int(class_id): name for class_id, name in metadata["class_names"].items()}
        scaling = Scaling(**arrays["scaling"])
        return cls(metadata["architecture"], arrays["params"], scaling, class_names)


def _compute_logits(
    network: nn.Module, params: Params, scaling: Scaling, spectra: jax.Array
) -> jax.Array:
    with use_precision("float32"):
        return jnp.asarray(network.apply({"params": params}, scaling(spectra)))


@functools.partial(compilation.jit, static_argnums=0)
def _compute_probabilities(
    network: nn.Module, params: Params, scaling: Scaling, spectra: jax.Array
) -> jax.Array:
    return jax.nn.softmax(_compute_logits(network, params, scaling, spectra))


def fit_reference_victim(
    settings: VictimSettings,
    spectra: np.ndarray,
    labels: np.ndarray,
    class_names: Mapping[int, str],
    fit: Callable[[TrainFunction[FitState], int], FitState] | None = None,
) -> ReferenceVictim:
    """Trains a reference victim to its last step.

    Args:
      spectra: [n, bands] in the scene's units.
      labels: [n] class ids, which are keys of `class_names`.
      class_names: the name of each class by id. The output columns are in ascending order of id.
      fit: `fit(train, total_steps)` exhausts `train(saved_state)` and returns the last state, for
        example with checkpoints. By default training starts from scratch and saves nothing.
    """
    scaling, class_names = Scaling.from_spectra(spectra), dict(sorted(class_names.items()))
    columns = np.searchsorted(list(class_names), labels)
    train = functools.partial(train_victim, settings, scaling(spectra), columns, len(class_names))
    state = fit(train, settings.steps) if fit else get_last_state(train(None))
    return ReferenceVictim(settings.architecture, state.params, scaling, class_names)


class _TrainingData(NamedTuple):
    """The traced inputs of a step, whose values therefore cause no new compilation."""

    spectra: chex.Array  # [n, bands]
    columns: chex.Array  # [n]
    total_steps: chex.Numeric


def train_victim(
    settings: VictimSettings,
    spectra: np.ndarray,
    columns: np.ndarray,
    class_count: int,
    state: FitState | NamedArrays | None = None,
) -> Iterator[tuple[FitState, Info]]:
    """Trains a reference victim's network, and yields its state and metrics after each chunk.

    Args:
      spectra: [n, bands], standardised.
      columns: [n] the output column of each spectrum's class, in [0, class_count).
      state: a state that was yielded or checkpointed before, to continue from.
    """
    network = ARCHITECTURES[settings.architecture](class_count)

    def build_algorithm(total_steps: chex.Numeric) -> Algorithm:
        # optax needs a concrete schedule length, so the traced `total_steps` rescales the step.
        schedule = optax.cosine_decay_schedule(settings.learning_rate, decay_steps=1)
        return build_supervised_algorithm(
            lambda params, _, inputs: network.apply({"params": params}, inputs),
            optax.adam(lambda step: schedule(step / total_steps)),
        )

    def build_steps(_: VictimSettings, data: _TrainingData) -> list[Step]:
        def step(key: jax.Array, state: FitState, _: None) -> tuple[FitState, Info]:
            rows = jax.random.randint(key, (settings.batch_size,), 0, len(columns))
            batch = data.spectra[rows], data.columns[rows]
            return build_algorithm(data.total_steps).step(key, state, batch)

        return [step]

    def create_state(config: VictimSettings, _: None) -> FitState:
        variables = network.init(jax.random.key(config.seed), jnp.zeros((1, spectra.shape[1])))
        return build_algorithm(total_steps=1).init(variables["params"])

    sweep = Sweep(settings)
    data = _TrainingData(spectra, columns.astype(np.int32), np.int32(settings.steps))
    loop = Loop(build_steps, sweep, data, _CHUNK_STEPS)
    compiled_create_state = sweep.compile(create_state)
    loop.compile(compiled_create_state.compile(None))
    yield from loop.run_until(restore_state(compiled_create_state(None), state), settings.steps)
