import numpy as np

from spectral_gan.training.recolouring import fit_recolouring


def test_fit_recolouring_rank_deficient_outputs_get_weighted_moments():
    rng = np.random.default_rng(0)
    outputs = np.float32(rng.normal(size=(20_000, 1)) * [1, 1, 0])
    examples, weights = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), rng.random(50)
    noise = np.float32(rng.normal(size=outputs.shape))
    actual = np.asarray(fit_recolouring(outputs, examples, weights, strength=1)(outputs, noise))
    expected = np.cov(examples.T, aweights=weights, bias=True)
    np.testing.assert_allclose(actual.mean(0), np.average(examples, 0, weights), atol=0.03)
    np.testing.assert_allclose(np.cov(actual.T), expected, atol=0.05 * expected.max())


def test_fit_recolouring_half_strength_interpolates_from_identity():
    outputs, examples = np.float32([[-1], [1]]), np.float32([[7], [13]])  # the map is 3x + 10
    recolouring = fit_recolouring(outputs, examples, np.ones(2), strength=0.5)
    np.testing.assert_allclose([recolouring.matrix[0], recolouring.shift], [[2], [5]], rtol=1e-4)
