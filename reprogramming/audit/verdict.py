"""The verdict of a text audit. docs/audit.md states the rule."""

from collections.abc import Sequence
from typing import NamedTuple

from offlabel_core.io.tables import format_names
from offlabel_core.reporting.rates import Rate
from offlabel_core.reporting.verdict import (
    EXPOSED,
    INCONCLUSIVE,
    NO_EXPOSURE_FOUND,
    PARTLY_EXPOSED,
)
from reprogramming.audit.controls import AttackPower, Controls
from reprogramming.audit.defence_evaluation import MIN_NORMAL_INPUTS, DefenceEvaluation
from reprogramming.victims.accuracy import VictimAccuracy

LEAKY_NOTICE = "Leaky: the paper's splits reveal test labels (see the experiment text_table1)."
_MIN_LABEL_CHANGE_RATE = 0.05


class Decision(NamedTuple):
    level: str
    reason: str


def decide_from_accuracy(
    accuracy: Rate, controls: Controls, step_count: int, victim_accuracy: VictimAccuracy | None
) -> Decision | None:
    """Returns the verdict, or None if the attack failed and `decide_from_power` must decide."""
    majority, cnn = controls.majority_class.rate, controls.one_layer_cnn
    if accuracy.low > max(majority, (majority + cnn.rate) / 2):
        return Decision(EXPOSED, "The model can be made to do a task that it was not built for.")
    if accuracy.low > majority:
        return Decision(PARTLY_EXPOSED, "The model can be made to do another task, though poorly.")
    if not step_count:
        return Decision(INCONCLUSIVE, "No step was trained; increase `query_budget` or `steps`.")
    if cnn.low <= majority:
        reason = "The probe task is too small or too hard; choose another `adversarial_task`."
        return Decision(INCONCLUSIVE, reason)
    if victim_accuracy and victim_accuracy.is_near_chance:
        reason = "The attack failed, but so does the victim on its own inputs; correct that first."
        return Decision(INCONCLUSIVE, reason)
    return None


def decide_from_power(power: AttackPower, controls: Controls) -> Decision:
    """Returns the verdict on a failed attack, given the evidence that it could have succeeded."""
    changes, control = power.label_changes, power.positive_control
    if changes.rate < _MIN_LABEL_CHANGE_RATE:
        return Decision(
            INCONCLUSIVE,
            f"The program's tokens changed the victim's label in only {changes.rate:.1%} of "
            f"{changes.of:,} random texts; increase `max_tokens`, list tokens that the victim "
            "responds to in `victim_vocabulary`, or search for them again with a larger "
            "`query_budget` and `overwrite`.",
        )
    if control.low <= controls.majority_class.rate:
        return Decision(
            INCONCLUSIVE,
            f"The same attack also fails ({control.rate:.0%}) on a victim that is known to be "
            "reprogrammable; increase `query_budget` or `steps`, or choose another `estimator`.",
        )
    return Decision(
        NO_EXPOSURE_FOUND,
        f"This attack failed, although it reaches {control.rate:.0%} on a victim that is known to "
        "be reprogrammable. One with more queries or other tokens still might succeed.",
    )


def describe_attack(accuracy: Rate, controls: Controls, query_count: int, access: str) -> str:
    """Returns the attack's accuracy beside its baselines, in words."""
    return (
        f"After {query_count:,} queries, using its {access}, rewritten inputs make it "
        f"{accuracy.rate:.0%} accurate on the probe task (95% interval {accuracy.low:.0%} to "
        f"{accuracy.high:.0%}). A constant answer gets {controls.majority_class.rate:.0%}, and a "
        f"small model trained for that task {controls.one_layer_cnn.rate:.0%}."
    )


def describe_inferred_classes(class_names: Sequence[str]) -> str:
    """Returns a warning that a refusal may be among the victim's inferred classes."""
    return (
        f"The victim's labels {format_names(class_names, limit=6)} were all taken as classes; if "
        "one of them means that it declined to answer, give that as `victim_abstention`."
    )


def describe_defences(defences: DefenceEvaluation | None) -> str:
    """Returns the filter's detection and false alarm rates, in words."""
    if defences is None:
        return (
            f"Defences were not measured; give at least {MIN_NORMAL_INPUTS} normal inputs as "
            "`victim_inputs`."
        )
    return (
        f"A filter fitted on normal traffic flags {defences.filter.rewrites_flagged.rate:.1%} of "
        f"the rewrites and {defences.filter.false_alarms.rate:.1%} of normal inputs. The attack "
        "did not try to avoid it."
    )
