import jax
import numpy as np

from reprogramming.models.surrogate import SurrogateModel


def test_logits_ignore_padding_and_agree_for_ids_and_one_hot_weights():
    model, lengths = SurrogateModel(vocabulary_size=5, class_count=3), np.array([3, 3, 3])
    ids = np.array([[1, 4, 2, 0, 0], [1, 4, 2, 3, 1], [2, 4, 1, 0, 0]])
    variables, apply_model = (
        jax.jit(model.init)(jax.random.key(0), ids, lengths),
        jax.jit(model.apply),
    )
    logits = apply_model(variables, ids, lengths)
    np.testing.assert_allclose(logits[0], logits[1], atol=1e-6)
    assert np.abs(logits[0] - logits[2]).max() > 1e-2
    one_hot = np.eye(5, dtype=np.float32)[ids]
    np.testing.assert_allclose(apply_model(variables, one_hot, lengths), logits, atol=1e-5)
