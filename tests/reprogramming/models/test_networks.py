import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from offlabel_core.training import backend
from reprogramming.models.networks import NETWORKS, FrozenClassifier

IDS = np.array([[2, 3, 4, 5, 6], [6, 0, 0, 0, 0], [3, 3, 5, 0, 0]])
LENGTHS = np.array([5, 1, 3])


def create_network(architecture, size=4):
    network, rng = NETWORKS[architecture](7, 3, size), np.random.default_rng(0)
    shapes = jax.eval_shape(network.init, jax.random.key(0), IDS, LENGTHS)["params"]
    return network, jax.tree.map(lambda leaf: np.float32(rng.normal(size=leaf.shape) / 2), shapes)


def run_reference_lstm(vectors, weights, recurrent_weights, bias):
    hidden = cell = np.zeros(len(recurrent_weights))
    for vector in vectors:
        gates = vector @ weights + hidden @ recurrent_weights + bias
        input_gate, forget_gate, candidate, output_gate = np.split(gates, 4)
        cell = expit(forget_gate) * cell + expit(input_gate) * np.tanh(candidate)
        hidden = expit(output_gate) * np.tanh(cell)
    return hidden


def run_reference_convolution(vectors, weights):
    kernel_size = len(weights)
    padded = np.pad(vectors, [((kernel_size - 1) // 2, kernel_size // 2), (0, 0)])
    windows = [padded[start : start + kernel_size] for start in range(len(vectors))]
    return np.tensordot(windows, weights)


def compute_reference_logits(architecture, params, ids):
    vectors, weights, bias = params["embedding"][ids], params["weights"], params["bias"]
    if architecture == "cnn1":
        return run_reference_convolution(vectors, weights).mean(0) + bias
    if architecture == "cnn":
        banks = np.split(weights, [3, 7])
        pooled = [run_reference_convolution(vectors, bank).max(0) for bank in banks]
        features = np.maximum(np.concatenate(pooled) + bias, 0)
    else:
        directions = zip([vectors, vectors[::-1]], weights, params["recurrent"], bias, strict=False)
        features = np.concatenate([run_reference_lstm(*direction) for direction in directions])
    return features @ params["head"]["kernel"] + params["head"]["bias"]


@pytest.mark.parametrize("size", [4, 8])  # below and above the vocabulary size
@pytest.mark.parametrize("architecture", NETWORKS)
def test_network_hard_soft_folded_and_padded_inputs_match_numpy(architecture, size, code_path):
    network, params = create_network(architecture, size)
    ids_with_nonzero_padding = np.pad(np.where(IDS, IDS, 4), [(0, 0), (0, 3)], constant_values=4)

    @jax.jit
    def compute_all_variants(params):
        soft_tokens = jax.nn.one_hot(ids_with_nonzero_padding, 7)
        frozen_hard = FrozenClassifier.from_network(network, params, slice(2, 7), False)
        frozen_soft = FrozenClassifier.from_network(network, params, slice(2, 7), True)
        return [
            network.apply({"params": params}, IDS, LENGTHS),
            network.apply({"params": params}, soft_tokens, LENGTHS),
            frozen_hard(ids_with_nonzero_padding - 2, LENGTHS),
            frozen_soft(soft_tokens[..., 2:], LENGTHS),
        ]

    expected = [
        compute_reference_logits(architecture, params, ids[:length])
        for ids, length in zip(IDS, LENGTHS, strict=True)
    ]
    for logits in compute_all_variants(params):
        np.testing.assert_allclose(logits, expected, atol=2e-5)


def test_network_dropout_key_varies_logits_around_inference_logits():
    network, params = create_network("cnn")
    network, variables = network.clone(dropout_rate=0.5), {"params": params}
    keys = jax.random.split(jax.random.key(0), 10_000)
    logits = jax.jit(jax.vmap(lambda key: network.apply(variables, IDS, LENGTHS, key)))(keys)
    expected = compute_reference_logits("cnn", params, IDS[0])
    np.testing.assert_allclose(jax.jit(network.apply)(variables, IDS, LENGTHS)[0], expected, 1e-4)
    np.testing.assert_allclose(logits[:, 0].mean(0), expected, atol=0.1)
    assert logits[:, 0].std(0).min() > 0.5


def test_cnn_sparse_pooling_matches_dense_gradient(monkeypatch, code_path):
    network, params = create_network("cnn")

    def compute_grads():
        def compute_loss(params):
            return jnp.sin(network.apply({"params": params}, IDS, LENGTHS)).sum()

        return jax.jit(jax.grad(compute_loss))(params)

    expected = compute_grads()
    monkeypatch.setattr(backend, "_LONG_SEQUENCE_LENGTH", 1)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), compute_grads(), expected
    )


def test_network_bfloat16_precision_returns_close_float32_logits():
    network, params = create_network("bilstm")
    expected, logits = (
        jax.jit(network.clone(precision=precision).apply)({"params": params}, IDS, LENGTHS)
        for precision in ("float32", "bfloat16")
    )
    assert logits.dtype == jnp.float32
    assert 0 < np.abs(logits - expected).max() < 0.02
