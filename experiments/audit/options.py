"""Flags of the audit, which has one form for text and one for spectra."""

from experiments.options import Experiment, Group, RunOptions
from experiments.spectral.options import AUDIT_GROUPS
from experiments.text.options import ATTACK_GROUPS
from reprogramming.settings import ProgramSettings

_SINGLE_HOST_OPTIONS = Group(RunOptions, omit=("distributed",))

EXPERIMENTS = {
    "audit": Experiment(
        "Report how easily a text classifier is reprogrammed from its labels, and what stops that.",
        "experiments.audit.text:run_audit",
        {**ATTACK_GROUPS, "program": Group(ProgramSettings), "options": _SINGLE_HOST_OPTIONS},
    ),
    "audit --scene=FILE": Experiment(
        "Report which realistic spectra of each class a classifier gets wrong.",
        "experiments.audit.spectra:run_audit",
        {**AUDIT_GROUPS, "options": _SINGLE_HOST_OPTIONS},
        selected_by="scene",
    ),
}
