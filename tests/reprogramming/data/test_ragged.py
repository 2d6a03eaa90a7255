import itertools

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reprogramming.data import ragged

ROWS = st.lists(st.lists(st.integers(1, 9), max_size=150), min_size=1, max_size=70)


def pack_lists(lists):
    return ragged.pack_rows(list(itertools.chain(*lists)), list(map(len, lists)))


def unpack_lists(rows):
    spans = zip(rows.starts, rows.lengths, strict=True)
    return [rows.ids[start : start + length].tolist() for start, length in spans]


@given(ROWS)
def test_gather_rows_reversed_indices_reverses_rows(lists):
    indices = np.arange(len(lists))[::-1]
    assert unpack_lists(ragged.gather_rows(pack_lists(lists), indices)) == lists[::-1]


@given(ROWS)
def test_unpad_rows_after_pad_rows_restores_rows(lists):
    padded = ragged.pad_rows(pack_lists(lists), np.arange(len(lists)), 150)
    assert unpack_lists(ragged.unpad_rows(*padded)) == lists


def test_pad_rows_under_jit_pads_with_zeros():
    rows = pack_lists([[2, 3, 4], [], [5]])
    ids, lengths = jax.jit(ragged.pad_rows, static_argnums=2)(rows, np.array([2, 1, 0]), 3)
    assert ids.tolist() == [[5, 0, 0], [0, 0, 0], [2, 3, 4]]
    assert lengths.tolist() == [1, 0, 3]


@given(ROWS, ROWS)
def test_concatenate_rows_two_arrays_appends_rows(first, second):
    rows = ragged.concatenate_rows([pack_lists(first), pack_lists(second)])
    assert unpack_lists(rows) == first + second


def test_resize_rows_fixed_length_pads_and_truncates():
    rows = ragged.resize_rows(pack_lists([[2, 3, 4, 5], [], [6]]), 3)
    assert unpack_lists(rows) == [[2, 3, 4], [0, 0, 0], [6, 0, 0]]


@given(ROWS)
def test_map_rows_mixed_lengths_returns_outputs_in_row_order(lists):
    totals = ragged.map_rows(lambda ids, _: ids.sum(1), pack_lists(lists))
    assert totals.tolist() == list(map(sum, lists))
