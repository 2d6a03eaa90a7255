import numpy as np
import pytest

from offlabel_core.errors import InputError, VictimError
from spectral_gan.victims.blackbox import NO_CLASS, BlackBox

CLASS_NAMES = {4: "trees", 1: "grass", 7: "class 7"}
SPECTRA = np.zeros((3, 2))


@pytest.mark.parametrize(
    ("answers", "labels"),
    [
        ([1, 4, 7], None),
        ([1.0, 4.0, 7.0], None),
        (["grass", "Trees", "7"], None),
        ([7, 1, 4], [1, 7, 4]),
        (["b", "a", "c"], ["a", "b", "c"]),
    ],
)
def test_black_box_with_ids_names_or_declared_labels_returns_class_ids(answers, labels):
    predictions = BlackBox(lambda _: answers, CLASS_NAMES, labels)(SPECTRA, 1)
    assert predictions.class_ids.tolist() == [1, 4, 7]
    assert predictions.error_scores.tolist() == [0, 1, 1]


def test_black_box_with_boolean_labels_returns_ids_0_and_1():
    victim = BlackBox(lambda _: np.array([True, False, True]), {0: "rock", 1: "ore"})
    assert victim(SPECTRA, 1).class_ids.tolist() == [1, 0, 1]


def test_black_box_with_probabilities_follows_column_order_and_abstentions():
    answers = [[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], None]
    predictions = BlackBox(lambda _: answers, CLASS_NAMES)(SPECTRA, 1)
    assert predictions.class_ids.tolist() == [4, 1, NO_CLASS]
    assert predictions.error_scores.tolist() == [0.75, 0.25, 0]
    assert predictions.is_error.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([0, 1, 4], "unknown class '0'"),
        (-np.eye(3), "not probabilities"),
        (np.full((3, 2), 0.5), "2 columns for 3 classes"),
    ],
)
def test_black_box_with_ambiguous_answers_raises(answers, message):
    with pytest.raises(VictimError, match=message):
        BlackBox(lambda _: answers, CLASS_NAMES)(SPECTRA, 1)


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 1]])
def test_black_box_without_one_label_for_each_class_raises(labels):
    with pytest.raises(InputError, match="one distinct label"):
        BlackBox(len, CLASS_NAMES, labels)
