import enum
import types

import jax.numpy as jnp
import numpy as np
import pytest

from offlabel_core.victims.normalization import AnswerError, AnswerNormalizer

NAN_ROW = [np.nan, np.nan]
SCORES = [[0.75, 0.25], [0.125, 0.875], [0.5, 0.5]]
Mood = enum.Enum("Mood", {"SAD": "sad", "GLAD": "glad"})


def create_entry(label, score):
    return {"label": label, "score": score}


def assert_answers_equal(actual, expected):
    np.testing.assert_array_equal(actual, np.array(expected))
    assert actual.shape == np.shape(expected)
    assert actual.dtype.kind == np.array(expected).dtype.kind


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([2, 0, 1], [2, 0, 1]),
        (np.array([2.0, 0.0, 1.0]), [2, 0, 1]),
        (np.array([[2], [0], [1]]), [2, 0, 1]),
        (iter([True, False, True]), [True, False, True]),
        (np.array(["a", "b", "a"], object), ["a", "b", "a"]),
        ([b"a", Mood.SAD, np.str_("c")], ["a", "sad", "c"]),
        (SCORES, SCORES),
        ([np.array(row) for row in SCORES], SCORES),
        (jnp.array(SCORES, jnp.bfloat16), SCORES),
        (types.SimpleNamespace(logits=np.array(SCORES)), SCORES),
        ([0.25, 0.875, 0.5], SCORES),
        (np.array([[0.25], [0.875], [0.5]]), SCORES),
        ([[0.5, 3], [0.5, -1], [0.5, 0]], [[0.5, 3], [0.5, -1], [0.5, 0]]),
        ([[0, 2.5], [0, -1.5], [0, 0.5]], [[0, 2.5], [0, -1.5], [0, 0.5]]),
        ([create_entry(label, 0.9) for label in "aba"], ["a", "b", "a"]),
        ([[create_entry(label, 0.9)] for label in "aba"], ["a", "b", "a"]),
        ([(1, 0.9), (2, 0.6), (0, 1.0)], [1, 2, 0]),
        (np.array([(1, 0.9), (2, 0.6), (0, 1.0)]), [1, 2, 0]),
        ([("a", 0.9), ("b", 0.6), (None, 0.1)], ["a", "b", ""]),
        (([["a"], ["b"], ["a"]], [np.array([0.9])] * 3), ["a", "b", "a"]),
        ([1, None, 0], ["1", "", "0"]),
        ([1, "refused", 0], ["1", "", "0"]),
        (["a", None, "refused"], ["a", "", "refused"]),
        ([[0.5, 0.5], None, "refused"], [[0.5, 0.5], NAN_ROW, NAN_ROW]),
        ([0.25, None, 0.5], [[0.75, 0.25], NAN_ROW, [0.5, 0.5]]),
    ],
)
def test_normalize_output_supported_form_returns_labels_or_scores(output, expected):
    assert_answers_equal(AnswerNormalizer().normalize_output(output, 3), expected)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (np.array([0.25, 0.75]), [[0.25, 0.75]]),
        (np.float32(0.75), [[0.25, 0.75]]),
        ("spam", ["spam"]),
        (create_entry("spam", 0.9), ["spam"]),
    ],
)
def test_normalize_output_squeezed_single_answer_restores_batch_axis(output, expected):
    assert_answers_equal(AnswerNormalizer().normalize_output(output, 1), expected)


def test_normalize_output_torch_tensor_with_gradient_in_bfloat16_returns_scores():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(SCORES, requires_grad=True).bfloat16()
    for output in tensor, list(tensor), tensor[:, 1:]:
        assert_answers_equal(AnswerNormalizer().normalize_output(output, 3), SCORES)


@pytest.mark.parametrize(
    "output",
    [
        [
            [create_entry("pos", 0.75), create_entry("neg", 0.25)],
            [create_entry("neg", 0.875), create_entry("pos", 0.125)],
        ],
        [{"pos": 0.75, "neg": 0.25}, {"neg": 0.875, "pos": 0.125}],
        [[("pos", 0.75), ("neg", 0.25)], [("neg", 0.875), ("pos", 0.125)]],
    ],
)
def test_normalize_output_named_scores_in_any_order_sorts_columns_by_name(output):
    normalizer = AnswerNormalizer()
    assert_answers_equal(normalizer.normalize_output(output, 2), [[0.25, 0.75], [0.875, 0.125]])
    assert normalizer.column_names == ("neg", "pos")


def test_normalize_output_top_k_scores_returns_top_label():
    output = [{"a": 0.6, "b": 0.3}, {"a": 0.2, "c": 0.7}]
    assert_answers_equal(AnswerNormalizer().normalize_output(output, 2), ["a", "c"])


@pytest.mark.parametrize(
    ("first_output", "second_output", "expected"),
    [
        ([0.25, 0.5], [1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]]),
        ([1.0, 0.0], [0.25, 0.75], [0, 1]),
        ([0.25, 0.5], [None, None], [NAN_ROW, NAN_ROW]),
        ([1, 0], ["refused", "refused"], ["", ""]),
        ([None, None], [0.25, 0.5], [[0.75, 0.25], [0.5, 0.5]]),
        ([[0, 2.5], [0, -1.0]], [[0, 0.5], [0, 0.25]], [[0, 0.5], [0, 0.25]]),
    ],
)
def test_normalize_output_ambiguous_batch_follows_earlier_batches(
    first_output, second_output, expected
):
    normalizer = AnswerNormalizer()
    normalizer.normalize_output(first_output, 2)
    assert_answers_equal(normalizer.normalize_output(second_output, 2), expected)


@pytest.mark.parametrize(
    ("label", "output", "expected"),
    [("unsure", ["a", "unsure"], ["a", ""]), ("-1", np.array([-1, 2]), ["", "2"])],
)
def test_normalize_output_declared_abstention_label_returns_abstention(label, output, expected):
    assert_answers_equal(AnswerNormalizer(label).normalize_output(output, 2), expected)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (None, "type NoneType for 2 inputs"),
        ([0], "1 answers for 2 inputs"),
        ([[np.nan, 1], [0, 1]], "NaN"),
        ([-0.3, 1.5], "from -0.3 to 1.5, which is neither"),
        ([["a", "b"], ["a", "b"]], r"the answer \['a', 'b'\]"),
        ([[0.5, 0.5], [0.2, 0.3, 0.5]], "rows of different lengths"),
        (np.zeros((2, 3, 4)), r"shape \(2, 3, 4\)"),
        ([{"class": "a"}, {"class": "b"}], 'no "label" key'),
        ([{"prediction": 1, "confidence": 0.9}] * 2, 'no "label" key'),
    ],
)
def test_normalize_output_unusable_output_names_cause(output, cause):
    with pytest.raises(AnswerError, match=cause):
        AnswerNormalizer().normalize_output(output, 2)


def test_normalize_output_with_only_strings_after_cached_scores_abstains():
    normalizer = AnswerNormalizer()
    normalizer.record_shape(np.array([[0.2, 0.8]]))
    np.testing.assert_equal(normalizer.normalize_output(["busy"] * 3, 3), np.full((3, 2), np.nan))


def test_normalize_output_with_named_integer_score_keeps_scores():
    answers = AnswerNormalizer().normalize_output([{"a": 0, "b": 0.7}, {"a": 1, "b": 0.2}], 2)
    assert answers.tolist() == [[0, 0.7], [1, 0.2]]


def test_normalize_output_with_boolean_in_unlabelled_dict_raises():
    with pytest.raises(AnswerError, match='no "label" key'):
        AnswerNormalizer().normalize_output([{"flagged": True, "toxicity": 0.7}] * 2, 2)
