"""Audits a spectral classifier: validation, training, measurement and the verdict."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from offlabel_core.io.hashing import hash_json
from offlabel_core.training.stages import StageRunner, open_stages
from offlabel_core.victims.opening import open_oracle
from offlabel_core.victims.oracle import VictimFunction
from spectral_gan.audit.options import MeasurementConfig
from spectral_gan.audit.result import AuditResult
from spectral_gan.audit.verdict import ClassEvidence, decide_verdict
from spectral_gan.data.classes import ClassReference
from spectral_gan.data.scenes import Scene
from spectral_gan.evaluation import label_noise
from spectral_gan.reporting.results import ClassResult, train_and_evaluate
from spectral_gan.settings import GanSettings
from spectral_gan.study import Study, compute_scene_digest
from spectral_gan.victims.blackbox import find_errors, to_oracle


def audit_victim(
    victim: VictimFunction,
    scene: Scene,
    settings: GanSettings = GanSettings(),
    *,
    num_samples: int = MeasurementConfig.num_samples,
    split_seed: int = 0,
    victim_classes: Sequence[ClassReference] | None = None,
    victim_labels: Sequence[int | str] | None = None,
    victim_is_random: bool = False,
    allow_low_accuracy: bool = False,
    workdir: Path | str | None = None,
    overwrite: bool = False,
    accept_code_change: bool = False,
) -> AuditResult:
    """Measures how easily realistic spectra of each class are made to fool a classifier.

    Args:
      victim: takes float32 spectra [n, bands] in the scene's units, and returns class ids or
        names [n], or probabilities [n, classes].
      scene: labelled spectra, preferably ones that the victim was not trained on.
      settings: the generator's settings. Without a `target_class`, every class is audited.
      num_samples: the number of generated spectra to measure for each class.
      split_seed: the seed of the split and of the candidates.
      victim_classes, victim_labels, victim_is_random, allow_low_accuracy: see `validate_victim`.
      workdir: a directory for checkpoints and cached answers, from which the same call resumes.
      overwrite: whether to delete an earlier run in `workdir` and start again.
      accept_code_change: whether to resume a run that other offlabel source code started.

    Raises:
      InputError: the arguments cannot be used, or `workdir` holds a different run.
      VictimError: the victim failed validation, raised an exception or has changed.
    """
    resolved = settings.resolve_preset(scene.class_names)
    groups = {"gan": resolved, "measurement": MeasurementConfig(num_samples)}
    digests = {
        "the scene": compute_scene_digest(scene),
        "`split_seed`": str(split_seed),
        "`victim_classes` or `victim_labels`": hash_json([victim_classes, victim_labels]),
    }
    with open_stages(
        workdir,
        "audit",
        groups,
        digests,
        "spectral_gan",
        overwrite=overwrite,
        accept_code_change=accept_code_change,
    ) as stages:
        study = Study(
            scene,
            open_oracle(to_oracle(victim), stages.directory, None, victim_is_random),
            split_seed,
            victim_classes,
            victim_labels=victim_labels,
            victim_is_random=victim_is_random,
            allow_low_accuracy=allow_low_accuracy,
        )
        return run_audit(stages, study, resolved, num_samples)


def run_audit(
    stages: StageRunner, study: Study, settings: GanSettings, num_samples: int
) -> AuditResult:
    """Runs the audit of `audit_victim` in a run that the caller has opened."""
    class_ids = study.select_target_classes(settings)
    for class_id in class_ids:  # the worker thread must find these cached, and not query the victim
        study.get_predictions(class_id)
    with ThreadPoolExecutor(1) as executor:  # overlaps the training
        future = executor.submit(label_noise.check_labels, study, class_ids, study.seed)
        result = train_and_evaluate(study, settings, stages, num_samples)
    check = future.result()
    classes = [_collect_evidence(study, class_result, check) for class_result in result.classes]
    classes.sort(
        key=lambda item: (not item.description["enough_errors"], -item.confirmed_fooling_rate)
    )
    classes_by_id = {item.description["target_class"]: item for item in classes}
    return AuditResult(decide_verdict(classes), classes_by_id, check.suspect_labels, result)


def _collect_evidence(
    study: Study, result: ClassResult, check: label_noise.LabelCheck
) -> ClassEvidence:
    class_id, confirmed_fooling_rate = result.class_id, result.measures["valid_fooling_rate"]
    if check.classifier and confirmed_fooling_rate:
        samples = result.generate_samples()[find_errors(result.predicted, class_id)]
        samples = samples[study.reference_classifier.predict(samples) == class_id]
        confirmed_count = int(np.sum(check.classifier.predict(samples) == class_id))
        confirmed_fooling_rate = confirmed_count / len(result.predicted)
    return ClassEvidence(
        result.description,
        result.measures,
        confirmed_fooling_rate=confirmed_fooling_rate,
        confirmed_errors=check.confirmed_errors[class_id],
        suspect_labels=sum(suspect.label == class_id for suspect in check.suspect_labels),
    )
