import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprogramming.data.splits import get_duplicate_key, get_validation_size, make_clean_splits


@given(st.lists(st.tuples(st.text("abAB ", max_size=4), st.sampled_from("xyz"))), st.randoms())
def test_make_clean_splits_any_order_gives_same_disjoint_partition(examples, random):
    splits = make_clean_splits(examples)
    keys = [{get_duplicate_key(text) for text, _ in split} for split in splits]
    assert sum(map(len, keys)) == len(set().union(*keys))
    assert sorted(row for split in splits for row in split) == sorted(
        {row for row in examples if row[0].strip()}
    )
    assert make_clean_splits(random.sample(examples, len(examples))) == splits


@pytest.mark.parametrize(
    ("example_count", "expected"), [(3, 1), (50, 10), (800, 100), (5000, 500), (10**6, 2000)]
)
def test_get_validation_size_follows_documented_rule(example_count, expected):
    assert get_validation_size(example_count) == expected
