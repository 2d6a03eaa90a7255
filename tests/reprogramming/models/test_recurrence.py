import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from offlabel_core.training import backend
from reprogramming.models.recurrence import compute_last_output
from reprogramming.token_ops import make_token_mask


@pytest.mark.parametrize("max_unrolled_length", [2, 48])
def test_compute_last_output_gradient_matches_finite_differences(
    max_unrolled_length, code_path, monkeypatch
):
    monkeypatch.setattr(backend, "_MAX_UNROLLED_LENGTH", max_unrolled_length)
    rng, lengths = np.random.default_rng(0), jnp.array([4, 1, 3])
    arrays = [np.float32(rng.normal(size=shape) / 2) for shape in [(5, 3, 8), (2, 8), 8]]

    @jax.jit
    def compute_output(*arrays):
        loop_bound = backend.get_loop_bound(lengths.max(), 5)
        return compute_last_output(*arrays, make_token_mask(lengths, 5).T, loop_bound, "float32")

    check_grads(compute_output, arrays, 1, ["rev"], eps=1e-2)
