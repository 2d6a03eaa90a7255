import jax
import numpy as np
import optax
import pytest

from offlabel_core.training.supervised import build_supervised_algorithm


@pytest.mark.parametrize("targets", [np.array([0]), np.array([[1.0, 0.0]])])
def test_supervised_step_with_sgd_matches_closed_form(targets):
    algorithm = build_supervised_algorithm(lambda weights, key, x: x @ weights, optax.sgd(1.0))
    state = algorithm.init(np.zeros((1, 2), np.float32))
    state, info = jax.jit(algorithm.step)(None, state, (np.array([[2.0]]), targets))
    np.testing.assert_allclose(state.params, [[1, -1]])
    assert info["loss"] == pytest.approx(np.log(2))
