"""Operations on ragged arrays of token ids.

An array is *packed* if its rows are contiguous and in order, with no gaps between them in `ids`.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import numpy as np
import numpy.typing as npt

from offlabel_core.training import backend
from reprogramming.data.vocabulary import RaggedTokens

ArrayT = TypeVar("ArrayT", np.ndarray, jax.Array)

_MAX_BLOCK_ROWS = 64
_MAX_BLOCK_TOKENS = 2**15
_SHORT_BLOCK_LENGTHS = (12, 24, 48, 96)


def pack_rows(ids: npt.ArrayLike, lengths: npt.ArrayLike) -> RaggedTokens:
    """Returns the packed array whose consecutive rows in `ids` have the given `lengths`."""
    row_lengths = np.asarray(lengths, np.int32)
    starts = np.cumsum(row_lengths, dtype=np.int32) - row_lengths
    return RaggedTokens(np.asarray(ids, np.int32), starts, row_lengths)


def pad_rows(rows: RaggedTokens, indices: ArrayT, padded_length: int) -> tuple[ArrayT, ArrayT]:
    """Gathers rows into a dense batch, on the host or inside a JAX trace.

    Args:
      rows: the ragged array.
      indices: [n] row indices.
      padded_length: shorter rows are padded with zeros to this length; longer ones are truncated.

    Returns:
      The ids [n, padded_length], and each row's length [n] before padding or truncation.
    """
    lengths = rows.lengths[indices]
    positions = np.arange(padded_length, dtype=np.int32)
    all_ids = rows.ids if len(rows.ids) else np.zeros(1, np.int32)  # `take` rejects an empty array
    ids = all_ids.take(rows.starts[indices][:, None] + positions, mode="clip")
    return ids * (lengths[:, None] > positions), lengths


def unpad_rows(ids: np.ndarray, lengths: np.ndarray) -> RaggedTokens:
    """Packs a dense batch `ids` [n, padded_length], dropping the padding after each length."""
    return pack_rows(ids[np.arange(ids.shape[1]) < lengths[:, None]], lengths)


def gather_rows(rows: RaggedTokens, indices: np.ndarray) -> RaggedTokens:
    """Returns the rows at `indices` as a packed array."""
    _, starts, lengths = pack_rows([], rows.lengths[indices])
    offsets = np.repeat(rows.starts[indices] - starts, lengths)
    return RaggedTokens(rows.ids[np.arange(len(offsets)) + offsets], starts, lengths)


def concatenate_rows(parts: Sequence[RaggedTokens]) -> RaggedTokens:
    """Concatenates packed arrays."""
    return pack_rows(
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.lengths for part in parts]),
    )


def resize_rows(rows: RaggedTokens, fixed_length: int | None) -> RaggedTokens:
    """Pads or truncates every row to `fixed_length`; None returns `rows` unchanged.

    The padding counts towards each row's length, as in the code of Neekhara et al. (2019).
    """
    if fixed_length is None:
        return rows
    ids, _ = pad_rows(rows, np.arange(len(rows.lengths)), fixed_length)
    return pack_rows(ids.ravel(), np.full(len(ids), fixed_length))


def map_rows(
    function: Callable[[np.ndarray, np.ndarray], npt.ArrayLike], rows: RaggedTokens
) -> np.ndarray:
    """Applies a batched function to all rows, in blocks that have few distinct shapes.

    Args:
      function: `(ids [n, padded_length], lengths [n]) -> outputs [n, ...]`.
      rows: at least one row.

    Returns:
      The outputs, in the order of `rows`.
    """
    order = np.argsort(-rows.lengths, kind="stable")
    min_length, block_scale = backend.get_inference_block()
    outputs, start = [], 0
    while start < len(order):
        padded_length = _round_up_length(max(int(rows.lengths[order[start]]), min_length))
        rows_within_token_limit = max(block_scale * _MAX_BLOCK_TOKENS // padded_length, 1)
        row_count = min(rows_within_token_limit, block_scale * _MAX_BLOCK_ROWS)
        # The last block repeats its rows to keep the shape.
        indices = np.resize(order[start : start + row_count], row_count)
        outputs.append(function(*pad_rows(rows, indices, padded_length)))
        start += row_count
    return np.concatenate(outputs)[np.argsort(order)]


def _round_up_length(length: int) -> int:
    """Returns the next of 12, 24, 48, 96, 128, 192, 256, 384, 512, and so on."""
    for block_length in _SHORT_BLOCK_LENGTHS:
        if block_length >= length:
            return block_length
    granularity = 2 ** ((length - 1).bit_length() - 2)
    return math.ceil(length / granularity) * granularity
