"""Converts text to token ids and back.

Decoding any ids other than `PAD` and `UNKNOWN`, and encoding the result, gives the same ids.
"""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from offlabel_core.errors import require

PAD = 0
UNKNOWN = 1
FIRST_TOKEN = 2
UNKNOWN_TEXT = "\N{REPLACEMENT CHARACTER}"
LEVELS = ("character", "word")

_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")  # as in str.splitlines


class RaggedTokens(NamedTuple):
    """Ragged rows of ids: row i is `ids[starts[i] : starts[i] + lengths[i]]`.

    The fields are NumPy arrays on the host, and JAX arrays inside a compiled step.
    """

    ids: Any  # [total] int32
    starts: Any  # [n] int32
    lengths: Any  # [n] int32


@functools.cache
def _compile_token_pattern() -> re.Pattern[str]:
    # \w excludes combining marks and joiners, which Indic and Arabic words contain.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[\w{marks}\u200c\u200d]"
    return re.compile(rf"{letter}+(?:['’]{letter}+)*|\S")


@dataclasses.dataclass(frozen=True)
class Tokeniser:
    """Splits text into characters or words. A line break counts as a space.

    Words end at white space and, with `split_punctuation`, at any punctuation mark or symbol,
    which is then a token itself.
    """

    level: str = "word"
    lowercase: bool = False
    split_punctuation: bool = False

    def __post_init__(self) -> None:
        require(
            self.level in LEVELS,
            f"Unknown token level {self.level!r}; choose from {', '.join(LEVELS)}.",
        )

    def split(self, text: str) -> list[str]:
        """Returns the tokens of `text`."""
        if self.lowercase:
            text = text.lower()
        if self.level == "character":
            return list(_LINE_BREAK.sub(" ", text))
        return _compile_token_pattern().findall(text) if self.split_punctuation else text.split()

    def join(self, tokens: Iterable[str]) -> str:
        """Returns a text that consists of `tokens`."""
        return ("" if self.level == "character" else " ").join(tokens)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Tokens, most frequent first; `tokens[i]` has the id `i + FIRST_TOKEN`."""

    tokens: tuple[str, ...]
    tokeniser: Tokeniser

    def __post_init__(self) -> None:
        require(self.tokens, "The vocabulary has no tokens.")
        require(len(self._id_by_token) == len(self.tokens), "The vocabulary lists a token twice.")
        invalid_tokens = [token for token in self.tokens if self.tokeniser.split(token) != [token]]
        require(
            not invalid_tokens,
            f"The vocabulary has entries that are not one {self.tokeniser.level} each, "
            f"such as {invalid_tokens[:3]}; remove them.",
        )

    @classmethod
    def build(
        cls,
        texts: Iterable[str],
        tokeniser: Tokeniser,
        min_count: int = 1,
        max_size: int | None = None,
    ) -> "Vocabulary":
        """Returns the `max_size` most frequent tokens of `texts` that occur `min_count` times.

        Tokens of equal frequency are in alphabetical order.
        """
        counts = Counter(itertools.chain.from_iterable(map(tokeniser.split, texts)))
        frequent = sorted(token for token, count in counts.items() if count >= min_count)
        require(frequent, f"No token occurs {min_count} or more times; provide more text.")
        frequent.sort(key=counts.__getitem__, reverse=True)
        return cls(tuple(frequent[:max_size]), tokeniser)

    @functools.cached_property
    def _id_by_token(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens, FIRST_TOKEN)}

    @property
    def size(self) -> int:
        """The number of ids, including `PAD` and `UNKNOWN`."""
        return len(self.tokens) + FIRST_TOKEN

    def encode(self, texts: Iterable[str], max_length: int | None = None) -> RaggedTokens:
        """Returns the ids of each text's first `max_length` tokens. A row may have length 0."""
        token_counts = []

        def split_text(text: str) -> list[str]:
            tokens = self.tokeniser.split(text)[:max_length]
            token_counts.append(len(tokens))
            return tokens

        tokens = itertools.chain.from_iterable(map(split_text, texts))
        ids = np.fromiter(map(self._id_by_token.get, tokens, itertools.repeat(UNKNOWN)), np.int32)
        require(len(ids) < 2**31, "The texts hold over 2 billion tokens; split them into parts.")
        lengths = np.array(token_counts, np.int32)
        return RaggedTokens(ids, np.cumsum(lengths, dtype=np.int32) - lengths, lengths)

    def decode(self, ids: Sequence[int] | np.ndarray) -> str:
        """Returns the text of one row. `PAD` is omitted, and `UNKNOWN` becomes U+FFFD."""
        row = np.asarray(ids).tolist()
        if row and not 0 <= min(row) <= max(row) < self.size:
            raise IndexError(f"Token ids must lie in [0, {self.size}).")
        return self.tokeniser.join(
            UNKNOWN_TEXT if index == UNKNOWN else self.tokens[index - FIRST_TOKEN]
            for index in row
            if index != PAD
        )

    def to_json(self) -> dict[str, Any]:
        """Returns the vocabulary as plain lists and dictionaries, for `json.dumps`."""
        return {"tokens": list(self.tokens), "tokeniser": dataclasses.asdict(self.tokeniser)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Vocabulary":
        """Returns the vocabulary that `to_json` serialised."""
        return cls(tuple(stored["tokens"]), Tokeniser(**stored["tokeniser"]))
