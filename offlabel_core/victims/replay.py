"""Finds the stored answers that a resumed run can reuse, input by input."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offlabel_core.victims.oracle import Inputs


class StoredBatch(NamedTuple):
    """The victim's answers to one batch."""

    batch_id: int
    is_final_test: bool
    digests: np.ndarray  # [n] of the inputs
    positions: np.ndarray  # [n] the number of answers that the run had used before each input
    answers: np.ndarray  # [n] or [n, classes]
    sample_rows: np.ndarray  # the rows whose inputs are stored, to be sent again on a resume
    sample_inputs: Inputs


class Match(NamedTuple):
    """The inputs of one call that a stored batch answers."""

    batch: StoredBatch
    batch_rows: np.ndarray
    input_indices: np.ndarray


class ReplayIndex:
    """An index of stored answers by input digest, in which each answer can be taken once."""

    def __init__(self, batches: Sequence[StoredBatch]) -> None:
        self._batches = batches
        self._batch_starts = np.cumsum([0, *(len(batch.digests) for batch in batches)])
        digests = np.concatenate([np.zeros(0, np.uint64), *(batch.digests for batch in batches)])
        self._positions = np.concatenate([np.zeros(0, int), *(b.positions for b in batches)])
        self._order = np.argsort(digests, kind="stable")
        self._sorted_digests = digests[self._order]
        self._is_available = np.ones(len(digests), bool)

    def find_stored(self, digests: np.ndarray, position: int) -> np.ndarray:
        """Returns a mask of the `digests` that `take_matches` would match, without taking them."""
        is_stored = np.zeros(len(digests), bool)
        is_stored[self._find_entries(digests, position)[0]] = True
        return is_stored

    def take_matches(self, digests: np.ndarray, position: int) -> list[Match]:
        """Matches each digest to the earliest unused answer from `position` on, if there is one.

        Answers before `position` are already part of the run's checkpoint. An uninterrupted run
        would send a repeated input again, so they are not reused.
        """
        input_indices, entries = self._find_entries(digests, position)
        self._is_available[entries] = False
        batch_indices = np.searchsorted(self._batch_starts, entries, side="right") - 1
        batch_rows = entries - self._batch_starts[batch_indices]
        masks = {index: batch_indices == index for index in np.unique(batch_indices)}
        return [
            Match(self._batches[index], batch_rows[mask], input_indices[mask])
            for index, mask in masks.items()
        ]

    def _find_entries(self, digests: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the indices of the matched `digests`, and of their entries in this index."""
        starts = np.searchsorted(self._sorted_digests, digests, side="left")
        stops = np.searchsorted(self._sorted_digests, digests, side="right")
        indices_by_span: dict[tuple[int, int], list[int]] = {}
        for index in np.flatnonzero(starts < stops).tolist():
            indices_by_span.setdefault((starts[index], stops[index]), []).append(index)
        pairs: list[tuple[int, int]] = []
        for (start, stop), indices in indices_by_span.items():
            entries = self._order[start:stop]
            is_usable = self._is_available[entries] & (self._positions[entries] >= position)
            pairs.extend(zip(indices, entries[is_usable], strict=False))
        input_indices, entries = np.array(pairs, int).reshape(-1, 2).T
        return input_indices, entries


def compute_input_digests(inputs: Inputs) -> np.ndarray:
    """Returns a 64-bit digest of each text or spectrum."""
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "OU":
        contents = [row.tobytes() for row in inputs]
    else:
        contents = [text.encode(errors="surrogatepass") for text in inputs]
    digests = [hashlib.blake2b(content, digest_size=8).digest() for content in contents]
    return np.frombuffer(b"".join(digests), "<u8")
