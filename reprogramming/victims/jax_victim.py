"""A victim that is a JAX model, and so can run inside the compiled training step."""

import functools
from collections.abc import Callable, Sequence

import chex
import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from offlabel_core.errors import require
from offlabel_core.training import compilation
from offlabel_core.training.precision import use_precision
from reprogramming.data.ragged import map_rows
from reprogramming.data.vocabulary import RaggedTokens, Vocabulary
from reprogramming.token_ops import project_tokens
from reprogramming.victims.base import ACCESS, LogitsFn, to_vocabulary


class JaxVictim:
    """A JAX model, which can offer labels, scores or gradients.

    Args:
      create_logits_fn: `(token_count, is_soft, precision) -> LogitsFn` for the first `token_count`
        tokens, given as weights if `is_soft` and otherwise as ids. It may fold the model's first
        layer into a table.
      vocabulary: the model's tokens, most useful first.
      class_names: the class of each logit.
      access: the most that an estimator may use: one of `ACCESS`.

    Attributes:
      get_logits_fn: `create_logits_fn`, cached, with its arrays on the default device.
    """

    def __init__(
        self,
        create_logits_fn: Callable[[int, bool, str], LogitsFn],
        vocabulary: Vocabulary,
        class_names: Sequence[str],
        access: str = "gradients",
    ) -> None:
        require(access in ACCESS, f"Unknown access {access!r}; choose from {', '.join(ACCESS)}.")

        @functools.cache
        def get_logits_fn(token_count: int, is_soft: bool, precision: str) -> LogitsFn:
            return jax.device_put(create_logits_fn(token_count, is_soft, precision))

        self.get_logits_fn = get_logits_fn
        self.vocabulary, self.access = vocabulary, access
        self.class_names = tuple(map(str, class_names))

    @classmethod
    def from_embeddings(
        cls,
        logits: Callable[[chex.ArrayTree, jax.Array, jax.Array], jax.Array],
        params: chex.ArrayTree,
        embeddings: jax.typing.ArrayLike,
        vocabulary: Vocabulary | Sequence[str],
        class_names: Sequence[str],
    ) -> "JaxVictim":
        """Creates a victim from any JAX or Flax model that starts with an embedding layer.

        Args:
          logits: `(params, vectors [batch, length, size], lengths [batch]) -> [batch, classes]`.
            It must ignore the vectors past each length.
          params: the first argument of `logits`.
          embeddings: [tokens, size], a row for each token of `vocabulary`.
          vocabulary: the model's tokens, most useful first.
          class_names: the class of each logit.

        Raises:
          InputError: the shapes do not match `vocabulary` or `class_names`.
        """
        vocabulary, table = to_vocabulary(vocabulary), jnp.asarray(embeddings)
        require(
            table.ndim == 2 and len(table) == len(vocabulary.tokens),
            f"The embeddings have shape {table.shape}; give one row for each of the "
            f"{len(vocabulary.tokens)} tokens.",
        )
        shape = jax.eval_shape(logits, params, table[None, :1], jnp.ones(1, int)).shape
        require(
            shape == (1, len(class_names)),
            f"The model returns shape {shape} for one text; give one class name for each logit.",
        )

        @functools.cache  # a function's identity is part of the compilation cache's key
        def get_apply_fn(precision: str) -> Callable[..., jax.Array]:
            return lambda params, table, tokens, lengths: logits(
                params, project_tokens(tokens, table, precision), lengths
            )

        def create_logits_fn(token_count: int, _is_soft: bool, precision: str) -> LogitsFn:
            return jax.tree_util.Partial(get_apply_fn(precision), params, table[:token_count])

        return cls(create_logits_fn, vocabulary, class_names)

    def query(self, rows: RaggedTokens, token_count: int) -> np.ndarray:
        """Returns probabilities [n, classes] for rows of ids below `token_count`."""
        logits = compute_logits(self.get_logits_fn(token_count, False, "float32"), rows)
        return scipy.special.softmax(logits, axis=-1)


def compute_logits(logits_fn: LogitsFn, rows: RaggedTokens) -> np.ndarray:
    """Returns float32 logits [n, classes] for ragged `rows`, computed in padded batches."""
    return map_rows(functools.partial(_apply_logits_fn, jax.device_put(logits_fn)), rows)


@compilation.jit
def _apply_logits_fn(logits_fn: LogitsFn, ids: jax.Array, lengths: jax.Array) -> jax.Array:
    with use_precision("float32"):
        return logits_fn(ids, lengths).astype(jnp.float32)
