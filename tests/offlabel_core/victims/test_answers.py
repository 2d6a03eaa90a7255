import numpy as np
import pytest

from offlabel_core.victims import answers

NAN_ROW = [np.nan, np.nan]


def test_get_top_labels_with_nan_row_returns_abstention():
    scores = np.array([[0.2, 0.8], NAN_ROW, [0.9, 0.1]])
    assert answers.get_top_labels(scores, ["no", "yes"]).tolist() == ["yes", "", "no"]
    assert answers.get_top_labels(scores).tolist() == ["1", "", "0"]


def test_concatenate_answers_with_batch_of_abstentions_pads_scores_with_nan():
    actual = answers.concatenate_answers([np.array(["", ""]), np.array([[0.2, 0.8]])])
    np.testing.assert_array_equal(actual, [NAN_ROW, NAN_ROW, [0.2, 0.8]])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([[0.33, 0.66], NAN_ROW], True), ([[2.0, -1.0]], False), ([[0.2, 0.3], NAN_ROW], False)],
)
def test_are_probabilities_ignores_rounding_and_abstentions(scores, expected):
    assert answers.are_probabilities(np.array(scores)) is expected


def test_find_changed_answers_for_scores_tolerates_only_rounding():
    first = np.array([[10.0, -10.0], [1.0, 2.0], NAN_ROW, NAN_ROW])
    second = np.array([[10.06, -10.0], [2.0, 1.0], NAN_ROW, [1.0, 2.0]])
    assert answers.find_changed_answers(first, second).tolist() == [False, True, False, True]


def test_find_changed_answers_for_labels_ignores_their_dtype():
    is_changed = answers.find_changed_answers(np.array([1, 2, 3]), np.array(["1", "", "4"]))
    assert is_changed.tolist() == [False, True, True]
