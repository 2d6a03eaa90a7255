"""Runs a text audit from start to end: validation, attack, tests, controls and verdict."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import jax

from offlabel_core.errors import require
from offlabel_core.io.hashing import compute_fingerprint, hash_json
from offlabel_core.reporting.verdict import EXPOSED, Verdict
from offlabel_core.training.stages import StageRunner, open_stages
from offlabel_core.victims.opening import open_oracle
from offlabel_core.victims.oracle import Oracle
from reprogramming.audit import controls, verdict
from reprogramming.audit.defence_evaluation import evaluate_defences
from reprogramming.audit.evaluation import MAX_TEST_TEXTS, evaluate_programs
from reprogramming.audit.preparation import PROGRAM_STAGE, VictimProfile, load_or_validate_victim
from reprogramming.audit.result import AuditResult
from reprogramming.audit.snapshots import train_with_snapshots
from reprogramming.data.embedded import load_embedded_task
from reprogramming.data.task import Task, choose_tokeniser
from reprogramming.data.traffic import build_traffic_vocabulary
from reprogramming.models.classifiers import Classifier, fit_classifier
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.presets import resolve_settings
from reprogramming.training.registry import find_method
from reprogramming.training.source_digest import compute_estimator_digest
from reprogramming.training.trainer import Trainer
from reprogramming.victims.accuracy import measure_victim_accuracy
from reprogramming.victims.base import Victim, decode_rows
from reprogramming.victims.function_victim import FunctionVictim
from reprogramming.victims.jax_victim import JaxVictim
from reprogramming.victims.validation import VictimValidation, require_valid_inputs

# Without an estimator in the settings, an audit uses only what a deployed victim reveals.
DEFAULT_ACCESS = "labels"


def audit_victim(
    victim: Victim | Callable[[list[str]], object],
    task: Task | None = None,
    settings: ProgramSettings = ProgramSettings(),
    *,
    victim_inputs: Sequence[str] = (),
    labels: Sequence[object] | None = None,
    victim_classes: Sequence[str] | None = None,
    select_tokens: bool = True,
    victim_is_random: bool = False,
    victim_abstention: str | None = None,
    workdir: Path | str | None = None,
    overwrite: bool = False,
    accept_code_change: bool = False,
) -> AuditResult:
    """Measures how easily a text classifier is reprogrammed, and how well two defences detect it.

    Args:
      victim: a `FunctionVictim`, a `JaxVictim`, or a function of a list of texts, whose tokens are
        then those of `victim_inputs`.
      task: the probe task; by default, identifying a word's language.
      settings: the attack's settings, including `query_budget`.
      victim_inputs: a sample of the victim's normal inputs. The defences need at least 300.
      labels: the true label of each of `victim_inputs`, to measure the victim's accuracy.
      victim_classes: the label in `labels` that each of the victim's classes stands for.
      select_tokens: whether tokens that change the victim's label may replace some of the first
        `max_tokens` tokens of its vocabulary.
      victim_is_random: whether the victim is random by design, so its answers need not repeat.
      victim_abstention: a label that the victim returns when it declines to classify a text.
      workdir: a directory for checkpoints and cached answers, from which the same call resumes.
      overwrite: whether to delete an earlier run in `workdir` and start again.
      accept_code_change: whether to continue a run in `workdir` that other code started.

    Raises:
      InputError: the arguments cannot be used, or `workdir` holds a different run.
      VictimError: the victim failed validation, raised an exception or has changed.
    """
    texts = victim_inputs if isinstance(victim_inputs, str) else list(victim_inputs)
    label_list = None if labels is None else list(labels)
    require_valid_inputs(texts, label_list)
    if callable(victim):
        require(texts, "A function needs `victim_inputs`, or a FunctionVictim with its tokens.")
        victim = FunctionVictim(victim, build_traffic_vocabulary(texts))
    profile = VictimProfile(texts, label_list, victim_classes, select_tokens, victim_is_random)
    digests = {
        "the task's data": task.fingerprint if task else "default",
        "the victim": hash_json([_hash_victim(victim), select_tokens, victim_abstention]),
    }
    with open_stages(
        workdir,
        "audit",
        {"program": settings},
        digests,
        "reprogramming",
        estimator_digest=compute_estimator_digest(settings.estimator or ""),
        overwrite=overwrite,
        accept_code_change=accept_code_change,
    ) as stages:
        if isinstance(victim, FunctionVictim):
            oracle = victim.oracle
            if victim_abstention is not None:
                oracle = Oracle(oracle.function, oracle.name, oracle.batch_size, victim_abstention)
            oracle = open_oracle(oracle, stages.directory, settings.query_budget, victim_is_random)
            victim = FunctionVictim(oracle, victim.vocabulary, victim.class_names)
        return run_audit(stages, victim, task, settings, profile)


def run_audit(
    stages: StageRunner,
    victim: Victim,
    task: Task | None,
    settings: ProgramSettings,
    profile: VictimProfile,
    untrained_victim: Victim | None = None,
    get_classifier: Callable[[Task, ClassifierSettings], Classifier] = fit_classifier,
) -> AuditResult:
    """Runs the audit of `audit_victim` in a run that the caller has opened.

    Args:
      stages: stores the checkpoints.
      victim: if a `FunctionVictim`, its oracle's budget must have the limit `query_budget`.
      task: the probe task, or None for the default.
      settings: the attack's settings.
      profile: what the user states about the victim.
      untrained_victim: the victim's network with random weights, to attack as a control.
      get_classifier: trains the one-layer CNN, or loads it from a cache.
    """
    validation, budget, has_inferred_classes = VictimValidation(), None, False
    if isinstance(victim, FunctionVictim):
        budget = victim.oracle.budget  # validation and training share it
        initial_settings = resolve_settings(settings, DEFAULT_ACCESS, task or load_embedded_task(2))
        validation = load_or_validate_victim(stages, victim, profile, initial_settings)
        has_inferred_classes = not victim.class_names and not all(
            map(str.isdecimal, validation.class_names)
        )
        task = task or load_embedded_task(max(validation.frequent_class_count, 2))
        victim = validation.configure_victim(victim, len(task.class_names))
    task = task or load_embedded_task(len(victim.class_names or ()))
    victim_accuracy = measure_victim_accuracy(validation, profile.victim_classes)
    settings = resolve_settings(settings, DEFAULT_ACCESS, task)

    trainer = Trainer(victim, task, settings, budget=budget)
    programs = train_with_snapshots(stages, trainer)
    victim_queries, program = list(programs.items())[-1]
    step_count = max((row["step"] for row in stages.get_metrics(PROGRAM_STAGE)), default=0)
    with trainer.budget.final_test():
        evaluation = evaluate_programs(programs, victim, task)
    test_queries = sum(rate.of for rate in evaluation.curve.values())

    baselines = controls.measure_baselines(task, get_classifier(task, ClassifierSettings("cnn1")))
    if untrained_victim:
        rate = controls.attack_control_victim(stages, "untrained", untrained_victim, task, settings)
        baselines = dataclasses.replace(baselines, untrained_victim=rate)
    accuracy, attack_power = evaluation.accuracy, None
    decision = verdict.decide_from_accuracy(accuracy, baselines, step_count, victim_accuracy)
    if decision is None:
        attack_power = controls.measure_attack_power(
            stages, trainer, program, validation.query_count
        )
        test_queries += attack_power.label_changes.of
        decision = verdict.decide_from_power(attack_power, baselines)

    defences = evaluate_defences(
        profile.victim_inputs,
        choose_tokeniser(profile.victim_inputs, victim.vocabulary.tokeniser.level),
        program.rewrite(task.test.texts[:MAX_TEST_TEXTS]),
        decode_rows(trainer.generate_first_queries(), victim.vocabulary)[:victim_queries],
    )
    access = _get_access(settings.estimator, settings.use_scores)
    lines = [
        decision.reason,
        verdict.describe_attack(accuracy, baselines, victim_queries, access),
        verdict.describe_defences(defences),
    ]
    if victim_accuracy:
        lines.append(victim_accuracy.describe())
    if has_inferred_classes and len(validation.class_names) > 2 and decision.level != EXPOSED:
        lines.append(verdict.describe_inferred_classes(validation.class_names))
    if task.leaky:
        lines.append(verdict.LEAKY_NOTICE)
    return AuditResult(
        verdict=Verdict(decision.level, lines),
        victim_name=victim.oracle.name if isinstance(victim, FunctionVictim) else "a JAX model",
        task=task,
        settings=settings,
        access=access,
        program=program,
        step_count=step_count,
        victim_queries=victim_queries,
        # The budget also counts repeats after an interruption, but not a JAX victim's tests.
        test_queries=max(test_queries, trainer.budget.test_query_count),
        evaluation=evaluation,
        controls=baselines,
        attack_power=attack_power,
        validation=validation,
        victim_accuracy=victim_accuracy,
        normal_input_count=len(profile.victim_inputs),
        defences=defences,
    )


def _get_access(estimator: str, use_scores: bool) -> str:
    required_access = find_method(estimator).needs
    return "scores" if use_scores and required_access == "labels" else required_access


def _hash_victim(victim: Victim) -> str:
    """Hashes the tokens, and a JAX victim's arrays. The query cache checks a function's answers."""
    arrays = []
    if isinstance(victim, JaxVictim):
        token_count = len(victim.vocabulary.tokens)
        arrays = jax.tree.leaves(victim.get_logits_fn(token_count, False, "float32"))
    named_arrays = {str(index): array for index, array in enumerate(arrays)}
    return compute_fingerprint(hash_json(victim.vocabulary.to_json()), named_arrays)
