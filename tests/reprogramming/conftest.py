import jax
import jax.numpy as jnp
import numpy as np
import pytest

from reprogramming import FunctionVictim, JaxVictim, make_task

_VOTES = np.array([[2, 0, 0], [0, 2, 0], [0, 0, 2], [1, 0, 0], [0, 0.5, 0.3]], np.float32)


def _sum_votes(weight, vectors, lengths):
    mask = jnp.arange(vectors.shape[1]) < lengths[:, None]
    return weight * (vectors * mask[..., None]).sum(1) + jnp.array([0.02, 0.01, 0.0])


@pytest.fixture(scope="session")
def voting_victim():
    """A JAX victim whose logits are the sums of its tokens' rows in `_VOTES`."""
    return JaxVictim.from_embeddings(_sum_votes, 1.0, _VOTES, list("pqrst"), ["P", "Q", "R"])


@pytest.fixture(scope="session")
def voting_function():
    """The same victim as a function from texts to probabilities."""

    def compute_scores(texts):
        counts = np.array([[text.count(token) for token in "pqrst"] for text in texts])
        return np.asarray(jax.nn.softmax(counts @ _VOTES + [0.02, 0.01, 0]))

    return compute_scores


@pytest.fixture
def record_queries():
    """Returns `function -> (victim, texts)`, where the list `texts` receives every query."""

    def create_victim(function):
        received_texts = []

        def classify_texts(texts):
            received_texts.extend(texts)
            return function(texts)

        return FunctionVictim(classify_texts, list("pqrst")), received_texts

    return create_victim


@pytest.fixture(scope="session")
def letters_task():
    """Strings of four letters, which are from a to e in one class and from f to j in the other."""
    rng = np.random.default_rng(0)
    alphabets = {"early": list("abcde"), "late": list("fghij")}
    labels = ["early", "late"] * 150
    return make_task(["".join(rng.choice(alphabets[label], 4)) for label in labels], labels)
