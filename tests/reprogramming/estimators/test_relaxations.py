import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats

from reprogramming.estimators import relaxations, sampling

KEY = jax.random.key(0)
LOGITS = np.float32([0.3, -0.2, 1.0])
RELAXATIONS = [
    relaxations.gumbel_softmax,
    relaxations.straight_through_gumbel,
    relaxations.gumbel_rao,
    relaxations.reinmax,
]


def assert_follows_softmax(samples, logits):
    counts = np.bincount(samples.argmax(-1), minlength=len(logits))
    expected = scipy.special.softmax(np.asarray(logits, np.float64)) * len(samples)
    assert scipy.stats.chisquare(counts, expected).pvalue > 1e-3


def compute_quadratic(sample):
    return (sample @ jnp.array([1.0, -1.0, 0.3]) - 0.4) ** 2


def estimate_quadratic_gradients(relax, temperature):
    compute_grads = jax.grad(
        lambda logits: compute_quadratic(relax(KEY, logits, temperature)).sum()
    )
    return np.asarray(jax.jit(compute_grads)(jnp.tile(LOGITS, (100_000, 1))))


@pytest.mark.parametrize("relax", RELAXATIONS)
def test_relaxation_float16_logits_samples_policy_and_stays_finite_near_zero_temperature(relax):
    logits = np.array([1.0, -1.0, 0.0, 0.5], np.float16)

    @jax.jit
    def compute_samples_and_grads(logits, temperature):
        samples, vjp = jax.vjp(lambda x: relax(KEY, x, temperature), jnp.tile(logits, (9999, 1)))
        return samples, vjp(jnp.broadcast_to(jnp.arange(4.0) * 1e-3, samples.shape))[0]

    samples, _ = compute_samples_and_grads(logits, 1.0)
    assert_follows_softmax(samples, logits)
    np.testing.assert_allclose(samples.sum(-1), 1, atol=1e-5)
    for scale in 1, 60_000:
        samples, grads = compute_samples_and_grads(logits * scale, 1e-6)
        assert np.isfinite(samples).all() and np.isfinite(grads).all()


@pytest.mark.parametrize("relax", RELAXATIONS)
def test_relaxation_integer_logits_fails_type_check(relax):
    with pytest.raises(AssertionError, match="assert_type"):
        relax(KEY, jnp.arange(3), 1.0)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_gumbel_softmax_1000_tokens_arg_max_follows_softmax(dtype):
    logits = jnp.asarray(np.random.default_rng(0).normal(size=1000) / 2, dtype)
    samples = jax.jit(relaxations.gumbel_softmax)(KEY, jnp.tile(logits, (20_000, 1)), 0.5)
    assert_follows_softmax(samples, logits)


def test_gumbel_softmax_gradient_matches_autodiff_of_formula():
    noise = sampling.sample_gumbel(KEY, (3,))
    np.testing.assert_allclose(
        jax.jacrev(lambda x: relaxations.gumbel_softmax(KEY, x, 0.7))(LOGITS),
        jax.jacrev(lambda x: jax.nn.softmax((jax.nn.log_softmax(x) + noise) / 0.7))(LOGITS),
        atol=1e-5,
    )


def test_reinmax_quadratic_objective_is_unbiased():
    expected = jax.grad(lambda x: jax.nn.softmax(x) @ compute_quadratic(jnp.eye(3)))(LOGITS)
    estimates = estimate_quadratic_gradients(relaxations.reinmax, 1.0)
    np.testing.assert_allclose(estimates.mean(0), expected, atol=0.01)


def test_gumbel_rao_versus_straight_through_has_same_mean_and_lower_variance():
    reference = estimate_quadratic_gradients(relaxations.straight_through_gumbel, 0.5)
    estimates = estimate_quadratic_gradients(relaxations.gumbel_rao, 0.5)
    np.testing.assert_allclose(estimates.mean(0), reference.mean(0), atol=0.015)
    assert estimates.var(0).sum() < 0.8 * reference.var(0).sum()


def test_annealed_temperature_increasing_progress_interpolates_linearly():
    progress = np.array([0, 0.25, 1])
    np.testing.assert_allclose(relaxations.annealed_temperature(progress, 2, 0.4), [2, 1.6, 0.4])
