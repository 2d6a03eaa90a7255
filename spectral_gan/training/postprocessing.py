"""Turns a train state into a `SpectrumGenerator`, and fits its recolouring."""

import functools

import jax
import numpy as np

from offlabel_core.training import compilation
from spectral_gan.networks.gan import NETWORKS, Generator
from spectral_gan.networks.layers import Params
from spectral_gan.settings import GanSettings, ResolvedGanSettings
from spectral_gan.training.generators import (
    GeneratorArrays,
    SpectrumGenerator,
    sample_network_outputs,
)
from spectral_gan.training.recolouring import Recolouring, fit_recolouring
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.train_step import GanState
from spectral_gan.wgan.weighting import compute_host_weights

_MOMENT_BLOCK_COUNT = 16  # blocks of samples from which a generator's moments are estimated


def build_generator(
    settings: GanSettings,
    examples: Examples,
    state: GanState,
    *,
    band_range: tuple[np.ndarray, np.ndarray],
    wavelengths: np.ndarray | None,
    victim_classes: dict[int, str],
    victim_labels: tuple[str, ...] | None = None,
) -> SpectrumGenerator:
    """Builds the generator of one run from the moving average of its parameters.

    Args:
      settings: the settings that `state` was trained with.
      examples: the examples that `state` was trained on.
      state: the state of a single run, without a sweep's leading axis.
      band_range: the minimum [bands] and maximum [bands] to which samples are clipped.
      wavelengths: [bands] in nanometres, where known.
      victim_classes: the names of the victim's classes by id, in the order of its columns.
      victim_labels: what the victim returns for each of those classes, if not their id or name.
    """
    resolved = settings.resolve_preset(examples.class_names)
    class_indices = examples.get_class_indices(resolved.target_class)
    params, (low, high) = state.average_params, band_range
    arrays = GeneratorArrays(
        params=jax.device_get(params),
        centres=examples.centres[class_indices],
        scales=examples.scales[class_indices],
        low=low,
        high=high,
        recolouring=_fit_recolourings(resolved, examples, params) if resolved.recolouring else None,
    )
    class_names = {int(examples.class_ids[index]): examples.names[index] for index in class_indices}
    return SpectrumGenerator(
        resolved.networks, class_names, arrays, wavelengths, victim_classes, victim_labels
    )


def _fit_recolourings(
    settings: ResolvedGanSettings, examples: Examples, params: Params
) -> Recolouring:
    """Returns the recolouring of each class of the generator, stacked on a leading axis."""
    class_indices = examples.get_class_indices(settings.target_class)
    generator_type, _ = NETWORKS[settings.networks]
    network = generator_type(examples.band_count, len(class_indices))
    padded_size = examples.error_scores.shape[1]
    recolourings = []
    for label, class_index in enumerate(class_indices.tolist()):
        blocks = np.asarray(_sample_moment_blocks(network, params, settings.seed, label))
        spectra, scores = examples.get_spectra(class_index), examples.get_error_scores(class_index)
        weights = compute_host_weights(settings, scores, padded_size)[: len(scores)]
        recolourings.append(
            fit_recolouring(np.concatenate(blocks), spectra, weights, settings.recolouring)
        )
    return jax.tree.map(lambda *leaves: np.stack(leaves), *recolourings)


@functools.partial(compilation.jit, static_argnums=0)
def _sample_moment_blocks(network: Generator, params: Params, seed: int, label: int) -> jax.Array:
    """Returns samples [blocks, BLOCK_ROWS, bands] in network units."""
    keys = jax.random.split(jax.random.key(seed), _MOMENT_BLOCK_COUNT)
    return jax.lax.map(lambda key: sample_network_outputs(network, params, key, label), keys)
