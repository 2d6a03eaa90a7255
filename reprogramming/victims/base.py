"""The interface of a text victim: its vocabulary, its access level and its query method.

A victim's token id `i` is `vocabulary.tokens[i]`, so a program cannot write padding or the unknown
token.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import jax
import numpy as np

from reprogramming.data.vocabulary import RaggedTokens, Tokeniser, Vocabulary

ACCESS = ("labels", "scores", "gradients")  # each includes those before it

# A callable pytree: (ids [batch, length] or weights [batch, length, tokens], lengths) -> logits.
LogitsFn = Callable[[jax.Array, jax.Array], jax.Array]


class Victim(Protocol):
    """A frozen text classifier."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The tokens that a program may write, most useful first."""

    @property
    def access(self) -> str:
        """The most that the victim offers: one of `ACCESS`."""

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """The victim's classes, or None if only its answers reveal them."""

    def query(self, rows: RaggedTokens, token_count: int) -> np.ndarray:
        """Returns string labels [n] or scores [n, classes] for rows of ids below `token_count`."""


def decode_rows(rows: RaggedTokens, vocabulary: Vocabulary) -> list[str]:
    """Returns the text of each row of a victim's token ids."""
    tokens = list(map(vocabulary.tokens.__getitem__, rows.ids.tolist()))
    spans = zip(rows.starts.tolist(), rows.lengths.tolist(), strict=True)
    return [vocabulary.tokeniser.join(tokens[start : start + length]) for start, length in spans]


def to_vocabulary(tokens: Vocabulary | Sequence[str]) -> Vocabulary:
    """Returns `tokens` as a vocabulary: of characters if none is longer than one, else of words."""
    if isinstance(tokens, Vocabulary):
        return tokens
    level = "word" if any(len(token) > 1 for token in tokens) else "character"
    return Vocabulary(tuple(map(str, tokens)), Tokeniser(level))
