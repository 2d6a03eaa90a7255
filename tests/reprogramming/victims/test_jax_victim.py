import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming import JaxVictim
from reprogramming.data.ragged import pack_rows

EMBEDDINGS = np.log([[1.0, 3.0], [2.0, 1.0]])


def sum_vectors(_params, vectors, lengths):
    return vectors.sum(1, where=(jnp.arange(vectors.shape[1]) < lengths[:, None])[..., None])


def test_query_from_embeddings_returns_softmax_of_logits():
    victim = JaxVictim.from_embeddings(sum_vectors, (), EMBEDDINGS, ["a", "b"], ["x", "y"])
    rows = pack_rows(np.array([0, 0, 1]), np.array([1, 2]))
    np.testing.assert_allclose(victim.query(rows, 2), [[0.25, 0.75], [0.4, 0.6]], rtol=1e-5)


@pytest.mark.parametrize(
    ("tokens", "class_names", "message"),
    [("abc", "xy", "each of the 3 tokens"), ("ab", "xyz", "one class name for each logit")],
)
def test_from_embeddings_with_mismatched_shapes_raises(tokens, class_names, message):
    with pytest.raises(InputError, match=message):
        JaxVictim.from_embeddings(sum_vectors, (), EMBEDDINGS, list(tokens), list(class_names))
