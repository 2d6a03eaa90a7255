"""A generator and a critic together, and the loss of each over a batch."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from spectral_gan.networks.gan import NETWORKS, Critic, Generator
from spectral_gan.networks.layers import Params
from spectral_gan.settings import ResolvedGanSettings
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.losses import gradient_penalty, wasserstein_gap


class CriticBatch(NamedTuple):
    """The inputs of one critic update."""

    real: jax.Array  # [batch, bands]
    fake: jax.Array  # [batch, bands]
    labels: jax.Array  # [batch] indices of the generator's classes
    mix: jax.Array  # [batch] interpolation coefficients of the gradient penalty


class CriticMetrics(NamedTuple):
    """The terms of the critic's loss. The field names are the keys in a step's info."""

    distance: jax.Array  # the estimate of the Wasserstein distance
    penalty: jax.Array  # the gradient penalty, before `penalty_weight`


class GanModel(NamedTuple):
    """The two networks, without parameters."""

    generator: Generator
    critic: Critic

    def generate_spectra(self, params: Params, latents: jax.Array, labels: jax.Array) -> jax.Array:
        """Maps latents [batch, latent_size] and labels [batch] to spectra [batch, bands]."""
        return jnp.asarray(self.generator.apply(params, latents, labels))

    def score_spectra(self, params: Params, spectra: jax.Array, labels: jax.Array) -> jax.Array:
        """Returns the critic's scores [batch] of spectra [batch, bands] with labels [batch]."""
        return jnp.asarray(self.critic.apply(params, spectra, labels))[:, 0]

    def compute_auxiliary_logits(self, params: Params, spectra: jax.Array) -> jax.Array:
        """Returns the logits [batch, classes] of an AC-GAN critic's auxiliary head."""
        return jnp.asarray(self.critic.apply(params, spectra, None))[:, 1:]

    def compute_auxiliary_loss(
        self, params: Params, spectra: jax.Array, labels: jax.Array
    ) -> jax.Array:
        """Returns the auxiliary head's cross-entropy [batch], or zeros if there is no such head."""
        chex.assert_rank([spectra, labels], [2, 1])
        chex.assert_type(labels, int)
        if self.critic.output_count == 1:
            return jnp.zeros(len(spectra))
        logits = self.compute_auxiliary_logits(params, spectra)
        return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[1]))

    def compute_critic_loss(
        self, params: Params, batch: CriticBatch, penalty_weight: float
    ) -> tuple[jax.Array, CriticMetrics]:
        """Returns the critic's scalar loss and its terms."""
        chex.assert_rank(list(batch), [2, 2, 1, 1])
        chex.assert_equal_shape_prefix(list(batch), 1)
        critic = functools.partial(self.score_spectra, params, labels=batch.labels)
        distance = wasserstein_gap(critic, batch.real, batch.fake).mean()
        penalty = gradient_penalty(critic, batch.real, batch.fake, batch.mix).mean()
        auxiliary_loss = self.compute_auxiliary_loss(params, batch.real, batch.labels).mean()
        loss = penalty_weight * penalty - distance + auxiliary_loss
        return loss, CriticMetrics(distance, penalty)

    def compute_generator_loss(
        self, params: Params, critic_params: Params, latents: jax.Array, labels: jax.Array
    ) -> jax.Array:
        """Returns the generator's scalar loss on latents [batch, latent_size]."""
        chex.assert_shape(latents, (len(labels), self.generator.latent_size))
        chex.assert_type([latents, labels], [float, int])
        fake = self.generate_spectra(params, latents, labels)
        auxiliary_loss = self.compute_auxiliary_loss(critic_params, fake, labels)
        return jnp.mean(auxiliary_loss - self.score_spectra(critic_params, fake, labels))


def build_model(settings: ResolvedGanSettings, examples: Examples) -> GanModel:
    """Returns the networks that `settings` select, for the classes and bands of `examples`."""
    class_count = len(examples.class_ids) if settings.target_class is None else 1
    generator_type, critic_type = NETWORKS[settings.networks]
    generator = generator_type(examples.band_count, class_count, settings.precision)
    if settings.auxiliary:  # one score and a logit for each class, none conditioned on the label
        critic = critic_type(output_count=1 + class_count, precision=settings.precision)
    else:
        critic = critic_type(class_count, precision=settings.precision)
    return GanModel(generator, critic)
