"""A run's first queries: random texts, whose answers determine the label map."""

from collections.abc import Iterator

import numpy as np

from offlabel_core.errors import require
from offlabel_core.victims.answers import concatenate_answers, find_abstentions
from reprogramming.data.ragged import concatenate_rows
from reprogramming.data.vocabulary import RaggedTokens
from reprogramming.programs.label_maps import LabelMap
from reprogramming.training.context import TrainingContext
from reprogramming.victims.client import QueryResults, generate_random_texts, get_label_sort_key

_MIN_PROBE_BATCH_SIZE, _MAX_PROBE_BATCH_SIZE = 8, 256
_MAX_PROBE_COUNT = 4096
_BUDGET_DIVISOR = 10


def probe_labels(context: TrainingContext) -> tuple[LabelMap, QueryResults]:
    """Sends random texts until the victim has returned enough labels, and maps those to classes.

    The texts do not depend on the seed, so all runs of a sweep share one label map.

    Returns:
      The label map, and the texts with their translated answers.

    Raises:
      InputError: if the victim has fewer classes than the task.
    """
    task = context.task
    rows, answers = _send_probes(context)
    victim_classes, victim_counts = _count_labels(answers, context.victim.class_names)
    if len(victim_classes) < len(task.class_names):
        cause = f"{task.name} has {len(task.class_names)} classes but the victim"
        require(
            answers.ndim == 1, f"{cause} has only {len(victim_classes)}; choose a task with fewer."
        )
        # A budget that is too small to find the labels is no error: the run uses those it found.
        require(
            len(answers) < _MAX_PROBE_BATCH_SIZE,
            f"{cause} gave only {len(victim_classes)} different labels to {len(answers):,} random "
            "texts; choose a task with fewer, increase `max_tokens`, give another "
            "`victim_vocabulary`, or make it return scores.",
        )
    task_counts = np.bincount(task.train.labels, minlength=len(task.class_names))
    label_map = LabelMap.from_counts(
        context.settings.label_map, victim_classes, victim_counts, task.class_names, task_counts
    )
    return label_map, context.translate_answers(rows, answers, label_map)


def generate_probe_batches(context: TrainingContext) -> Iterator[RaggedTokens]:
    """Yields, without end, the batches of random texts that `probe_labels` sends."""
    rng, batch_size = np.random.default_rng(0), _get_probe_batch_size(context)
    while True:
        lengths = rng.choice(context.rows.lengths, batch_size)
        yield generate_random_texts(rng, lengths, context.output_vocabulary_size)


def _send_probes(context: TrainingContext) -> tuple[RaggedTokens, np.ndarray]:
    """Sends one batch, and more while a victim with unknown classes has returned too few."""
    row_parts, answer_parts = [], []
    for rows in generate_probe_batches(context):
        row_parts.append(rows)
        answer_parts.append(context.client.query(rows))
        answers = concatenate_answers(answer_parts)
        if (
            answers.ndim == 2
            or context.victim.class_names
            or len(_count_labels(answers, None)[0]) >= len(context.task.class_names)
            or len(answers) >= _MAX_PROBE_COUNT
            or len(answer_parts[-1]) < len(rows.lengths)  # the budget is spent
        ):
            break
    return concatenate_rows(row_parts), answers


def _get_probe_batch_size(context: TrainingContext) -> int:
    budget = context.budget
    if context.settings.label_map == "index" and context.victim.class_names:
        return 0
    if budget.limit is None:
        return _MAX_PROBE_BATCH_SIZE
    return min(max(budget.limit // _BUDGET_DIVISOR, _MIN_PROBE_BATCH_SIZE), _MAX_PROBE_BATCH_SIZE)


def _count_labels(
    answers: np.ndarray, class_names: tuple[str, ...] | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the victim's classes, and how often each is the answer. Abstentions are ignored."""
    answers = answers[~find_abstentions(answers)]
    if answers.ndim == 2:
        class_names = class_names or tuple(map(str, range(answers.shape[1])))
        return class_names, np.bincount(answers.argmax(-1), minlength=len(class_names))
    class_names = class_names or tuple(sorted(set(answers.tolist()), key=get_label_sort_key))
    counts = np.array([np.sum(answers == name) for name in class_names])
    require(
        counts.any() or not len(answers),
        f"The victim gave labels such as {answers[:1].tolist()}, which are not among its class "
        "names; correct or remove `class_names`.",
    )
    return class_names, counts
