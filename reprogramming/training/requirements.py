"""The checks that refuse an infeasible run before any query or allocation."""

from collections.abc import Sequence

import jax

from offlabel_core.errors import require
from reprogramming.data.task import Task
from reprogramming.data.vocabulary import Vocabulary
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.training.context import TrainingContext, get_output_vocabulary_size
from reprogramming.training.registry import DEFAULT_ESTIMATOR_BY_ACCESS, find_method
from reprogramming.victims.base import ACCESS
from reprogramming.victims.jax_victim import JaxVictim

_GIGABYTES_PER_VALUE = 4e-9
# A chunk holds two copies of the kernel and of its two moments; the best checkpoint is one more.
_KERNEL_COPIES = 7
_VICTIM_VALUES_PER_TOKEN = 4096


def require_access(settings: ResolvedProgramSettings, access: str) -> None:
    """Raises `InputError` if the estimator needs more than `access` or `use_scores` provides."""
    required_access = find_method(settings.estimator).needs
    require(
        ACCESS.index(required_access) <= ACCESS.index(access),
        f"The estimator {settings.estimator} needs {required_access}, which this victim does not "
        f"offer; use `estimator={DEFAULT_ESTIMATOR_BY_ACCESS[access]}`.",
    )
    require(
        not settings.use_scores or access != "labels",
        "This victim offers only labels; do not set `use_scores`.",
    )
    require(
        required_access != "scores" or settings.use_scores,
        f"The estimator {settings.estimator} needs scores; set `use_scores=true`.",
    )


def require_memory(
    configs: Sequence[ResolvedProgramSettings], task: Task, victim_vocabulary: Vocabulary
) -> None:
    """Raises `InputError` if the estimated memory of all `configs` exceeds `max_gigabytes`."""
    settings = configs[0]
    output_size = get_output_vocabulary_size(settings, victim_vocabulary)
    sample_count = find_method(settings.estimator).estimator(settings).samples
    kernel_values = _KERNEL_COPIES * task.vocabulary.size * settings.context * output_size
    batch_tokens = settings.batch_size * (settings.fixed_length or task.max_length)
    activation_values = batch_tokens * (
        (settings.context + 4 * sample_count) * output_size
        + _VICTIM_VALUES_PER_TOKEN * sample_count
    )
    value_count = (kernel_values + activation_values) * len(configs)
    if settings.fixed_length is not None:  # padding the training texts makes three arrays
        value_count += 3 * len(task.train.labels) * settings.fixed_length
    gigabytes = _GIGABYTES_PER_VALUE * value_count
    require(
        gigabytes <= settings.max_gigabytes,
        f"Training needs about {gigabytes:,.2f} GB and the limit is {settings.max_gigabytes:g}; "
        "decrease `max_tokens`, `context`, `max_text_length`, `fixed_length` or `batch_size`, or "
        "increase `max_gigabytes`.",
    )


def require_single_run(is_sweep: bool) -> None:
    """Raises `InputError` for a sweep or several hosts, which a Python victim cannot serve."""
    require(
        not is_sweep and jax.process_count() == 1,
        "A Python victim serves one run on one host; give one value for each setting, and do not "
        "set `distributed`.",
    )


def require_feasible_run(context: TrainingContext) -> None:
    """Raises `InputError` unless the victim, the task and the memory limit admit this run."""
    victim, task = context.victim, context.task
    require_access(context.settings, victim.access)
    if victim.class_names is not None:
        require(
            len(victim.class_names) >= len(task.class_names),
            f"{task.name} has {len(task.class_names)} classes but the victim has only "
            f"{len(victim.class_names)}; choose a task with fewer.",
        )
    if not isinstance(victim, JaxVictim):
        require_single_run(context.sweep.is_sweep)
    require_memory(context.sweep.configs, task, victim.vocabulary)
