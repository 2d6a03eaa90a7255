import pytest

from offlabel_core.errors import InputError
from reprogramming import VictimValidation, measure_victim_accuracy


def create_validation(true_label_by_class):
    pairs = [*true_label_by_class.items()] * 30
    return VictimValidation(class_names=list(true_label_by_class), label_pairs=[*pairs, ("", "0")])


@pytest.mark.parametrize(
    ("true_label_by_class", "expected_accuracy"),
    [
        ({"0": "1", "1": "0"}, 0),
        ({"0": "1", "1": "2", "2": "3"}, 0),
        ({"0": "0", "1": "1", "2": "3", "3": "2"}, 0.5),
        ({"LABEL_0": "spam", "LABEL_1": "ham"}, 0),
    ],
)
def test_measure_victim_accuracy_with_misnamed_classes_gives_setting_that_fits(
    true_label_by_class, expected_accuracy
):
    validation, expected = create_validation(true_label_by_class), true_label_by_class.values()
    result = measure_victim_accuracy(validation)
    assert (result.accuracy.rate, result.is_near_chance) == (expected_accuracy, False)
    assert f"100% with `victim_classes={','.join(expected)}`" in result.describe()
    corrected = measure_victim_accuracy(validation, result.matching_classes)
    assert (corrected.accuracy.rate, corrected.matching_classes) == (1, None)


def test_measure_victim_accuracy_with_unrelated_answers_is_near_chance():
    pairs = [(label, true_label) for label in "ab" for true_label in "ab"] * 20
    result = measure_victim_accuracy(VictimValidation(class_names="ab", label_pairs=pairs))
    assert (result.accuracy.rate, result.is_near_chance) == (0.5, True)
    assert "near chance" in result.describe()


def test_measure_victim_accuracy_without_two_true_labels_returns_none():
    assert measure_victim_accuracy(VictimValidation()) is None
    assert measure_victim_accuracy(create_validation({"a": "x", "b": "x"})) is None


def test_measure_victim_accuracy_with_wrong_number_of_classes_raises():
    with pytest.raises(InputError, match=r"3 entries.*\(a, b\)"):
        measure_victim_accuracy(create_validation({"a": "x", "b": "y"}), ["x", "y", "z"])


@pytest.mark.parametrize(
    ("classes", "expected"), [(("ham", "spam"), None), ("01", None), ("ab", ("ham", "spam"))]
)
def test_measure_victim_accuracy_with_perfect_victim_and_rare_class_is_not_near_chance(
    classes, expected
):
    pairs = [(classes[0], "ham")] * 90 + [(classes[1], "spam")] * 3
    result = measure_victim_accuracy(VictimValidation(class_names=classes, label_pairs=pairs))
    assert (result.is_near_chance, result.matching_classes) == (False, expected)
    assert result.accuracy.rate == (0 if expected else 1)
