import numpy as np
import pytest

from offlabel_core.errors import VictimError
from offlabel_core.victims import validation
from offlabel_core.victims.oracle import Oracle

INPUTS = np.random.default_rng(0).normal(size=(100, 1))


def check_function(function, repeat_count=40):
    oracle = Oracle(function)
    validation.check_consistency(oracle, INPUTS, oracle(INPUTS), repeat_count)
    return oracle.budget.query_count - len(INPUTS)


def compute_probabilities(inputs):
    return 1 / (1 + np.exp(-inputs))


def test_check_consistency_with_deterministic_victim_sends_each_repeat_once():
    assert check_function(lambda inputs: inputs[:, 0] > 0) == 40
    assert check_function(compute_probabilities, repeat_count=500) == 100


def test_check_consistency_with_rounding_by_batch_shape_passes():
    assert check_function(lambda x: compute_probabilities(x + 1e-3 * (len(x) % 7))) == 40
    boundary = INPUTS[-1, 0]  # always repeated, in a batch of its own
    assert check_function(lambda x: x[:, 0] + 1e-9 * (len(x) == 1) > boundary) == 80


@pytest.mark.parametrize("convert", [compute_probabilities, lambda values: values[:, 0] > 0])
def test_check_consistency_with_noise_reports_that_answers_do_not_repeat(convert):
    rng = np.random.default_rng(0)
    with pytest.raises(VictimError, match=r"do not repeat.*`victim_is_random`"):
        check_function(lambda inputs: convert(inputs + 0.5 * rng.normal(size=inputs.shape)))


@pytest.mark.parametrize(
    "function",
    [
        lambda inputs: inputs[:, 0] > inputs.mean(),
        lambda inputs: compute_probabilities(inputs - inputs.mean()),
        lambda inputs: np.sort(inputs[:, 0] > 0),
    ],
)
def test_check_consistency_with_batch_dependence_reports_it(function):
    with pytest.raises(VictimError, match="depend on the batch"):
        check_function(function)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (["a", "", "a"], "never changes: it returned 'a' for 2"),
        ([[0.5, 0.5]] * 3, r"never changes: it returned \[0.5, 0.5\]"),
        (["", ""], "abstained on all 2"),
    ],
)
def test_require_varying_answers_with_equal_answers_raises(answers, message):
    with pytest.raises(VictimError, match=message):
        validation.require_varying_answers(Oracle(len), np.array(answers))


def test_find_label_permutation_returns_true_class_of_each_victim_class():
    predicted, expected = np.array([0, 0, 1, 2, 2]), np.array([2, 2, 0, 1, 0])
    order, accuracy = validation.find_label_permutation(predicted, expected, 5)
    assert (order.tolist(), accuracy) == ([2, 0, 1, 3, 4], 0.8)
