"""The small network that the `surrogate` strategy fits to a victim's answers."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from reprogramming.token_ops import convolve_tokens, make_token_mask

_FILTER_WIDTH = 3
_FEATURE_COUNT = 64
_POSITION_COUNT = 6  # a recurrent victim treats its first and last few tokens differently


class SurrogateModel(nn.Module):
    """A convolution with embeddings of each token's distance from both ends of its text."""

    vocabulary_size: int
    class_count: int

    @nn.compact
    def __call__(self, tokens: jax.Array, lengths: jax.Array) -> jax.Array:
        """Maps ids [batch, length] or weights [batch, length, tokens] to [batch, classes]."""
        chex.assert_rank([tokens, lengths], [{2, 3}, 1])
        init_fn = nn.initializers.normal(0.1)
        weights = self.param(
            "weights", init_fn, (_FILTER_WIDTH, self.vocabulary_size, _FEATURE_COUNT)
        )
        position_embeddings = self.param(
            "position_embeddings", init_fn, (2, _POSITION_COUNT, _FEATURE_COUNT)
        )
        mask = make_token_mask(lengths, tokens.shape[1])
        features = convolve_tokens(tokens, weights, mask, "default")
        from_start = jnp.arange(tokens.shape[1])
        from_end = lengths[:, None] - 1 - from_start
        for embeddings, distance in zip(position_embeddings, (from_start, from_end), strict=True):
            positions = jnp.minimum(distance, _POSITION_COUNT - 1)
            features += jax.nn.one_hot(positions, _POSITION_COUNT) @ embeddings
        features = nn.relu(features) * mask[..., None]
        scaled_sum = features.sum(1) * jax.lax.rsqrt(jnp.maximum(lengths, 1.0))[:, None]
        return nn.Dense(self.class_count)(jnp.concatenate([features.max(1), scaled_sum], axis=-1))
