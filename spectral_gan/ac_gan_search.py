"""The latent-search baseline on a study: trains the AC-WGAN-GP, and runs `latent_search` in it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from offlabel_core.errors import InputError, require
from offlabel_core.training.stages import StageRunner
from offlabel_core.training.sweeps import Sweep
from spectral_gan.data.classes import ClassReference, resolve_class_id
from spectral_gan.data.scaling import Scaling
from spectral_gan.latent_search import UNTARGETED, SearchResult, latent_search
from spectral_gan.networks.layers import Params
from spectral_gan.settings import GanSettings, SearchSettings
from spectral_gan.study import Study
from spectral_gan.training.generators import GeneratorArrays
from spectral_gan.training.trainer import train
from spectral_gan.wgan.model import build_model


class _SearchArrays(NamedTuple):
    """The trained arrays, which are arguments of the compiled search and not its constants."""

    generator: GeneratorArrays
    critic_params: Params
    critic_scaling: Scaling  # from the scene's units to network units
    victim_params: Params
    victim_scaling: Scaling


class AcGanSearch:
    """Trains an AC-WGAN-GP on every class of `study`, and searches its latent space.

    The GAN has the paper's networks and optimizer and uniform weights, so its training does not
    depend on the victim. `study.seed` seeds the GAN and the initial latent vectors.

    Args:
      study: its victim must be a `ReferenceVictim`, because the search needs gradients.
      settings: the settings of one search, or a list of them, which runs as one sweep.
      steps: the number of generator updates; by default the paper preset's.
      learning_rate: Adam's learning rate for the GAN; by default the paper preset's.
      runner: runs and checkpoints the training stage "ac_gan"; by default in memory.

    Raises:
      InputError: the victim is not a `ReferenceVictim`.
    """

    def __init__(
        self,
        study: Study,
        settings: SearchSettings | Sequence[SearchSettings] = SearchSettings(),
        *,
        steps: int | None = None,
        learning_rate: float | None = None,
        runner: StageRunner | None = None,
    ) -> None:
        victim = study.reference_victim
        if victim is None:
            raise InputError("The latent search needs gradients; use a ReferenceVictim.")
        gan_settings = GanSettings(
            method="paper",
            weighting="uniform",
            auxiliary=True,
            steps=steps,
            learning_rate=learning_rate,
            seed=study.seed,
        ).resolve_preset()
        examples = study.examples(gan_settings)
        training = functools.partial(train, gan_settings, examples)
        state = (runner or StageRunner()).train(
            "ac_gan", training, gan_settings.steps, show=["distance"]
        )
        self._victim, self._seed = victim, study.seed
        self._model = build_model(gan_settings, examples)
        self._generator = study.generator(gan_settings, examples, state)
        self._arrays = _SearchArrays(
            generator=self._generator.arrays,
            critic_params=jax.device_get(state.params.critic),
            critic_scaling=Scaling(examples.centres[0], examples.scales[0]),  # same for all classes
            victim_params=victim.params,
            victim_scaling=victim.scaling,
        )
        self._sweep = Sweep(settings)
        self._compiled_search = self._sweep.compile(self._search_latents)

    def find_spectra(
        self, count: int, target_class: ClassReference, goal_class: ClassReference | None = None
    ) -> list[SearchResult]:
        """Runs `count` searches for spectra of `target_class` that the victim misclassifies.

        Args:
          target_class: the id or name of the true class.
          goal_class: the id or name of the class that the victim should predict; by default any
            wrong one.

        Returns:
          One result, as NumPy arrays, for each of the search settings.

        Raises:
          InputError: a class is unknown, or `goal_class` is `target_class`.
        """
        class_id = self._generator.get_class_id(target_class)
        column = self._get_victim_column(class_id)
        goal_column = UNTARGETED if goal_class is None else self._get_victim_column(goal_class)
        require(goal_column != column, "`goal_class` must differ from `target_class`.")
        latent_shape = count, self._model.generator.latent_size
        starts = np.asarray(jax.random.normal(jax.random.key(self._seed), latent_shape))
        label = self._generator.get_label(class_id)
        results = self._compiled_search(None, self._arrays, starts, label, column, goal_column)
        return self._sweep.unstack_runs(jax.device_get(results))

    def _get_victim_column(self, reference: ClassReference) -> int:
        class_names = self._victim.class_names
        return list(class_names).index(resolve_class_id(class_names, reference, "The victim"))

    def _search_latents(
        self,
        settings: SearchSettings,
        _: None,
        arrays: _SearchArrays,
        starts: jax.Array,
        label: jax.Array,
        column: jax.Array,
        goal_column: jax.Array,
    ) -> SearchResult:
        generator = dataclasses.replace(self._generator, arrays=arrays.generator)
        victim = dataclasses.replace(
            self._victim, params=arrays.victim_params, scaling=arrays.victim_scaling
        )

        def compute_auxiliary_logits(spectra: jax.Array) -> jax.Array:
            inputs = arrays.critic_scaling(spectra)
            return self._model.compute_auxiliary_logits(arrays.critic_params, inputs)

        return latent_search(
            settings,
            starts,
            functools.partial(generator.decode_latents, label=label),
            victim.compute_logits,
            compute_auxiliary_logits,
            (column, label),
            goal_column,
        )
