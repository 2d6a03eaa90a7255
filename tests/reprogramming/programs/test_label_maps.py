import json

import numpy as np
import pytest

from reprogramming.programs.label_maps import UNMAPPED, LabelMap

LABEL_MAP = LabelMap(("w", "x", "y", "z"), ("a", "b"), (1, 0, UNMAPPED, 1))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("index", {"w": "a", "x": "b"}),
        ("frequency", {"y": "b", "z": "a"}),
        # With add-one smoothing, a has 31/40 and b 51/60 outputs for each example, so x goes to a.
        ("many_to_one", {"y": "b", "z": "a", "x": "a", "w": "b"}),
    ],
)
def test_from_counts_each_rule_pairs_expected_classes(rule, expected):
    victim_counts, task_counts = np.array([5, 15, 50, 30]), np.array([40, 60])
    label_map = LabelMap.from_counts(rule, list("wxyz"), victim_counts, ["a", "b"], task_counts)
    assert label_map.as_dict() == expected


def test_translate_outputs_unmapped_unknown_and_empty_labels_select_last_column():
    distributions = LABEL_MAP.translate_outputs(np.array(["w", "x", "y", "?", ""]))
    np.testing.assert_array_equal(distributions, np.eye(3)[[1, 0, 2, 2, 2]])


@pytest.mark.parametrize(("use_scores", "expected"), [(False, [1, 0, 0]), (True, [0.4, 0.5, 0.1])])
def test_translate_outputs_scores_are_summed_only_if_allowed_and_nan_abstains(use_scores, expected):
    scores = np.array([[0.2, 0.4, 0.1, 0.3], [np.nan] * 4])
    distributions = LABEL_MAP.translate_outputs(scores, use_scores)
    np.testing.assert_allclose(distributions, [expected, [0, 0, 1]], atol=1e-6)


def test_translate_outputs_no_known_victim_classes_selects_last_column():
    distributions = LabelMap((), ("a", "b"), ()).translate_outputs(np.array([[0.9, 0.1]]))
    assert distributions.tolist() == [[0, 0, 1]]


def test_from_json_after_serialisation_restores_equal_map():
    assert LabelMap.from_json(json.loads(json.dumps(LABEL_MAP.to_json()))) == LABEL_MAP
