"""Checks a victim on labelled spectra before it is attacked."""

import contextlib
import re
import shlex
from collections.abc import Sequence

import numpy as np

from offlabel_core.errors import VictimError, require
from offlabel_core.victims.oracle import Oracle, VictimFunction
from offlabel_core.victims.validation import check_consistency, require_varying_answers
from spectral_gan.data.classes import ClassReference, find_class_id
from spectral_gan.data.scenes import Scene
from spectral_gan.victims import class_matching
from spectral_gan.victims.blackbox import BlackBox, find_label_class, to_oracle
from spectral_gan.victims.class_matching import Assignment, LabelledOutputs
from spectral_gan.victims.victim_classes import resolve_victim_classes

_PROBE_SIZE = 400  # spectra in all, unless that leaves a class fewer than _MIN_CLASS_PROBE_SIZE
_MIN_CLASS_PROBE_SIZE = 40
_REPEAT_COUNT = 32
_MAX_SUSPECT_ACCURACY = 0.9  # below this, the file's stored numbers are tried too
_UNIT_FACTORS = 1e4, 1e-4, 100, 0.01  # reflectance as a fraction, in percent, or times 10,000


def validate_victim(
    victim: VictimFunction,
    scene: Scene,
    mask: np.ndarray | None = None,
    *,
    victim_classes: Sequence[ClassReference] | None = None,
    victim_labels: Sequence[int | str] | None = None,
    victim_is_random: bool = False,
    allow_low_accuracy: bool = False,
) -> BlackBox:
    """Queries `victim` with some spectra of each class, and returns it if its answers are usable.

    Args:
      victim: takes float32 spectra [n, bands] in the scene's units.
      mask: [pixels] the spectra that may be sent; by default all.
      victim_classes: the ids or names of the victim's classes, in the order of its probability
        columns. The default is its `classes_`, or else the scene's classes in ascending id order.
      victim_labels: the label that the victim returns for each of those classes, if its labels are
        neither their ids nor their names.
      victim_is_random: accept answers that differ between calls.
      allow_low_accuracy: accept a victim that is near chance, or that is more accurate with other
        units or another order of classes.

    Raises:
      VictimError: the answers do not repeat, depend on the batch, never change, or do not match
        the labels. The message names the settings that match the labels, if there are any.
    """
    oracle = to_oracle(victim)
    rows = _select_probe_rows(scene, mask)
    validator = _Validator(oracle, scene, rows, victim_classes, victim_labels)
    try:
        return validator.validate_answers(victim_is_random, allow_low_accuracy)
    except VictimError:
        oracle.discard_new_cache()
        raise


def _select_probe_rows(scene: Scene, mask: np.ndarray | None) -> np.ndarray:
    """Returns random rows of each class. They are grouped by class, as later batches are."""
    rng = np.random.default_rng(0)
    count = max(_PROBE_SIZE // len(scene.classes), _MIN_CLASS_PROBE_SIZE)
    rows = rng.permutation(len(scene.labels) if mask is None else np.flatnonzero(mask))
    labels = scene.labels[rows]
    return np.concatenate([rows[labels == class_id][:count] for class_id in scene.classes])


class _Validator:
    """One victim, its declared classes, and the labelled spectra on which it is checked."""

    def __init__(
        self,
        oracle: Oracle,
        scene: Scene,
        rows: np.ndarray,
        victim_classes: Sequence[ClassReference] | None,
        victim_labels: Sequence[int | str] | None,
    ) -> None:
        self.oracle, self.scene = oracle, scene
        self.spectra, self.labels = scene.spectra[rows], scene.labels[rows]
        self.victim_classes, self.victim_labels = victim_classes, victim_labels
        self.create_black_box()  # rejects invalid settings before the first query

    def create_black_box(self) -> BlackBox:
        # Some victims declare their classes only in their answers.
        declared_labels = self.oracle.class_names if self.victim_labels is None else None
        class_names = resolve_victim_classes(self.scene, self.victim_classes, declared_labels)
        return BlackBox(self.oracle, class_names, self.victim_labels)

    def validate_answers(self, victim_is_random: bool, allow_low_accuracy: bool) -> BlackBox:
        try:
            answers = self.oracle(self.spectra)
        except VictimError:
            self.reject_if_stored_units_fit("fails on the scene's spectra")
            raise
        require(
            answers.ndim == 1 or self.victim_labels is None,
            f"The victim {self.oracle.name} returns probabilities; drop `victim_labels`, and give "
            "the order of its columns in `victim_classes`.",
        )
        if not victim_is_random:
            check_consistency(self.oracle, self.spectra, answers, _REPEAT_COUNT)
        if answers.ndim == 2:
            self.oracle.require_probabilities(answers)
        if not allow_low_accuracy:
            self.check_accuracy(answers)
        return self.require_decodable_answers(answers)

    def require_decodable_answers(self, answers: np.ndarray) -> BlackBox:
        require_varying_answers(self.oracle, answers)
        black_box = self.create_black_box()
        black_box.decode_answers(answers)
        return black_box

    def check_accuracy(self, answers: np.ndarray) -> None:
        """Raises `VictimError` unless the declared classes and the units match the labels."""
        probe = LabelledOutputs.from_answers(answers, self.labels)
        declared = self.get_declared_assignment(probe)
        mismatch = self.describe_mismatch(probe, declared)
        accuracy = probe.compute_accuracy(declared)
        if mismatch is None:
            if accuracy < _MAX_SUSPECT_ACCURACY:
                self.reject_if_stored_units_fit(_describe_accuracy(accuracy), accuracy)
            return
        inferred = class_matching.infer_assignment(probe, self.scene.class_names, declared)
        if inferred is not None:
            inferred_accuracy = probe.compute_accuracy(inferred)
            if inferred_accuracy < _MAX_SUSPECT_ACCURACY:
                self.reject_if_stored_units_fit(mismatch, inferred_accuracy)
            settings = self.format_settings(probe, inferred)
            remedy = f"give {settings}, with which its accuracy is {inferred_accuracy:.0%}"
            if set(inferred.values()) < set(declared.values()):
                remedy += " on those classes, and the others are skipped"
            if inferred.items() <= declared.items() or inferred_accuracy < _MAX_SUSPECT_ACCURACY:
                remedy += "; or `allow_low_accuracy=true` if its classes are already right"
            raise self.oracle.create_error(mismatch, remedy)
        self.reject_if_stored_units_fit(mismatch)
        self.reject_if_rescaled_units_fit(mismatch)
        self.require_decodable_answers(answers)
        raise self.oracle.create_error(
            f"{mismatch}, and no other class order or units make it much better than chance",
            "check that it takes the scene's bands and units, or give `allow_low_accuracy=true`",
        )

    def get_declared_assignment(self, probe: LabelledOutputs) -> Assignment:
        """Returns the scene's class for each output, according to the settings."""
        black_box = self.create_black_box()
        class_ids = black_box.classes.tolist()
        if probe.column_count is None:
            found = {output: black_box.find_label_class(output) for output in probe.list_outputs()}
            labels = zip(black_box.labels or map(str, class_ids), class_ids, strict=True)
            found = {label: i for label, i in labels if i not in found.values()} | found
        elif probe.column_count == len(class_ids):
            found = dict(zip(probe.list_outputs(), class_ids, strict=True))
        else:
            found = {}
        return {
            output: class_id
            for output, class_id in found.items()
            if class_id is not None and class_id in self.scene.class_names
        }

    def describe_mismatch(self, probe: LabelledOutputs, declared: Assignment) -> str | None:
        """Returns how the outputs contradict the declared classes, or None if they do not."""
        black_box = self.create_black_box()
        if probe.column_count is None:
            for label in probe.list_outputs():
                if black_box.find_label_class(label) is None:
                    return f"returned the unknown class {label[:40]!r}"
        elif probe.column_count != len(black_box.classes):
            return f"returned {probe.column_count} columns for {len(black_box.classes)} classes"
        if class_matching.is_plausible(probe, declared, self.scene.labels):
            return None
        return _describe_accuracy(probe.compute_accuracy(declared))

    def reject_if_stored_units_fit(self, cause: str, accuracy: float = 0) -> None:
        """Raises `VictimError` if the victim is clearly more accurate on the stored numbers."""
        if self.scene.stored_units is None:
            return
        fit = self.fit_other_units(self.scene.stored_units.convert_to_stored(self.spectra))
        if fit is not None and fit[0] > (1 + 2 * accuracy) / 3:  # a third fewer errors
            settings = f"`as_stored=true` {fit[1]}".strip()
            raise self.oracle.create_error(
                cause,
                f"give {settings}, since its accuracy on the file's stored numbers is {fit[0]:.0%}",
            )

    def reject_if_rescaled_units_fit(self, cause: str) -> None:
        for factor in _UNIT_FACTORS:
            if fit := self.fit_other_units(self.spectra * factor):
                remedy = f"multiply its input by {factor:g} in your function"
                if factor < 1:
                    remedy += " (or drop `as_stored`, if you gave it)"
                if fit[1]:
                    remedy += f" and give {fit[1]}"
                raise self.oracle.create_error(
                    cause, f"{remedy}, with which its accuracy is {fit[0]:.0%}"
                )

    def fit_other_units(self, spectra: np.ndarray) -> tuple[float, str] | None:
        """Returns the accuracy on `spectra` and any class settings that it needs, or None."""
        with contextlib.suppress(VictimError):
            answers = self.oracle(spectra.astype(np.float32))
            probe = LabelledOutputs.from_answers(answers, self.labels)
            declared = self.get_declared_assignment(probe)
            inferred = class_matching.infer_assignment(probe, self.scene.class_names, declared)
            if inferred is not None:
                if self.describe_mismatch(probe, declared) is None:
                    return probe.compute_accuracy(declared), ""
                return probe.compute_accuracy(inferred), self.format_settings(probe, inferred)
        return None

    def format_settings(self, probe: LabelledOutputs, assignment: Assignment) -> str:
        """Returns the `victim_classes` and `victim_labels` settings that declare `assignment`."""
        outputs = probe.list_outputs()
        needs_labels = False
        if probe.column_count is None:
            outputs = list(dict.fromkeys([*assignment, *outputs]))
            needs_labels = self.victim_labels is not None or any(
                find_label_class(self.scene.class_names, output) != assignment.get(output)
                for output in outputs
            )
        classes = []
        for index, output in enumerate(outputs):
            if output in assignment:
                classes.append(self.format_class(assignment[output]))
            elif probe.column_count is None and not needs_labels:
                classes.append(output)
            else:
                classes.append(f"other_{index}")
        if not needs_labels:
            return _format_list("victim_classes", list(dict.fromkeys(classes)))
        return (
            _format_list("victim_classes", classes) + " " + _format_list("victim_labels", outputs)
        )

    def format_class(self, class_id: int) -> str:
        """Returns the class's name if it is unique and needs no quoting, and otherwise its id."""
        names, name = self.scene.class_names, self.scene.class_names[class_id]
        is_unique = sum(other == name for other in names.values()) == 1
        is_id_shadowed = find_class_id(names, str(class_id)) != class_id
        return (
            name if is_unique and (is_id_shadowed or re.fullmatch(r"\w+", name)) else str(class_id)
        )


def _describe_accuracy(accuracy: float) -> str:
    return f"has an accuracy of only {accuracy:.0%} on a sample of the labelled spectra"


def _format_list(setting: str, values: Sequence[str]) -> str:
    return f"`{setting}={shlex.quote(','.join(values))}`"
