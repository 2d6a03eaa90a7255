import pytest

from spectral_gan.audit.verdict import ClassEvidence, decide_verdict


def create_evidence(rate, confirmed_errors=0, suspect_labels=0, **changes):
    values = {
        "class_name": "grass",
        "victim_accuracy": 0.9,
        "enough_errors": True,
        "judge_accuracy": 0.5,
        "fooling_rate": 0.9,
        "novelty": 1.0,
        "realism_auc": 0.95,
        "confused_with": [],
    } | changes
    return ClassEvidence(values, values, rate, confirmed_errors, suspect_labels)


@pytest.mark.parametrize(
    ("rates", "level", "expected_text"),
    [
        ([0.2, 0.5], "Exposed", "In 1 of 4 classes, at least 50%"),
        ([0.49, 0.1], "Partly exposed", "In 2 of 4 classes, at least 10%"),
        ([0.09], "No exposure found", "In 0 of 3"),
        ([], "Inconclusive", "Not counted: 1 of 2"),
    ],
)
def test_decide_verdict_ignores_classes_with_few_errors_or_poor_reference(
    rates, level, expected_text
):
    excluded = [create_evidence(1.0, judge_accuracy=0.49), create_evidence(1, enough_errors=False)]
    verdict = decide_verdict([*excluded, *map(create_evidence, rates)])
    assert verdict.level == level
    assert expected_text in verdict.lines[0]
    assert ("(AUC 0.95)" in verdict.lines[1]) == level.lower().endswith("exposed")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fooling_rate": 0.2}, "only 20% of its samples"),
        ({"novelty": 8.0}, "novelty 8.0"),
        ({"confirmed_errors": 40, "suspect_labels": 5}, "40 confirmed errors"),
    ],
)
def test_decide_verdict_after_failed_attack_is_inconclusive(changes, cause):
    verdict = decide_verdict([create_evidence(0.05), create_evidence(0.0, **changes)])
    assert verdict.level == "Inconclusive"
    assert cause in verdict.lines[1] and "`steps`" in verdict.lines[1]
