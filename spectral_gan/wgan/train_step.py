"""The re-weighted WGAN-GP as a pair of pure functions, `init` and `step`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from offlabel_core.training import backend
from offlabel_core.training.algorithm import Algorithm, Info
from offlabel_core.training.devices import shard_batch
from spectral_gan.networks.layers import Params
from spectral_gan.settings import GanSettings, ResolvedGanSettings
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.model import CriticBatch, CriticMetrics, GanModel, build_model
from spectral_gan.wgan.sampling import SamplingTables, compute_sampling_tables, sample_indices

ADAM_B2 = 0.99
_AVERAGING_WARMUP_STEPS = 10  # the moving average's decay is at most step / (step + this)


class GanParams(NamedTuple):
    """The trainable parameters of both networks."""

    generator: Params
    critic: Params


class GanOptState(NamedTuple):
    """The optimizer state of both networks."""

    generator: optax.OptState
    critic: optax.OptState


class GanState(NamedTuple):
    """The train state of a GAN."""

    params: GanParams
    opt_state: GanOptState
    average_params: Params  # moving average of `params.generator`, which is used for sampling
    step: jax.Array  # the number of generator updates so far


def wgan(
    settings: GanSettings, examples: Examples, tables: SamplingTables | None = None
) -> Algorithm:
    """Builds the re-weighted WGAN-GP of section 2 of the paper.

    Args:
      settings: the run's settings. Sweepable fields may be traced.
      examples: the training set, which may be traced. `init` uses only its shapes.
      tables: the result of `compute_sampling_tables`. By default each step computes it.

    Returns:
      `init(key) -> GanState` and `step(key, state, None) -> (state, info)`. A step makes
      `critic_steps` critic updates and then one generator update. `info` has the fields of
      `CriticMetrics`, averaged over the critic updates.
    """
    resolved = settings.resolve_preset()
    model = build_model(resolved, examples)
    generator_optimizer = _build_optimizer(resolved, updates_per_step=1)
    critic_optimizer = _build_optimizer(resolved, updates_per_step=resolved.critic_steps)

    def init(key: jax.Array) -> GanState:
        generator_key, critic_key = jax.random.split(key)
        latents, labels = jnp.zeros((1, model.generator.latent_size)), jnp.zeros(1, jnp.int32)
        fake, generator_params = model.generator.init_with_output(generator_key, latents, labels)
        critic_params = model.critic.init(critic_key, fake, labels)
        return GanState(
            params=GanParams(generator_params, critic_params),
            opt_state=GanOptState(
                generator_optimizer.init(generator_params), critic_optimizer.init(critic_params)
            ),
            average_params=generator_params,
            step=jnp.int32(0),
        )

    def update_critic(
        carry: tuple[Params, optax.OptState], batch: CriticBatch
    ) -> tuple[tuple[Params, optax.OptState], CriticMetrics]:
        params, opt_state = carry
        gradients, metrics = jax.grad(model.compute_critic_loss, has_aux=True)(
            params, batch, resolved.penalty_weight
        )
        updates, opt_state = critic_optimizer.update(gradients, opt_state)
        return (optax.apply_updates(params, updates), opt_state), metrics

    def step(key: jax.Array, state: GanState, _: None) -> tuple[GanState, Info]:
        # Index 0 of the leading axis is for the generator update, and the rest for the critic's.
        update_count, batch_size = 1 + resolved.critic_steps, resolved.batch_size
        latent_key, uniform_key = jax.random.split(key)
        latent_shape = update_count, batch_size, model.generator.latent_size
        latents = jax.random.normal(latent_key, latent_shape)
        uniforms = jax.random.uniform(uniform_key, (update_count, 4, batch_size))
        labels = (uniforms[:, 0] * model.generator.class_count).astype(jnp.int32)

        fake = _generate_batches(model, state.params.generator, latents[1:], labels[1:])
        step_tables = tables or compute_sampling_tables(resolved, examples)
        batches = _build_critic_batches(
            resolved, examples, step_tables, fake, labels[1:], uniforms[1:, 1:]
        )
        (critic_params, critic_opt_state), metrics = backend.scan(
            update_critic,
            (state.params.critic, state.opt_state.critic),
            shard_batch(batches, axis=1),
        )

        gradients = jax.grad(model.compute_generator_loss)(
            state.params.generator, critic_params, *shard_batch((latents[0], labels[0]))
        )
        updates, generator_opt_state = generator_optimizer.update(
            gradients, state.opt_state.generator
        )
        generator_params = optax.apply_updates(state.params.generator, updates)

        decay = jnp.minimum(resolved.averaging, state.step / (state.step + _AVERAGING_WARMUP_STEPS))
        new_state = GanState(
            params=GanParams(generator_params, critic_params),
            opt_state=GanOptState(generator_opt_state, critic_opt_state),
            average_params=optax.incremental_update(
                generator_params, state.average_params, 1 - decay
            ),
            step=state.step + 1,
        )
        return new_state, jax.tree.map(jnp.mean, metrics)._asdict()

    return Algorithm(init, step)


def _build_optimizer(
    settings: ResolvedGanSettings, updates_per_step: int
) -> optax.GradientTransformation:
    """Returns Adam, with an inverse-time decay over generator steps unless `decay_steps` is 0."""

    def compute_learning_rate(update_count: jax.typing.ArrayLike) -> jax.Array:
        step = jnp.asarray(update_count) // updates_per_step
        return settings.learning_rate / (1 + step / settings.decay_steps)

    learning_rate = compute_learning_rate if settings.decay_steps else settings.learning_rate
    return optax.adam(learning_rate, b1=settings.momentum, b2=ADAM_B2)


def _generate_batches(
    model: GanModel, params: Params, latents: jax.Array, labels: jax.Array
) -> jax.Array:
    """Returns the fake spectra [critic_steps, batch, bands] of all critic updates, in one pass."""
    critic_steps, batch_size = labels.shape
    # The batch axis is made the major one, so that flattening keeps each spectrum on its device.
    flat_latents = latents.swapaxes(0, 1).reshape(batch_size * critic_steps, -1)
    flat_labels = labels.swapaxes(0, 1).reshape(batch_size * critic_steps)
    fake = model.generate_spectra(params, *shard_batch((flat_latents, flat_labels)))
    return fake.reshape(batch_size, critic_steps, -1).swapaxes(0, 1)


def _build_critic_batches(
    settings: ResolvedGanSettings,
    examples: Examples,
    tables: SamplingTables,
    fake: jax.Array,
    labels: jax.Array,
    uniforms: jax.Array,
) -> CriticBatch:
    """Pairs `fake` with weighted real spectra, and replaces some of it with negatives.

    Args:
      fake: [critic_steps, batch, bands].
      labels: [critic_steps, batch].
      uniforms: [critic_steps, 3, batch] random numbers in [0, 1).

    Returns:
      A batch whose arrays have a leading axis of length `critic_steps`.
    """

    def sample_spectra(cumulative: jax.Array, quantiles: jax.Array) -> jax.Array:
        indices = sample_indices(cumulative, labels, quantiles)
        rows = tables.starts[labels] + jnp.minimum(indices, tables.counts[labels] - 1)
        return jnp.asarray(examples.spectra)[rows]

    real_quantiles, mix, negative_quantiles = uniforms.swapaxes(0, 1)
    if negative_count := round(settings.negative_share * settings.batch_size):
        has_correct_spectra = tables.cumulative_correct[labels, -1] > 0
        is_negative = (jnp.arange(settings.batch_size) < negative_count) & has_correct_spectra
        negatives = sample_spectra(tables.cumulative_correct, negative_quantiles)
        fake = jnp.where(is_negative[..., None], negatives, fake)
    return CriticBatch(sample_spectra(tables.cumulative_weights, real_quantiles), fake, labels, mix)
