import jax
import numpy as np

from reprogramming.kernel import Kernel
from reprogramming.programs.factorization import ProgramParams
from reprogramming.training import optimizer


def test_learning_rate_is_constant_for_half_the_run_and_then_linear():
    rates = [optimizer.compute_learning_rate(0.4, progress) for progress in (0, 0.5, 0.75, 1)]
    np.testing.assert_allclose(rates, [0.4, 0.4, 0.2, 0], atol=1e-7)


def test_first_update_moves_batch_rows_by_the_learning_rate_and_mixing_by_half():
    table = Kernel(np.zeros((3, 1, 2), np.float32), np.zeros(2, np.float32))
    mixing = Kernel(np.zeros((1, 2, 2), np.float32), np.zeros(2, np.float32))
    params = ProgramParams(table, mixing)
    grads = optimizer.Gradients(
        np.array([[[2]]]), np.float32([[[3, -7]]]), jax.tree.map(np.ones_like, mixing)
    )
    opt_state = optimizer.init_opt_state(params)
    params, _ = jax.jit(optimizer.apply_gradients)(params, opt_state, grads, 0, 0.1)
    np.testing.assert_allclose(params.table.weights[:, 0], [[0, 0], [0, 0], [-0.1, 0.1]], 1e-4)
    np.testing.assert_allclose(params.mixing.weights, -0.05, 1e-4)
