"""The paper's four text classifiers. Each takes hard or soft tokens and ignores padding.

Every network starts with an embedding and a linear input layer, `weights` [slices, size, features],
which has one slice for each LSTM direction or convolution offset. The two can be multiplied into
one table with a row for each token, so `compute_logits` accepts either embedded vectors with
`weights`, or tokens with that table.

The parameter names are part of the artefact format.
"""

import functools
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from offlabel_core.training import backend
from offlabel_core.training.precision import matmul
from reprogramming.models.recurrence import compute_last_output
from reprogramming.token_ops import (
    convolve_tokens,
    get_convolution_padding,
    make_token_mask,
    pad_for_convolution,
    project_tokens,
)

Params = dict[str, Any]  # nested dictionaries of arrays

_MAX_TIME_SCALE = 1000.0  # tokens
_MASKED_ACTIVATION = -1e30


class Network(nn.Module):
    """The base class of the text classifiers.

    Attributes:
      vocabulary_size: the number of token ids.
      class_count: the number of logits.
      size: the embedding size, and the number of LSTM units or of filters of each kernel size.
      precision: of the matrix products.
      dropout_rate: of the features before the output layer, when a dropout key is given.
    """

    vocabulary_size: int
    class_count: int
    size: int = 256
    precision: str = "float32"
    dropout_rate: float = 0.0

    has_output_layer = True  # otherwise, the features are the logits

    def setup(self) -> None:
        embedding_shape = self.vocabulary_size, self.size
        self.embedding = self.param("embedding", nn.initializers.normal(0.1), embedding_shape)
        self.weights = self.param(
            "weights", nn.initializers.normal(self.size**-0.5), self.weights_shape
        )

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        """The shape of the input layer."""
        raise NotImplementedError

    def __call__(
        self, tokens: jax.Array, lengths: jax.Array, dropout_key: jax.Array | None = None
    ) -> jax.Array:
        """Returns the logits [batch, class_count].

        Args:
          tokens: ids [batch, length] or soft tokens [batch, length, vocabulary_size].
          lengths: [batch].
          dropout_key: enables dropout.
        """
        chex.assert_rank([tokens, lengths], [{2, 3}, 1])
        if self.vocabulary_size <= self.size:
            # A product with one-hot rows has a faster gradient than a gather.
            if tokens.ndim == 2:
                tokens = jax.nn.one_hot(tokens, self.vocabulary_size)
            table = matmul(self.embedding, self.weights, self.precision)
            return self.compute_logits(tokens, table, lengths, dropout_key)
        vectors = project_tokens(tokens, self.embedding, self.precision)
        return self.compute_logits(vectors, self.weights, lengths, dropout_key)

    @nn.compact
    def compute_logits(
        self,
        inputs: jax.Array,
        weights: jax.Array,
        lengths: jax.Array,
        dropout_key: jax.Array | None = None,
    ) -> jax.Array:
        """Returns the logits [batch, class_count], using `weights` as the input layer."""
        features = self.compute_features(inputs, weights, lengths)
        if not self.has_output_layer:
            return features
        dropout = nn.Dropout(self.dropout_rate, deterministic=dropout_key is None)
        return nn.Dense(self.class_count, name="head")(dropout(features, rng=dropout_key))

    def compute_features(
        self, inputs: jax.Array, weights: jax.Array, lengths: jax.Array
    ) -> jax.Array:
        """Returns one feature vector for each text, [batch, features]."""
        raise NotImplementedError


class LSTM(Network):
    """An LSTM that classifies its output after the last token."""

    direction_count = 1

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        return self.direction_count, self.size, 4 * self.size

    def compute_features(
        self, inputs: jax.Array, weights: jax.Array, lengths: jax.Array
    ) -> jax.Array:
        recurrent_weights = self.param(
            "recurrent", nn.initializers.normal(0.5 / self.size**0.5), self.weights_shape
        )
        bias = self.param("bias", _init_gate_biases, (self.direction_count, self.size))
        padded_length = inputs.shape[1]
        loop_bound = backend.get_loop_bound(lengths.max(), padded_length)
        sequences = [inputs.swapaxes(0, 1)]  # time-major
        masks = [make_token_mask(lengths, padded_length).T]
        if self.direction_count == 2:  # the reverse direction meets the padding first
            sequences.append(_reverse_prefix(sequences[0], loop_bound))
            masks.append(_reverse_prefix(masks[0], loop_bound))

        def run_direction(
            sequence: jax.Array,
            mask: jax.Array,
            input_weights: jax.Array,
            recurrent_weights: jax.Array,
            bias: jax.Array,
        ) -> jax.Array:
            gate_inputs = project_tokens(sequence, input_weights, self.precision)
            return compute_last_output(
                gate_inputs, recurrent_weights, bias, mask, loop_bound, self.precision
            )

        outputs = backend.map_independent(
            run_direction, sequences, masks, weights, recurrent_weights, bias
        )
        return jnp.concatenate(outputs, axis=-1)


class BiLSTM(LSTM):
    """A bidirectional LSTM that classifies the last outputs of both directions."""

    direction_count = 2


def _reverse_prefix(values: jax.Array, prefix_length: jax.Array | int) -> jax.Array:
    """Reverses the first `prefix_length` entries of `values`. The others are unspecified."""
    return jnp.roll(values[::-1], prefix_length - len(values), axis=0)


def _init_gate_biases(key: jax.Array, shape: tuple[int, int]) -> jax.Array:
    """Returns biases with time scales of 2 to 1,000 tokens, after Tallec and Ollivier (2018)."""
    forget_bias = jnp.log(_MAX_TIME_SCALE) * jax.random.uniform(key, shape) ** 2
    input_bias, zeros = -forget_bias / 2, jnp.zeros(shape)
    return jnp.concatenate([input_bias, forget_bias, zeros, zeros], axis=-1)


class CNN(Network):
    """The CNN of Kim (2014): `size` filters of each kernel size, max pooling over time, ReLU."""

    kernel_sizes = (3, 4, 5)

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        return sum(self.kernel_sizes), self.size, self.size

    def compute_features(
        self, inputs: jax.Array, weights: jax.Array, lengths: jax.Array
    ) -> jax.Array:
        bias = self.param("bias", nn.initializers.zeros, (len(self.kernel_sizes) * self.size,))
        mask = make_token_mask(lengths, inputs.shape[1])
        filter_banks = jnp.split(weights, np.cumsum(self.kernel_sizes[:-1]))
        if inputs.ndim == 3 and backend.prefers_fewer_kernels():
            filter_banks = [_merge_filter_banks(filter_banks)]
        pooled = [_convolve_and_pool(inputs, bank, mask, self.precision) for bank in filter_banks]
        return nn.relu(jnp.concatenate(pooled, axis=-1) + bias)


def _convolve_and_pool(
    inputs: jax.Array, weights: jax.Array, mask: jax.Array, precision: str
) -> jax.Array:
    """Returns each filter's maximum activation over the tokens, [batch, filters]."""
    activations = convolve_tokens(inputs, weights, mask, precision)
    activations = jnp.where(mask[..., None], activations, _MASKED_ACTIVATION)
    if inputs.ndim == 2 or not backend.prefers_sparse_pooling(mask.shape[1]):
        return activations.max(axis=1)

    # Recomputing the activations at the arg max limits the backward pass to those windows.
    filters_by_offset = list(weights.swapaxes(1, 2))

    @jax.checkpoint
    def compute_max_activations(row: tuple[jax.Array, jax.Array]) -> jax.Array:
        vectors, max_positions = row
        terms = (
            (vectors.at[max_positions + offset].get(mode="promise_in_bounds") * filters).sum(-1)
            for offset, filters in enumerate(filters_by_offset)
        )
        return functools.reduce(jnp.add, terms)

    padded_inputs = pad_for_convolution(inputs * mask[..., None], len(weights))
    return jax.lax.map(compute_max_activations, (padded_inputs, activations.argmax(axis=1)))


def _merge_filter_banks(banks: list[jax.Array]) -> jax.Array:
    """Returns one bank of all filters, each centred and zero-padded to the largest kernel size."""
    max_padding = np.array(get_convolution_padding(max(map(len, banks))))
    padded_banks = [
        jnp.pad(bank, [max_padding - get_convolution_padding(len(bank)), (0, 0), (0, 0)])
        for bank in banks
    ]
    return jnp.concatenate(padded_banks, axis=-1)


class OneLayerCNN(Network):
    """The paper's control: one convolution of kernel size 5 to the classes, averaged over time."""

    has_output_layer = False

    @property
    def weights_shape(self) -> tuple[int, int, int]:
        return 5, self.size, self.class_count

    def compute_features(
        self, inputs: jax.Array, weights: jax.Array, lengths: jax.Array
    ) -> jax.Array:
        bias = self.param("bias", nn.initializers.zeros, (self.class_count,))
        mask = make_token_mask(lengths, inputs.shape[1])
        activations = convolve_tokens(inputs, weights, mask, self.precision) * mask[..., None]
        return activations.sum(axis=1) / jnp.maximum(lengths, 1)[:, None] + bias


NETWORKS: dict[str, type[Network]] = {
    "lstm": LSTM,
    "bilstm": BiLSTM,
    "cnn": CNN,
    "cnn1": OneLayerCNN,
}


@struct.dataclass
class FrozenClassifier:
    """A network with fixed parameters, as a callable pytree: `(tokens, lengths) -> logits`."""

    network: Network = struct.field(pytree_node=False)
    params: Params
    embedding: jax.Array | None  # None if it is folded into `weights`
    weights: jax.Array

    @classmethod
    def from_network(
        cls, network: Network, params: Params, token_ids: slice, is_soft: bool
    ) -> "FrozenClassifier":
        """Freezes `network`, folding the embedding into the input layer if that saves operations.

        Args:
          network: the architecture.
          params: its parameters.
          token_ids: the ids that the result accepts, renumbered from 0.
          is_soft: whether it will be called with soft tokens instead of ids.
        """
        embedding, weights = jnp.asarray(params["embedding"])[token_ids], params["weights"]
        token_count, feature_count = len(embedding), weights.size // network.size
        folded_cost = token_count * feature_count
        unfolded_cost = network.size * (token_count + feature_count)
        if is_soft and folded_cost > unfolded_cost:
            return cls(network, params, embedding, weights)
        return cls(network, params, None, matmul(embedding, weights))

    def __call__(self, tokens: jax.Array, lengths: jax.Array) -> jax.Array:
        if self.embedding is not None:
            tokens = project_tokens(tokens, self.embedding, self.network.precision)
        network = self.network.bind({"params": self.params})
        return network.compute_logits(tokens, self.weights, lengths)
