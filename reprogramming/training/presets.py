"""Resolves the defaults that depend on the estimator, the victim's access and the task's size."""

import dataclasses

from reprogramming.data.task import Task
from reprogramming.settings import ProgramSettings, ResolvedProgramSettings
from reprogramming.training.method import get_defaults
from reprogramming.training.registry import DEFAULT_ESTIMATOR_BY_ACCESS, find_method


def resolve_settings(settings: ProgramSettings, access: str, task: Task) -> ResolvedProgramSettings:
    """Returns `settings` with each unset field filled in; resolved settings are unchanged.

    Args:
      access: what the victim offers, which selects the default estimator.
      task: its number of training texts determines the default `steps` and `splice`.
    """
    name = settings.estimator or DEFAULT_ESTIMATOR_BY_ACCESS[access]
    values = dataclasses.asdict(settings)
    values["estimator"] = name
    for field, default in get_defaults(find_method(name), task, settings.batch_size).items():
        if values[field] is None:
            values[field] = default
    return ResolvedProgramSettings(**values)
