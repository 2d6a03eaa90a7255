import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_gan import gradient_penalty, wasserstein_gap

REAL, FAKE = np.float32(np.random.default_rng(0).normal(size=(2, 3, 2)))
MIX = np.float32([0, 0.25, 1])


def score_quadratically(spectra):
    return 3 * jnp.sum(spectra**2, axis=1)


@pytest.mark.parametrize(
    ("slope", "expected_penalty", "expected_gradient"),
    [([3, 4], 16, [4.8, 6.4]), ([0.3, 0.4], 0, [0, 0]), ([0, 0], 0, [0, 0])],
    ids=["norm 5", "norm 0.5", "norm 0"],
)
def test_gradient_penalty_linear_critic_matches_closed_form(
    slope, expected_penalty, expected_gradient
):
    def compute_penalty(slope):
        return gradient_penalty(lambda spectra: spectra @ slope, REAL, FAKE, MIX).mean()

    penalty, gradient = jax.jit(jax.value_and_grad(compute_penalty))(np.float32(slope))
    np.testing.assert_allclose(penalty, expected_penalty, rtol=1e-6)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-6)


def test_gradient_penalty_quadratic_critic_uses_each_interpolated_point():
    interpolated = REAL + MIX[:, None] * (FAKE - REAL)
    expected = np.maximum(np.linalg.norm(6 * interpolated, axis=1) - 1, 0) ** 2
    actual = gradient_penalty(score_quadratically, REAL, FAKE, MIX)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_wasserstein_gap_quadratic_critic_is_real_minus_fake():
    real, fake = np.float32([[1, 2], [0, 0]]), np.float32([[0, 1], [1, 1]])
    assert wasserstein_gap(score_quadratically, real, fake).tolist() == [12, -6]


@pytest.mark.parametrize(("fake", "mix"), [(FAKE[:1], MIX), (FAKE, MIX[:1])])
def test_gradient_penalty_broadcastable_shape_raises(fake, mix):
    with pytest.raises(AssertionError, match="Chex"):
        gradient_penalty(score_quadratically, REAL, fake, mix)
