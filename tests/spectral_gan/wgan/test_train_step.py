import jax
import numpy as np
import pytest

from spectral_gan import GanSettings
from spectral_gan.wgan import wgan
from spectral_gan.wgan.examples import ClassExamples, pack_examples

KEY = jax.random.key(0)


def get_first_weights(variables):
    return {name: layer["kernel"].ravel()[0] for name, layer in variables["params"].items()}


def test_wgan_init_fixed_key_matches_release_0_1_0(scaling):
    """Flax derives initial values from layer names, so a renamed layer would change them."""
    spectra = np.zeros((1, 3), np.float32)
    scaling = scaling._replace(mean=spectra[0], deviation=spectra[0] + 1)
    examples = pack_examples({1: ClassExamples("a", spectra, np.ones(1), np.zeros(1))}, scaling)
    state = jax.jit(wgan(GanSettings(1, "paper"), examples).init)(KEY)
    assert get_first_weights(jax.device_get(state.params.generator)) == pytest.approx(
        {"Double_0": 0.042448, "Double_1": -0.034573, "Double_2": 0.044983, "Linear_0": -0.008519},
        abs=1e-5,
    )
    assert get_first_weights(jax.device_get(state.params.critic)) == pytest.approx(
        {"Halve_0": 0.922062, "Halve_1": 0.014031, "Halve_2": -0.069762, "Linear_0": 0.09754},
        abs=1e-5,
    )


def test_wgan_step_follows_learning_rate_schedule_and_moving_average(class_examples, scaling):
    settings = GanSettings(5, learning_rate=0.01, decay_steps=1, critic_steps=2, batch_size=8)
    init, step = wgan(settings, pack_examples(class_examples, scaling))
    step = jax.jit(step)
    first, _ = step(KEY, jax.jit(init)(KEY), None)
    second, info = jax.device_get(step(jax.random.key(1), first, None))
    assert (second.step, sorted(info)) == (2, ["distance", "penalty"])

    def get_kernel(variables):
        return np.asarray(variables["params"]["Linear_0"]["kernel"])

    # Adam's second update, with b1 = 0 and b2 = 0.99, at the rate 0.01 / (1 + 1 / 1).
    adam_state = second.opt_state.generator[0]
    direction = get_kernel(adam_state.mu) / np.sqrt(get_kernel(adam_state.nu) / (1 - 0.99**2))
    previous, current = get_kernel(first.params.generator), get_kernel(second.params.generator)
    np.testing.assert_allclose(current, previous - 0.005 * direction, atol=1e-4)
    # The average equals the parameters after step 0. At step 1 its decay is 1 / 11.
    expected_average = (previous + 10 * current) / 11
    np.testing.assert_allclose(get_kernel(second.average_params), expected_average, atol=1e-6)
    assert second.opt_state.critic[0].count == 4
