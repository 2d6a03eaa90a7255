"""Loads the task and the victim that the flags of a text attack describe, and opens its run."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax

from experiments import user_victims
from experiments.flags import spell_flags
from experiments.options import RunOptions
from experiments.runs import Run, open_run
from experiments.text.options import EXPERIMENTS, TextAttackConfig
from experiments.victim_cache import Fit, load_or_train_victim
from offlabel_core.errors import require
from offlabel_core.io.hashing import hash_json
from offlabel_core.io.run_identity import SettingsGroups
from offlabel_core.training import devices
from reprogramming.audit.preparation import VictimProfile
from reprogramming.data.catalogue import load_task
from reprogramming.data.embedded import load_embedded_task
from reprogramming.data.options import DataSettings
from reprogramming.data.task import Task
from reprogramming.data.traffic import (
    Traffic,
    build_traffic_vocabulary,
    read_traffic,
    read_vocabulary,
)
from reprogramming.data.vocabulary import Vocabulary
from reprogramming.models.classifiers import Classifier, ClassifierTrainer
from reprogramming.settings import ARCHITECTURES, ClassifierSettings, ResolvedProgramSettings
from reprogramming.training.requirements import require_single_run
from reprogramming.training.source_digest import compute_estimator_digest
from reprogramming.victims.base import Victim
from reprogramming.victims.function_victim import FunctionVictim
from reprogramming.victims.jax_victim import JaxVictim


@dataclasses.dataclass(frozen=True)
class AttackInputs:
    """The settings and data of an attack, which are loaded before its run is opened.

    Attributes:
      classifier: the training settings of a built-in victim.
      task: the adversarial task.
      original_task: the task of a built-in victim; None for a user's victim.
      vocabulary: the victim's tokens.
      traffic: the contents of `--victim_inputs`.
    """

    attack: TextAttackConfig
    data: DataSettings
    classifier: ClassifierSettings
    task: Task
    original_task: Task | None
    vocabulary: Vocabulary
    traffic: Traffic | None

    @property
    def access(self) -> str:
        """The most that the victim can offer an estimator."""
        return "gradients" if self.original_task else FunctionVictim.access

    @property
    def data_digests(self) -> dict[str, str]:
        """The digests of the data that identify a run."""
        if self.original_task:
            victim_digest = self.original_task.fingerprint
        else:
            victim_digest = hash_json([self.vocabulary.to_json(), self.profile.select_tokens])[:16]
        return {"the task's data": self.task.fingerprint, "the victim's data": victim_digest}

    @property
    def profile(self) -> VictimProfile:
        """What the flags state about the victim."""
        texts: Sequence[str] = ()
        if self.traffic:
            texts = self.traffic.texts
        elif task := self.original_task:
            texts = [*task.train.texts, *task.validation.texts, *task.test.texts]
        return VictimProfile(
            victim_inputs=texts,
            labels=self.traffic.labels if self.traffic else None,
            victim_classes=self.attack.victim_classes,
            select_tokens=not self.attack.victim_vocabulary,
            victim_is_random=self.attack.victim_is_random,
        )

    def load_builtin_victim(self, run_directory: Path) -> JaxVictim:
        """Returns the built-in victim, after training it unless it is cached."""
        assert self.original_task is not None
        classifier = load_reference_classifier(self.original_task, self.classifier, run_directory)
        return classifier.as_victim()


def load_attack_inputs(
    attack: TextAttackConfig, data: DataSettings, classifier: ClassifierSettings
) -> AttackInputs:
    """Checks the flags, loads the data, and prints one line on each input that it read."""
    is_user_victim = user_victims.is_user_victim(attack.victim)
    if is_user_victim:
        _require_user_victim_flags(attack, classifier)
    else:
        _require_builtin_victim_flags(attack)
    traffic = read_traffic(attack.victim_inputs, data) if attack.victim_inputs else None
    original_task = None
    if is_user_victim:
        vocabulary = _load_user_vocabulary(attack, data, traffic)
        task = load_task(attack.adversarial_task or "words2", data)
    else:
        classifier = dataclasses.replace(classifier, architecture=attack.victim)
        original_task = load_task(attack.original_task, data)
        vocabulary = original_task.vocabulary
        task = _load_task_for_builtin_victim(attack.adversarial_task, data, original_task)
    for source in traffic, original_task, task if attack.adversarial_task else None:
        if source:
            print(spell_settings(source.description), file=sys.stderr)
    return AttackInputs(attack, data, classifier, task, original_task, vocabulary, traffic)


@contextlib.contextmanager
def open_attack_run(
    options: RunOptions,
    name: Sequence[object],
    inputs: AttackInputs,
    configs: Sequence[ResolvedProgramSettings],
) -> Iterator[tuple[Run, Victim]]:
    """Opens the run that trains a program for each of `configs`, and yields it with the victim."""
    attack, settings = inputs.attack, configs[0]
    groups: SettingsGroups = {
        "attack": attack,
        "data": inputs.data,
        "victim_": inputs.classifier,
        "programs": configs,
    }
    estimator_digest = compute_estimator_digest(settings.estimator)
    if inputs.original_task:
        with open_run(options, name, groups, 0, estimator_digest, **inputs.data_digests) as run:
            yield run, inputs.load_builtin_victim(run.directory)
        return
    require_single_run(is_sweep=len(configs) > 1)  # before validation sends any query
    with user_victims.open_victim_run(
        options,
        name,
        groups,
        attack.victim,
        attack,
        settings.query_budget,
        estimator_digest,
        **inputs.data_digests,
    ) as (run, oracle):
        yield run, FunctionVictim(oracle, inputs.vocabulary)


def load_reference_classifier(
    task: Task, settings: ClassifierSettings, run_directory: Path | None = None
) -> Classifier:
    """Returns the cached classifier of these settings and data, after training it if necessary."""

    def train_classifier(fit: Fit) -> Classifier:
        mesh = devices.select_mesh(1, settings.batch_size, jax.local_devices())
        trainer = ClassifierTrainer(task, settings, mesh)
        return trainer.get_best_classifier(fit(trainer.train, trainer.total_steps))

    digest = hash_json([dataclasses.asdict(settings), task.fingerprint])
    name = f"text-{settings.architecture}-{digest[:16]}"
    return load_or_train_victim(
        name, Classifier.load, train_classifier, run_directory, ClassifierTrainer
    )


def spell_settings(message: str) -> str:
    """Rewrites the settings that a library's `message` names as the flags of a text attack."""
    return spell_flags(message, EXPERIMENTS["reprogram"])


def _require_user_victim_flags(attack: TextAttackConfig, classifier: ClassifierSettings) -> None:
    user_victims.reject_reference_flags(attack.victim, classifier)
    require(
        attack.original_task == TextAttackConfig.original_task,
        f"--original_task is what a built-in victim learns; for {attack.victim}, give a sample of "
        "its normal inputs as --victim_inputs.",
    )


def _require_builtin_victim_flags(attack: TextAttackConfig) -> None:
    require(
        attack.victim in ARCHITECTURES,
        f"Unknown victim {attack.victim!r}; choose from {', '.join(ARCHITECTURES)}, "
        "py:FILE.py:FUNCTION or hf:NAME_OR_DIRECTORY.",
    )
    for flag in "victim_vocabulary", "victim_classes", "victim_abstention", "victim_is_random":
        require(not getattr(attack, flag), f"--{flag} is for a py: or hf: victim; remove it.")


def _load_task_for_builtin_victim(name: str | None, data: DataSettings, original: Task) -> Task:
    class_count = len(original.class_names)
    task = load_task(name, data) if name else load_embedded_task(class_count)
    require(
        len(task.class_names) <= class_count,
        f"{task.name} has {len(task.class_names)} classes but a victim for {original.name} has "
        f"only {class_count}; choose a task with fewer.",
    )
    return task


def _load_user_vocabulary(
    attack: TextAttackConfig, data: DataSettings, traffic: Traffic | None
) -> Vocabulary:
    if attack.victim_vocabulary:
        vocabulary = read_vocabulary(attack.victim_vocabulary, data)
        source = attack.victim_vocabulary.name
    elif traffic and not attack.victim.startswith("hf:"):
        return build_traffic_vocabulary(traffic.texts, data.token_level)
    else:
        vocabulary, source = user_victims.load_default_vocabulary(attack.victim), attack.victim
    print(
        f"Read {len(vocabulary.tokens):,} {vocabulary.tokeniser.level}s from {source}.",
        file=sys.stderr,
    )
    return vocabulary
