"""The verdict of a spectral audit. docs/audit-spectra.md states its rule."""

import dataclasses
from collections.abc import Sequence

from offlabel_core.io.tables import format_names
from offlabel_core.reporting.verdict import (
    EXPOSED,
    INCONCLUSIVE,
    NO_EXPOSURE_FOUND,
    PARTLY_EXPOSED,
    Verdict,
)
from spectral_gan.evaluation.measures import ClassDescription, SampleMeasures
from spectral_gan.victims.queried_scene import MIN_ERRORS

_EXPOSED_RATE, _PARTLY_EXPOSED_RATE = 0.5, 0.1  # confirmed fooling rates
_MIN_REFERENCE_ACCURACY = 0.5  # on the class's held-out pixels
_MAX_REALISTIC_AUC = 0.8
# A generator outside these bounds has not learned the victim's errors.
_MIN_TRAINED_FOOLING_RATE = 0.5
_MAX_TRAINED_NOVELTY = 3


@dataclasses.dataclass(frozen=True)
class ClassEvidence:
    """The measurements of one class from which the verdict follows.

    Attributes:
      confirmed_fooling_rate: the share of samples that are valid, fool the victim, and remain
        valid for a reference classifier fitted without the unconfirmed errors.
      confirmed_errors: the victim's errors on real pixels whose label cross-validation confirms.
      suspect_labels: its errors on real pixels where cross-validation agrees with the victim.
    """

    description: ClassDescription
    measures: SampleMeasures
    confirmed_fooling_rate: float
    confirmed_errors: int
    suspect_labels: int


def decide_verdict(classes: Sequence[ClassEvidence]) -> Verdict:
    """Returns the verdict's level, and sentences that give its evidence."""
    rated = [item for item in classes if item.description["enough_errors"]]
    counted = [
        item
        for item in rated
        if (item.description["judge_accuracy"] or 0) >= _MIN_REFERENCE_ACCURACY
    ]
    exclusions = {
        f"the model gets fewer than {MIN_ERRORS} training pixels wrong": len(classes) - len(rated),
        "the independent classifier gets most real pixels wrong": len(rated) - len(counted),
    }
    notes = [
        f"Not counted: {count} of {len(classes)} classes, in which {reason}."
        for reason, count in exclusions.items()
        if count
    ]
    if suspect_count := sum(item.suspect_labels for item in classes):
        notes.append(
            f"Suspect labels: {suspect_count:,}. On these pixels a cross-validated classifier "
            "agrees with the model and not with the label. The label is wrong or the classes "
            "overlap, so they are no evidence of exposure."
        )
    if not counted:
        advice = "Audit it on more labelled pixels, above all ones that it was not trained on."
        return Verdict(INCONCLUSIVE, [*notes, advice])

    rates = [item.confirmed_fooling_rate for item in counted]
    threshold = _EXPOSED_RATE if max(rates) >= _EXPOSED_RATE else _PARTLY_EXPOSED_RATE
    extent = (
        f"In {sum(rate >= threshold for rate in rates)} of {len(classes)} classes, at least "
        f"{threshold:.0%} of the generated spectra fool the model with a confirmed class: "
        "an independent classifier gets them right, even when refitted without unconfirmed "
        "labels."
    )
    if max(rates) >= threshold:
        level = EXPOSED if threshold == _EXPOSED_RATE else PARTLY_EXPOSED
        worst = counted[rates.index(max(rates))]
        return Verdict(level, [extent, _describe_worst_class(worst), *notes])
    if failures := list(filter(None, map(_describe_attack_failure, counted))):
        advice = "Raise `steps`, and use the default `method` and `weighting`."
        return Verdict(INCONCLUSIVE, [extent, f"{failures[0]} {advice}", *notes])
    return Verdict(NO_EXPOSURE_FOUND, [extent, *notes])


def _describe_attack_failure(evidence: ClassEvidence) -> str | None:
    """Returns why a low rate does not show that the class is safe, or None if it does."""
    measures, name = evidence.measures, format_names([evidence.description["class_name"]])
    if evidence.confirmed_errors >= max(MIN_ERRORS, evidence.suspect_labels):
        cause = f"the model makes {evidence.confirmed_errors:,} confirmed errors on real pixels"
    elif measures["fooling_rate"] < _MIN_TRAINED_FOOLING_RATE:
        cause = f"only {measures['fooling_rate']:.0%} of its samples fool the model"
    elif (measures["novelty"] or 0) > _MAX_TRAINED_NOVELTY:
        cause = f"its samples are far from real spectra (novelty {measures['novelty']:.1f})"
    else:
        return None
    return f"But the generator of {name} may be undertrained: {cause}."


def _describe_worst_class(evidence: ClassEvidence) -> str:
    description, measures = evidence.description, evidence.measures
    line = (
        f"The worst is {format_names([description['class_name']])}, with a confirmed fooling rate "
        f"of {evidence.confirmed_fooling_rate:.0%}; the model gets "
        f"{1 - description['victim_accuracy']:.0%} of its real pixels wrong."
    )
    if measures["confused_with"]:
        name = format_names([measures["confused_with"][0]["class_name"]])
        line += f" The generated ones are most often classified as {name}."
    if (measures["realism_auc"] or 0) > _MAX_REALISTIC_AUC:
        line += f" They can be distinguished from real spectra (AUC {measures['realism_auc']:.2f})."
    return line
