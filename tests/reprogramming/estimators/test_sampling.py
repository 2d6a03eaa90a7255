import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats

from reprogramming.estimators import sampling

KEY = jax.random.key(0)
sample_categorical = jax.jit(sampling.categorical, static_argnums=2)


def test_sample_uniform_large_sample_is_uniform_and_independent_across_lags_and_keys():
    values, other_key_values = (
        np.asarray(sampling.sample_uniform(key, (200_000,))) for key in jax.random.split(KEY)
    )
    assert 0 < values.min() < values.max() < 1
    assert scipy.stats.kstest(values, "uniform").pvalue > 1e-3
    for other_values in other_key_values, *(np.roll(values, lag) for lag in (1, 2, 256, 1024)):
        counts = np.histogram2d(values, other_values, 16, [(0, 1)] * 2)[0]
        assert scipy.stats.chisquare(counts.ravel()).pvalue > 1e-3


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_categorical_1000_tokens_follows_softmax(dtype):
    logits = jnp.asarray(np.random.default_rng(0).normal(size=1000) / 2, dtype)
    counts = np.bincount(sample_categorical(KEY, logits, 50_000), minlength=1000)
    expected = 50_000 * scipy.special.softmax(np.asarray(logits, np.float64))
    assert scipy.stats.chisquare(counts, expected).pvalue > 1e-3


def test_categorical_zero_probability_token_is_never_sampled():
    logits = jnp.full(70, -1e9).at[jnp.array([3, 40])].set(0)
    assert np.unique(sample_categorical(KEY, logits, 9999)).tolist() == [3, 40]
