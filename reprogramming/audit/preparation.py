"""Validates a victim once for each run, so that a resumed run keeps its classes and tokens."""

import dataclasses
from collections.abc import Sequence

from offlabel_core.errors import require
from offlabel_core.training.stages import StageRunner
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.victims.function_victim import FunctionVictim
from reprogramming.victims.validation import VictimValidation, validate_victim

PROGRAM_STAGE = "program"
_CACHE_NAME = "victim_validation"


@dataclasses.dataclass(frozen=True)
class VictimProfile:
    """What the user states about a victim. `audit_victim` describes the fields."""

    victim_inputs: Sequence[str] = ()
    labels: Sequence[object] | None = None
    victim_classes: Sequence[str] | None = None
    select_tokens: bool = True
    victim_is_random: bool = False


def load_or_validate_victim(
    stages: StageRunner,
    victim: FunctionVictim,
    profile: VictimProfile,
    settings: ResolvedProgramSettings,
) -> VictimValidation:
    """Returns the run's stored validation, or else validates `victim` and stores the result.

    Raises:
      VictimError: the victim failed a check.
      InputError: a program has been trained, and the validation behind its tokens is lost.
    """
    if stored := stages.cache.get_value(_CACHE_NAME):
        validation = VictimValidation(**stored)
        victim.oracle.budget.record_replay(validation.query_count)
        return validation.pair_labels(profile.victim_inputs, profile.labels)
    require(
        not stages.get_metrics(PROGRAM_STAGE),
        f"cache/{_CACHE_NAME}.json in {stages.directory} is missing or damaged, and the stored "
        "program depends on it; restore it, or give another `workdir`, or `overwrite` to start "
        "again.",
    )
    validation = validate_victim(
        victim,
        profile.victim_inputs,
        profile.labels,
        query_budget=settings.query_budget,
        max_tokens=settings.max_tokens,
        select_tokens=profile.select_tokens,
        victim_is_random=profile.victim_is_random,
    )
    if validation.query_count:  # a budget too small for validation also allows no training
        stages.cache.store_value(_CACHE_NAME, dataclasses.asdict(validation))
    return validation
