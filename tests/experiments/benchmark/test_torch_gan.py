import jax
import numpy as np
import pytest

from spectral_gan.networks import ConvolutionalCritic, ConvolutionalGenerator
from spectral_gan.wgan.model import CriticBatch, GanModel

torch = pytest.importorskip("torch")
from experiments.benchmark import torch_gan  # noqa: E402

RNG = np.random.default_rng(0)
LATENTS, REAL, FAKE = (np.float32(RNG.normal(size=(4, size))) for size in (128, 16, 16))
MIX, LABELS = np.float32(RNG.random(4)), np.zeros(4, int)
MODEL = GanModel(ConvolutionalGenerator(16), ConvolutionalCritic())


def sample_params(network, inputs):
    shapes = jax.eval_shape(network.init, jax.random.key(0), inputs, LABELS)
    return jax.tree.map(lambda leaf: np.float32(RNG.normal(size=leaf.shape) / 4), shapes)


GENERATOR_PARAMS = sample_params(MODEL.generator, LATENTS)
CRITIC_PARAMS = sample_params(MODEL.critic, REAL)
differentiate_critic_loss = jax.jit(jax.value_and_grad(MODEL.compute_critic_loss, has_aux=True))
differentiate_generator_loss = jax.jit(jax.value_and_grad(MODEL.compute_generator_loss))


def assert_matches_jax(network, loss, expected_loss, expected_gradients):
    assert loss.item() == pytest.approx(float(expected_loss), rel=1e-4)
    actual = torch.autograd.grad(loss, list(network.parameters()))
    # The constructor converts the JAX gradients to the PyTorch network's layout.
    expected = tuple(type(network)(expected_gradients, network.use_patches).parameters())
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("use_patches", [False, True])
def test_compute_critic_loss_matches_jax_value_and_gradients(use_patches):
    batch = CriticBatch(REAL, FAKE, LABELS, MIX)
    (expected_loss, metrics), gradients = differentiate_critic_loss(CRITIC_PARAMS, batch, 10.0)
    assert metrics.penalty > 0.1
    critic = torch_gan.Critic(CRITIC_PARAMS, use_patches)
    loss = torch_gan.compute_critic_loss(critic, *map(torch.tensor, (REAL, FAKE, MIX)), 10.0)
    assert_matches_jax(critic, loss, expected_loss, gradients)


@pytest.mark.parametrize("use_patches", [False, True])
def test_compute_generator_loss_matches_jax_value_and_gradients(use_patches):
    expected = differentiate_generator_loss(GENERATOR_PARAMS, CRITIC_PARAMS, LATENTS, LABELS)
    generator = torch_gan.Generator(GENERATOR_PARAMS, use_patches)
    critic = torch_gan.Critic(CRITIC_PARAMS, use_patches)
    loss = torch_gan.compute_generator_loss(generator, critic, torch.tensor(LATENTS))
    assert_matches_jax(generator, loss, *expected)
