import jax
import numpy as np
import pytest
import scipy.special

from reprogramming import kernel as kernels


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 8])
def test_kernel_under_jit_and_vmap_matches_equations_2_and_3(k):
    rng, texts = np.random.default_rng(k), np.array([[2, 5, 3], [4, 4, 1]])
    theta, bias = np.float32(rng.normal(size=(k, 6, 4))), np.float32(rng.normal(size=4))
    expected = np.tile(bias, (2, 3, 1))
    for row, i, j in np.ndindex(2, 3, k):
        position = i + k // 2 - j
        expected[row, i] += theta[j, texts[row, position] if 0 <= position < 3 else 0]
    kernel = jax.device_put(kernels.Kernel(theta.swapaxes(0, 1), bias))

    def apply_kernel(ids):
        return (
            kernels.logits(kernel, ids),
            kernels.policy(kernel, ids),
            kernels.rewrite(kernel, ids),
        )

    logits, policy, output_ids = jax.jit(jax.vmap(apply_kernel))(texts)
    np.testing.assert_allclose(logits, expected, atol=1e-5)
    np.testing.assert_allclose(policy, scipy.special.softmax(expected, -1), rtol=1e-4)
    np.testing.assert_array_equal(output_ids, expected.argmax(-1))


def test_logits_id_out_of_range_returns_nan():
    logits = kernels.logits(kernels.create_zero_kernel(6, 1, 2), np.array([5, 6, -1]))
    assert np.isnan(logits).all(-1).tolist() == [False, True, True]
