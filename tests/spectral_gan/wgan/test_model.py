import jax
import numpy as np
import pytest

from spectral_gan import GanSettings
from spectral_gan.wgan.examples import pack_examples
from spectral_gan.wgan.model import CriticBatch, build_model


def test_auxiliary_losses_constant_critic_equal_cross_entropy(class_examples, scaling):
    model = build_model(
        GanSettings(auxiliary=True).resolve_preset(), pack_examples(class_examples, scaling)
    )
    spectra, latents = np.ones((2, 2), np.float32), np.ones((2, 16), np.float32)
    labels = np.array([0, 1])
    generator_params, critic_params = (
        jax.tree.map(
            lambda leaf: np.zeros(leaf.shape, np.float32),
            jax.eval_shape(network.init, jax.random.key(0), inputs, labels),
        )
        for network, inputs in [(model.generator, latents), (model.critic, spectra)]
    )
    # Every spectrum gets the score 7 and the class probabilities 1/4 and 3/4.
    critic_params["params"]["Linear_2"]["bias"][0] = [7, 0, np.log(3)]
    cross_entropy = (np.log(4) + np.log(4 / 3)) / 2

    batch = CriticBatch(spectra, -spectra, labels, np.float32([0.5, 0.5]))
    critic_loss, metrics = jax.jit(model.compute_critic_loss)(critic_params, batch, 10.0)
    generator_loss = jax.jit(model.compute_generator_loss)(
        generator_params, critic_params, latents, labels
    )
    assert (metrics.distance, metrics.penalty) == (0, 0)
    assert critic_loss == pytest.approx(cross_entropy)
    assert generator_loss == pytest.approx(cross_entropy - 7)
