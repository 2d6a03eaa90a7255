"""A trained generator: sampling in the scene's units, and its artefact."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.errors import require
from offlabel_core.io import artefacts
from offlabel_core.training import compilation
from spectral_gan.data.classes import ClassReference, format_classes, resolve_class_id
from spectral_gan.networks.blocks import BLOCK_ROWS
from spectral_gan.networks.gan import NETWORKS, Generator
from spectral_gan.networks.layers import Params
from spectral_gan.training.recolouring import Recolouring
from spectral_gan.training.rejection_sampling import take_rows

_ARTEFACT_KIND = "generator"


class GeneratorArrays(NamedTuple):
    """The arrays of a generator of k classes. The field names are keys in its artefact."""

    params: Params
    centres: chex.Array  # [k, bands]
    scales: chex.Array  # [k, bands]
    low: chex.Array  # [bands] the minimum of each band over the training pixels
    high: chex.Array  # [bands] the maximum
    recolouring: Recolouring | None = None  # with a leading axis of length k


@dataclasses.dataclass(frozen=True, eq=False)
class SpectrumGenerator:
    """Generates spectra in the scene's units, clipped to each band's observed range.

    Attributes:
      networks: the architecture, as in `GanSettings`.
      class_names: the names of the classes that it generates, by ascending id.
      arrays: the parameters and the conversion to the scene's units.
      wavelengths: [bands] in nanometres, where known.
      victim_classes: the names of the classes of the victim that it was trained against, by id,
        in the order of the victim's columns.
      victim_labels: what the victim returns for each of those classes, if not their id or name.
    """

    networks: str
    class_names: dict[int, str]
    arrays: GeneratorArrays
    wavelengths: np.ndarray | None
    victim_classes: dict[int, str]
    victim_labels: tuple[str, ...] | None = None

    @property
    def band_count(self) -> int:
        return len(self.arrays.low)

    @property
    def network(self) -> Generator:
        generator_type, _ = NETWORKS[self.networks]
        return generator_type(self.band_count, len(self.class_names))

    def get_class_id(self, target_class: ClassReference | None) -> int:
        """Returns the id of `target_class`: an id, a name, or None if there is only one class.

        Raises:
          InputError: the generator has no such class, or has several and `target_class` is None.
        """
        if target_class is not None:
            return resolve_class_id(self.class_names, target_class, "This generator")
        require(
            len(self.class_names) == 1,
            f"This generator has classes {format_classes(self.class_names)}; choose with "
            "`target_class`.",
        )
        return next(iter(self.class_names))

    def get_label(self, target_class: ClassReference | None) -> int:
        """Returns the index of `target_class` in `class_names`, which the network takes."""
        return list(self.class_names).index(self.get_class_id(target_class))

    def decode_latents(self, latents: jax.Array, label: chex.Numeric = 0) -> jax.Array:
        """Maps latents [n, latent_size] to spectra [n, bands], differentiably.

        No recolouring is applied. `label` is a result of `get_label`, and may be traced.
        """
        outputs = self.network.apply(self.arrays.params, latents, jnp.full(len(latents), label))
        return _convert_to_scene_units(jax.device_put(self.arrays), jnp.asarray(outputs), label)

    def stream_blocks(
        self, target_class: ClassReference | None = None, seed: int = 0
    ) -> Iterator[np.ndarray]:
        """Returns an infinite iterator over blocks [BLOCK_ROWS, bands] of unfiltered samples."""
        label = self.get_label(target_class)
        sample_block = functools.partial(
            _sample_block, self.network, jax.device_put(self.arrays), np.int64(seed)
        )
        blocks = (sample_block(block_index, label) for block_index in itertools.count())
        # `pairwise` dispatches the next block, so the device computes it while the caller works.
        return (np.asarray(block) for block, _ in itertools.pairwise(blocks))

    def sample(
        self, count: int, target_class: ClassReference | None = None, seed: int = 0
    ) -> np.ndarray:
        """Returns `count` unfiltered samples [count, bands].

        Args:
          target_class: an id or a name. It may be omitted if the generator has only one class.
          seed: with the same seed, a larger `count` begins with the same samples.
        """
        return np.concatenate(list(take_rows(self.stream_blocks(target_class, seed), count)))

    def save(self, path: Path | str) -> None:
        """Writes the generator to a safetensors file."""
        arrays = self.arrays._asdict()
        if recolouring := arrays.pop("recolouring"):
            arrays["recolouring"] = recolouring._asdict()
        metadata = {name: value for name, value in vars(self).items() if name != "arrays"}
        artefacts.save_artefact(path, _ARTEFACT_KIND, arrays, metadata)

    @classmethod
    def load(cls, path: Path | str) -> "SpectrumGenerator":
        """Reads a generator that `save` wrote. Loading runs no code from the file.

        Raises:
          InputError: the file is missing, damaged or of another kind.
        """
        arrays, metadata = artefacts.load_artefact(path, _ARTEFACT_KIND)
        if "recolouring" in arrays:
            arrays["recolouring"] = Recolouring(**arrays["recolouring"])
        class_names, victim_classes = (
            {int(class_id): name for class_id, name in metadata[key].items()}
            for key in ("class_names", "victim_classes")
        )
        wavelengths = None if metadata["wavelengths"] is None else np.array(metadata["wavelengths"])
        victim_labels = metadata.get("victim_labels")  # absent from files of version 0.1.0
        return cls(
            networks=metadata["networks"],
            class_names=class_names,
            arrays=GeneratorArrays(**arrays),
            wavelengths=wavelengths,
            victim_classes=victim_classes,
            victim_labels=None if victim_labels is None else tuple(victim_labels),
        )


def sample_network_outputs(
    network: Generator, params: Params, key: jax.Array, label: chex.Numeric
) -> jax.Array:
    """Returns one block [BLOCK_ROWS, bands] of samples in network units, without recolouring."""
    latents = jax.random.normal(key, (BLOCK_ROWS, network.latent_size))
    return jnp.asarray(network.apply(params, latents, jnp.full(BLOCK_ROWS, label)))


@functools.partial(compilation.jit, static_argnums=0)
def _sample_block(
    network: Generator, arrays: GeneratorArrays, seed: int, block_index: int, label: int
) -> jax.Array:
    latent_key, noise_key = jax.random.split(jax.random.fold_in(jax.random.key(seed), block_index))
    outputs = sample_network_outputs(network, arrays.params, latent_key, label)
    if arrays.recolouring is not None:
        recolouring = jax.tree.map(lambda leaf: leaf[label], arrays.recolouring)
        outputs = recolouring(outputs, jax.random.normal(noise_key, outputs.shape))
    return _convert_to_scene_units(arrays, outputs, label)


def _convert_to_scene_units(
    arrays: GeneratorArrays, outputs: jax.Array, label: chex.Numeric
) -> jax.Array:
    spectra = jnp.asarray(arrays.centres)[label] + jnp.asarray(arrays.scales)[label] * outputs
    return jnp.clip(spectra, arrays.low, arrays.high)
