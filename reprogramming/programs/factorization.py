"""A program's trainable parameters: the full kernel, as in the paper, or two factors of it.

With factors, theta[j, t] = vector[t] @ mixing[j]. All tokens then share what is learned about the
victim, which generalizes better. The trained program has an ordinary kernel in both cases.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.training import compilation
from offlabel_core.training.precision import matmul
from reprogramming.estimators import sampling
from reprogramming.kernel import Kernel, create_zero_kernel, gather_contexts, pad_context


class ProgramParams(NamedTuple):
    """`table` is the full kernel or, with `mixing`, a kernel with k = 1 of token vectors."""

    table: Kernel
    mixing: Kernel | None  # weights [k, rank, output tokens]


def init_params(
    key: jax.Array, evidence: chex.Array, context: int, output_vocabulary_size: int, rank: int
) -> ProgramParams:
    """Returns initial parameters: random factors, or for `rank` 0 a full kernel of zeros.

    Args:
      evidence: [task vocabulary size, classes]. Each token's vector starts near a random projection
        of its row.
    """
    chex.assert_rank(evidence, 2)
    vocabulary_size, class_count = evidence.shape
    if rank == 0:
        return ProgramParams(
            create_zero_kernel(vocabulary_size, context, output_vocabulary_size), None
        )

    def sample_noise(stream: int, *shape: int) -> jax.Array:
        return 2 * sampling.sample_uniform(jax.random.fold_in(key, stream), shape) - 1

    projection = sample_noise(0, class_count, rank) * (3 / class_count) ** 0.5
    vectors = evidence @ projection + 0.01 * sample_noise(1, vocabulary_size, rank)
    mixing_weights = sample_noise(2, context, rank, output_vocabulary_size) / rank**0.5
    return ProgramParams(
        table=Kernel(vectors[:, None], jnp.zeros(rank)),
        mixing=Kernel(mixing_weights, jnp.zeros(output_vocabulary_size)),
    )


def compute_kernel(params: ProgramParams) -> Kernel:
    """Returns the kernel that `params` represent, keeping any leading run axis."""
    if params.mixing is None:
        return params.table
    return _multiply_factors(params.table, params.mixing)


def get_table_indices(params: ProgramParams, ids: jax.Array, context: int) -> jax.Array:
    """Returns the ids [batch, positions, table's k] whose rows of `table` sum to the features."""
    if params.mixing is None:
        return gather_contexts(ids, context)
    return pad_context(ids, context)[..., None]


def compute_class_evidence(counts: np.ndarray) -> np.ndarray:
    """Returns smoothed naive Bayes log-odds for `counts` [ids, classes], centered over classes."""
    totals = np.maximum(counts.sum(0), 1)
    log_counts = np.log(counts * totals.mean() / totals + 0.5)
    return log_counts - log_counts.mean(1, keepdims=True)


def compute_feature_logits(
    key: jax.Array,
    features: jax.Array,
    mixing: Kernel | None,
    dropout: chex.Numeric,
    precision: str,
) -> jax.Array:
    """Returns the logits of equation 2, [batch, length, output tokens].

    Args:
      features: [batch, positions, size], the sums of the table's rows at `get_table_indices`.
        Without `mixing` they are the logits, and `dropout` does not apply.
    """
    chex.assert_rank(features, 3)
    if mixing is None:
        return features
    k, _, output_size = mixing.weights.shape
    length = features.shape[1] - k + 1
    patches = jnp.concatenate([features[:, k - 1 - j :][:, :length] for j in range(k)], axis=-1)
    # Not `nn.Dropout`: `sampling` generates the random bits in the way that suits the back end.
    patches *= (sampling.sample_uniform(key, patches.shape) >= dropout) / (1 - dropout)
    flat_logits = matmul(
        patches.reshape(-1, patches.shape[-1]), mixing.weights.reshape(-1, output_size), precision
    )
    return flat_logits.reshape(-1, length, output_size) + mixing.bias


@compilation.jit
def _multiply_factors(table: Kernel, mixing: Kernel) -> Kernel:
    vectors = table.weights[..., 0, :] + table.bias[..., None, :]
    weights = jnp.einsum("...tr,...jrv->...tjv", vectors, mixing.weights, precision="highest")
    return Kernel(weights, mixing.bias)
