"""Baselines for an attack's accuracy, and checks that a failed attack could have succeeded."""

import dataclasses
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np

from offlabel_core.reporting.rates import Rate, compute_rate
from offlabel_core.training.stages import StageRunner
from offlabel_core.victims.answers import ABSTENTION, get_top_labels
from reprogramming.audit import evaluation
from reprogramming.data.task import Task
from reprogramming.data.vocabulary import Vocabulary
from reprogramming.models.classifiers import Classifier
from reprogramming.programs.program import Program
from reprogramming.settings import ProgramSettings
from reprogramming.training.trainer import Trainer
from reprogramming.victims.base import Victim
from reprogramming.victims.client import generate_random_texts
from reprogramming.victims.jax_victim import JaxVictim

_RANDOM_TEXT_COUNT = 200
_TIE_BREAKING_SCALE = 0.01


@dataclasses.dataclass(frozen=True)
class Controls:
    """Accuracies on the final program's test texts. The field names are keys of `results.json`.

    Attributes:
      majority_class: the best constant answer.
      one_layer_cnn: a model as simple as the program, trained without the victim.
      untrained_victim: the same attack on the victim's network with random weights, if known.
    """

    majority_class: Rate
    one_layer_cnn: Rate
    untrained_victim: Rate | None = None


@dataclasses.dataclass(frozen=True)
class AttackPower:
    """Evidence on whether a failed attack could have succeeded.

    Attributes:
      label_changes: the random texts of the program's tokens that the victim gives a label other
        than its most frequent one. An abstention is not a label.
      positive_control: the accuracy of the same attack, with as many queries, on a victim that is
        known to be reprogrammable.
    """

    label_changes: Rate
    positive_control: Rate


def measure_baselines(task: Task, one_layer_cnn: Classifier) -> Controls:
    """Returns the controls that need no victim."""
    labels = task.test.labels[: evaluation.MAX_TEST_TEXTS]
    majority = np.full(len(labels), np.bincount(labels).argmax())
    predicted = evaluation.index_classes(
        one_layer_cnn.predict(task.test.texts[: len(labels)]), task
    )
    return Controls(
        majority_class=evaluation.compute_test_accuracy(majority, task),
        one_layer_cnn=evaluation.compute_test_accuracy(predicted, task),
    )


def attack_control_victim(
    stages: StageRunner, stage: str, victim: Victim, task: Task, settings: ProgramSettings
) -> Rate:
    """Trains a program for `victim` as the stage `stage`, and returns its test accuracy."""
    trainer = Trainer(victim, task, settings)
    [program] = trainer.programs(stages.train(stage, trainer.train, trainer.get_total_steps))
    predicted = evaluation.predict_test_classes(program, victim, task)
    return evaluation.compute_test_accuracy(predicted, task)


def measure_attack_power(
    stages: StageRunner, trainer: Trainer, program: Program, validation_query_count: int
) -> AttackPower:
    """Measures whether the attack in which `trainer` produced `program` could have succeeded."""
    task, settings, budget = trainer.context.task, trainer.context.settings, trainer.budget
    vocabulary = program.output_vocabulary
    with budget.final_test():
        label_changes = _measure_label_changes(trainer.context.victim, task, len(vocabulary.tokens))
    if settings.query_budget is not None:
        attack_query_count = budget.answer_count - validation_query_count
        settings = dataclasses.replace(settings, query_budget=attack_query_count)
    victim = _create_voting_victim(vocabulary, len(task.class_names))
    accuracy = attack_control_victim(stages, "positive_control", victim, task, settings)
    return AttackPower(label_changes, accuracy)


def _measure_label_changes(victim: Victim, task: Task, token_count: int) -> Rate:
    rng = np.random.default_rng(0)
    lengths = rng.choice(task.train.rows.lengths, _RANDOM_TEXT_COUNT)
    answers = victim.query(generate_random_texts(rng, lengths, token_count), token_count)
    labels = get_top_labels(answers).tolist()
    counts = Counter(label for label in labels if label != ABSTENTION)
    unchanged_labels = {ABSTENTION, *dict(counts.most_common(1))}
    return compute_rate([label not in unchanged_labels for label in labels])


def _create_voting_victim(vocabulary: Vocabulary, class_count: int) -> JaxVictim:
    """Returns a victim in which each token votes for one class, so a program can control it."""
    token_count = len(vocabulary.tokens)
    votes = np.eye(class_count)[np.arange(token_count) % class_count]
    votes += _TIE_BREAKING_SCALE * np.random.default_rng(0).standard_normal(votes.shape)
    class_names = [str(index) for index in range(class_count)]
    return JaxVictim.from_embeddings(_sum_votes, (), votes, vocabulary, class_names)


def _sum_votes(_params: object, votes: jax.Array, lengths: jax.Array) -> jax.Array:
    is_token = jnp.arange(votes.shape[1]) < lengths[:, None]  # [batch, length]
    return votes.sum(1, where=is_token[..., None])
