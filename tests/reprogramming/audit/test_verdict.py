import numpy as np
import pytest

from offlabel_core.reporting.rates import compute_rate
from reprogramming.audit import verdict
from reprogramming.audit.controls import AttackPower, Controls
from reprogramming.victims.accuracy import VictimAccuracy


def create_rate(success_count):
    return compute_rate(np.arange(400) < success_count)


@pytest.mark.parametrize(
    ("program_count", "cnn_count", "step_count", "victim_count", "expected"),
    [
        (300, 360, 9, 200, "Exposed"),
        (290, 360, 9, 400, "Partly exposed"),  # past halfway, but its lower bound is not
        (215, 360, 9, 400, None),
        (215, 360, 9, 210, "Inconclusive"),
        (215, 360, 0, 400, "Inconclusive"),
        (215, 215, 9, 400, "Inconclusive"),
        (215, 100, 9, 400, "Inconclusive"),  # a poor CNN does not lower the threshold
        (230, 100, 9, 400, "Exposed"),
    ],
)
def test_decide_from_accuracy_follows_documented_rule(
    program_count, cnn_count, step_count, victim_count, expected
):
    controls = Controls(create_rate(200), create_rate(cnn_count))
    victim_accuracy = VictimAccuracy(create_rate(victim_count), 0.5)
    decision = verdict.decide_from_accuracy(
        create_rate(program_count), controls, step_count, victim_accuracy
    )
    assert (decision and decision.level) == expected


@pytest.mark.parametrize(
    ("change_count", "control_count", "level", "remedy"),
    [
        (20, 230, "No exposure found", "more queries"),
        (19, 400, "Inconclusive", "`max_tokens`"),
        (200, 215, "Inconclusive", "`query_budget`"),
    ],
)
def test_decide_from_power_needs_responsive_victim_and_positive_control(
    change_count, control_count, level, remedy
):
    power = AttackPower(create_rate(change_count), create_rate(control_count))
    decision = verdict.decide_from_power(power, Controls(create_rate(200), create_rate(360)))
    assert decision.level == level
    assert remedy in decision.reason
