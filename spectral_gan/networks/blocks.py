"""Applies a compiled function to any number of rows, in bounded memory and with one compilation."""

from collections.abc import Callable

import numpy as np
from jax.typing import ArrayLike

BLOCK_ROWS = 1024


def map_in_blocks(function: Callable[[np.ndarray], ArrayLike], rows: np.ndarray) -> np.ndarray:
    """Returns `function(rows)`, computed in blocks of `BLOCK_ROWS` rows.

    `function` must treat each row independently, because the last block is padded.
    """

    def compute_block(start: int) -> np.ndarray:
        padded = np.take(rows, np.arange(start, start + BLOCK_ROWS), axis=0, mode="clip")
        return np.asarray(function(padded))[: len(rows) - start]

    return np.concatenate([compute_block(start) for start in range(0, len(rows), BLOCK_ROWS)])
