import numpy as np
import pytest

from spectral_gan.networks.blocks import BLOCK_ROWS, map_in_blocks


@pytest.mark.parametrize("row_count", [1, BLOCK_ROWS, 2 * BLOCK_ROWS + 3])
def test_map_in_blocks_any_row_count_uses_one_shape(row_count):
    rows, shapes = np.arange(2 * row_count).reshape(-1, 2), set()

    def sum_columns(block):
        shapes.add(block.shape)
        return block.sum(1)

    np.testing.assert_array_equal(map_in_blocks(sum_columns, rows), rows.sum(1))
    assert shapes == {(BLOCK_ROWS, 2)}
