import jax.numpy as jnp
import numpy as np
import pytest

from reprogramming import ESTIMATORS, JaxVictim, ProgramSettings
from reprogramming.training.diagnostics import measure_method_error
from reprogramming.training.presets import resolve_settings


@pytest.fixture
def create_settings(letters_task):
    def create_resolved_settings(estimator, **overrides):
        return resolve_settings(ProgramSettings(estimator, **overrides), "gradients", letters_task)

    return create_resolved_settings


@pytest.mark.parametrize("use_scores", [False, True])
@pytest.mark.parametrize("name", [name for name, method in ESTIMATORS.items() if method.unbiased])
def test_measure_method_error_unbiased_method_is_within_sampling_noise(
    name, use_scores, voting_victim, create_settings
):
    settings = create_settings(name, use_scores=use_scores)
    error = measure_method_error(voting_victim, settings, estimate_count=100_000)
    assert error.bias < 2 * error.noise < 0.1


def test_measure_method_error_gumbel_reports_bias(voting_victim, create_settings):
    error = measure_method_error(voting_victim, create_settings("gumbel"), estimate_count=20_000)
    assert error.bias > 10 * error.noise
    assert error.cosine > 0.8


def test_measure_method_error_method_with_rounds_returns_none(voting_victim, create_settings):
    assert measure_method_error(voting_victim, create_settings("surrogate")) is None


def test_measure_method_error_constant_label_returns_none(create_settings):
    def compute_logits(bias, vectors, lengths):
        return jnp.tile(bias, (len(lengths), 1))

    victim = JaxVictim.from_embeddings(
        compute_logits, jnp.arange(2.0), np.eye(3), list("pqr"), "PQ"
    )
    assert measure_method_error(victim, create_settings("reinforce")) is None
