import jax
import numpy as np
import pytest

from reprogramming.token_ops import convolve_tokens, make_token_mask


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_convolve_tokens_padded_batch_reads_zeros_beyond_each_text(is_one_hot):
    ids, mask = np.array([[0, 1, 0], [1, 1, 1]]), make_token_mask(np.array([3, 1]), 3)
    # Token t contributes (t + 1) times 100 as the left neighbour, 10 as the centre, 1 as the right.
    weights = np.float32(np.outer([100, 10, 1], [1, 2]))[..., None]
    inputs = jax.nn.one_hot(ids, 2) if is_one_hot else ids
    outputs = convolve_tokens(inputs, jax.device_put(weights), mask, "float32")
    assert outputs[mask].ravel().tolist() == [12, 121, 210, 20]
