"""The likelihood ratio that the defences use: a rewrite against normal traffic.

A low likelihood alone would flag long texts and rare words, and miss short rewrites made of
frequent tokens. Dividing by the likelihood of the same tokens as independent samples removes both
effects.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reprogramming.data.vocabulary import FIRST_TOKEN, PAD, UNKNOWN, Tokeniser, Vocabulary

_MAX_TEXT_TOKENS = 1000
_MAX_VOCABULARY_SIZE = 50_000  # four ids must fit in an int64
_DISCOUNT = 0.75
_REPEAT_PROBABILITY = 0.15  # that a rewrite repeats its previous token
_LENGTH_BIN_EDGES = np.unique(np.geomspace(1, _MAX_TEXT_TOKENS, 20).round())


class _SparseCounts:
    """Sums of weights by integer key. An absent key has the sum 0."""

    def __init__(self, keys: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.keys, inverse = np.unique(keys, return_inverse=True)
        self.sums = np.bincount(inverse, weights)

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, self.sums[indices], 0)


class _OrderCounts(NamedTuple):
    ngrams: _SparseCounts
    contexts: _SparseCounts
    distinct_successors: _SparseCounts  # by context


class KneserNey:
    """An interpolated Kneser-Ney language model.

    An n-gram is an integer in base `vocabulary_size`, whose lowest digit is its last token.
    """

    def __init__(self, ngrams: np.ndarray, vocabulary_size: int, order: int) -> None:
        self._vocabulary_size = vocabulary_size
        self._counts_by_order: list[_OrderCounts] = []
        for length in range(order, 0, -1):
            counts = _SparseCounts(ngrams % vocabulary_size**length)
            contexts = counts.keys // vocabulary_size
            self._counts_by_order.insert(
                0,
                _OrderCounts(counts, _SparseCounts(contexts, counts.sums), _SparseCounts(contexts)),
            )
            ngrams = counts.keys  # shorter n-grams count the distinct tokens that precede them

    def compute_probabilities(self, ngrams: np.ndarray) -> np.ndarray:
        """Returns the probability of each n-gram's last token, given its other tokens."""
        probabilities = np.full(len(ngrams), 1 / self._vocabulary_size)
        for length, counts in enumerate(self._counts_by_order, 1):
            keys = ngrams % self._vocabulary_size**length
            contexts = keys // self._vocabulary_size
            totals = counts.contexts[contexts]
            discounted = np.maximum(counts.ngrams[keys] - _DISCOUNT, 0)
            backoff = _DISCOUNT * counts.distinct_successors[contexts] * probabilities
            interpolated = (discounted + backoff) / np.maximum(totals, 1)
            probabilities = np.where(totals > 0, interpolated, probabilities)
        return probabilities


class TrafficModel:
    """Scores texts by log P(text | rewrite) - log P(text | normal traffic).

    Normal traffic follows an n-gram model and its own histogram of lengths. A rewrite may have any
    length, and samples tokens independently, with some repeats, from one of a few distributions.
    """

    def __init__(self, texts: Sequence[str], tokeniser: Tokeniser) -> None:
        # Words that occur once become unknown, which estimates the frequency of unknown words.
        self._order, min_count = (3, 2) if tokeniser.level == "word" else (4, 1)
        self._vocabulary = Vocabulary.build(texts, tokeniser, min_count, _MAX_VOCABULARY_SIZE)
        size = self._vocabulary.size
        ngrams, lengths = self._encode_ngrams(texts)
        self._language_model = KneserNey(ngrams, size, self._order)
        bin_count = len(_LENGTH_BIN_EDGES) + 1
        histogram = np.bincount(np.digitize(lengths, _LENGTH_BIN_EDGES), minlength=bin_count) + 0.5
        self._length_scores = -np.log(bin_count * histogram / histogram.sum())
        token_counts = np.bincount(ngrams % size, minlength=size) + 1.0
        self._rewrite_distributions = _build_rewrite_distributions(token_counts)

    def compute_scores(self, texts: Sequence[str]) -> np.ndarray:
        """Returns log likelihood ratios [n]; a higher one is more likely a rewrite."""
        size = self._vocabulary.size
        ngrams, lengths = self._encode_ngrams(texts)
        rows = np.repeat(np.arange(len(lengths)), lengths + 1)
        tokens, previous_tokens = ngrams % size, ngrams // size % size
        repeat_weights = _REPEAT_PROBABILITY * (previous_tokens >= FIRST_TOKEN)
        repeat_terms = repeat_weights * (tokens == previous_tokens)

        def sum_logs(probabilities: np.ndarray) -> np.ndarray:
            return np.bincount(rows, np.log(probabilities), len(lengths))

        components = [
            sum_logs((1 - repeat_weights) * distribution[tokens] + repeat_terms)
            for distribution in self._rewrite_distributions
        ]
        rewrite = np.logaddexp.reduce(components) - np.log(len(components))
        normal = sum_logs(self._language_model.compute_probabilities(ngrams))
        return rewrite - normal + self._length_scores[np.digitize(lengths, _LENGTH_BIN_EDGES)]

    def _encode_ngrams(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the n-gram that ends at each token and each text's end, and the text lengths."""
        ids, starts, lengths = self._vocabulary.encode(texts, _MAX_TEXT_TOKENS)
        tokens = np.insert(ids.astype(np.int64), starts + lengths, PAD)
        positions = np.arange(len(tokens)) - np.repeat(starts + np.arange(len(starts)), lengths + 1)
        ngrams = tokens.copy()
        for offset in range(1, self._order):
            ngrams += (
                (positions >= offset) * np.roll(tokens, offset) * self._vocabulary.size**offset
            )
        return ngrams, lengths


def _build_rewrite_distributions(counts: np.ndarray) -> list[np.ndarray]:
    """Returns distributions over ids: by frequency, and uniform over 100, 1,000 or all tokens."""
    token_counts = counts[FIRST_TOKEN:]
    ranks = np.arange(len(token_counts))
    weight_sets = [token_counts, *(1.0 * (ranks < limit) for limit in (100, 1000, len(ranks)))]
    # The victim may know tokens that this sample of traffic lacks, hence the last component.
    components = [*((weights, 0.02) for weights in weight_sets), (weight_sets[-1], 0.3)]
    end_probability = counts[PAD] / counts.sum()
    distributions = []
    for weights, unknown_probability in components:
        smoothed = 0.9 * weights / weights.sum() + 0.1 / len(ranks)
        probabilities = np.zeros(len(counts))
        probabilities[FIRST_TOKEN:] = (1 - unknown_probability) * smoothed
        probabilities[UNKNOWN] = unknown_probability
        probabilities *= 1 - end_probability
        probabilities[PAD] = end_probability
        distributions.append(probabilities)
    return distributions
