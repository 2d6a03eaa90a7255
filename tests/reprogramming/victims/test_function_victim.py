import numpy as np
import pytest

from offlabel_core.errors import VictimError
from reprogramming import FunctionVictim


@pytest.mark.parametrize(
    ("output", "class_names", "expected"),
    [
        ([2, 0], None, ["2", "0"]),
        ([2.0, 0.0], ["x", "y", "z"], ["z", "x"]),
        ([1, None], ["x", "y"], ["y", ""]),
        ([1, 2], [1, 2], ["1", "2"]),
        (["y", "other"], ["x", "y"], ["y", "other"]),
    ],
)
def test_query_texts_with_labels_returns_class_names(output, class_names, expected):
    victim = FunctionVictim(lambda texts: output, ["a"], class_names)
    assert victim.query_texts(["a", "aa"]).tolist() == expected


def test_query_texts_with_named_scores_orders_columns_as_class_names():
    victim = FunctionVictim(lambda texts: [{"bad": 0.25, "good": 0.75}], ["a"], ["good", "bad"])
    np.testing.assert_array_equal(victim.query_texts(["a"]), [[0.75, 0.25]])


@pytest.mark.parametrize(
    ("output", "message"),
    [([2], "label 2 for 2 class names"), ([[0.2, 0.3, 0.5]], "3 scores for 2")],
)
def test_query_texts_with_too_few_class_names_raises(output, message):
    with pytest.raises(VictimError, match=message):
        FunctionVictim(lambda texts: output, ["a"], ["x", "y"]).query_texts(["a"])
