import jax
import jax.numpy as jnp
import numpy as np
import pytest

from reprogramming import LabelMap
from reprogramming.training.rewards import RewardFunction
from reprogramming.training.train_step import Batch

# Row t holds the victim's probabilities for a text that starts with token t.
PROBABILITIES = np.array([[0.5, 0.1, 0.3, 0.1], [0.1, 0.2, 0.1, 0.6]])


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        ("labels", [[1, -1], [-1, -1]]),
        ("scores", [[0.6, -0.6], [-0.6, -0.8]]),
        ("gradients", np.log([[0.8, 0.2], [0.2, 0.1]])),
    ],
)
def test_reward_function_exposes_what_access_allows(access, expected):
    label_map = LabelMap(tuple("wxyz"), ("a", "b"), (0, 1, 0, -1))
    logits_fn = jax.tree_util.Partial(lambda ids, _: jnp.log(PROBABILITIES)[ids[:, 0]])
    proposals = jnp.array([[[0], [1]], [[1], [0]]])  # [samples, batch, length]
    batch = Batch(None, jnp.array([1, 1]), labels=jnp.array([0, 1]))
    rewards = RewardFunction(logits_fn, label_map.matrix, access)(proposals, batch)
    np.testing.assert_allclose(rewards.values, expected, atol=1e-6)
    assert rewards.is_correct.tolist() == [[True, False], [False, False]]
