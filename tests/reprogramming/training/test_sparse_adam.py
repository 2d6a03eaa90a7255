import jax
import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.training import backend
from reprogramming.kernel import Kernel, gather_contexts, logits
from reprogramming.training.sparse_adam import apply_sparse_adam, create_zero_moments


@pytest.mark.parametrize(("cache_elements", "dense_ratio"), [(12, 0), (24, 4), (10_000, 4)])
def test_sparse_adam_is_adam_on_the_batch_rows_and_leaves_the_others(
    cache_elements, dense_ratio, code_path, monkeypatch
):
    monkeypatch.setattr(backend, "_DENSE_UPDATE_RATIO", dense_ratio)
    monkeypatch.setattr(backend, "_CPU_CACHE_ELEMENTS", cache_elements)
    rng, shape = np.random.default_rng(0), (9, 3, 4)
    kernel = Kernel(np.float32(rng.normal(size=shape)), np.zeros(4, np.float32))
    moments = create_zero_moments(kernel)
    update = jax.jit(lambda *arguments: apply_sparse_adam(*arguments, 0.1))
    compute_grads = jax.jit(jax.grad(lambda kernel, ids, g: jnp.vdot(logits(kernel, ids), g)))
    expected, first, second = kernel.weights.copy(), np.zeros(shape), np.zeros(shape)
    for step, ids in enumerate(np.array([[2, 3, 3, 8], [3, 4, 5, 7], [2, 2, 2, 2]])):
        logit_grads, rows = np.float32(rng.normal(size=(4, 4))), [0, *set(ids)]
        grads = np.asarray(compute_grads(kernel, ids, logit_grads).weights)
        first[rows] = 0.9 * first[rows] + 0.1 * grads[rows]
        second[rows] = 0.999 * second[rows] + 0.001 * grads[rows] ** 2
        scale = np.sqrt(second[rows] / (1 - 0.999 ** (step + 1))) + 1e-8
        expected[rows] -= 0.1 * first[rows] / (1 - 0.9 ** (step + 1)) / scale
        kernel, moments = update(kernel, moments, gather_contexts(ids, 3), logit_grads, step)
    np.testing.assert_allclose(kernel.weights, expected, atol=1e-4)
