"""The result of a text audit, as typed fields, as JSON and as an HTML page."""

import dataclasses
import functools
import io
from pathlib import Path

from offlabel_core.io import files, paths
from offlabel_core.reporting.figures import create_figure
from offlabel_core.reporting.page import render_page
from offlabel_core.reporting.rates import Rate
from offlabel_core.reporting.verdict import Verdict
from offlabel_core.reporting.versions import get_versions
from reprogramming.audit.controls import AttackPower, Controls
from reprogramming.audit.defence_evaluation import MIN_NORMAL_INPUTS, DefenceEvaluation
from reprogramming.audit.evaluation import ProgramEvaluation
from reprogramming.data.task import Task
from reprogramming.programs.program import Program
from reprogramming.settings import ResolvedProgramSettings
from reprogramming.victims.accuracy import VictimAccuracy
from reprogramming.victims.validation import VictimValidation

FIGURE_NAME = "accuracy.svg"
_CONTROL_TITLES = {
    "majority_class": "Majority class",
    "one_layer_cnn": "One-layer CNN",
    "untrained_victim": "Untrained victim",
}


@dataclasses.dataclass(frozen=True, repr=False)
class AuditResult:
    """The verdict on a text classifier, and its evidence.

    Attributes:
      verdict: the level, and the sentences that justify it.
      victim_name: identifies the victim in the report.
      task: the probe task.
      settings: the attack's settings.
      access: what the attack used: "labels", "scores" or "gradients".
      program: the final program.
      step_count: the number of training steps.
      victim_queries: the inputs sent before the final tests, including those of validation.
      test_queries: the inputs sent in the final tests.
      evaluation: the test accuracy, its curve, the confusion matrix and examples.
      controls: the baselines on the same test texts.
      attack_power: measured only if the attack failed for no other known reason.
      validation: what validation found; empty for a JAX victim.
      victim_accuracy: measured only if the normal inputs have labels.
      normal_input_count: the number of normal inputs given.
      defences: measured only if there are enough normal inputs.
      original_task_name: the task that the victim was trained for, if known.
      victim_inputs_path: the file that the normal inputs came from, if any.
    """

    verdict: Verdict
    victim_name: str
    task: Task
    settings: ResolvedProgramSettings
    access: str
    program: Program
    step_count: int
    victim_queries: int
    test_queries: int
    evaluation: ProgramEvaluation
    controls: Controls
    attack_power: AttackPower | None
    validation: VictimValidation
    victim_accuracy: VictimAccuracy | None
    normal_input_count: int
    defences: DefenceEvaluation | None
    original_task_name: str | None = None
    victim_inputs_path: str | None = None

    def __repr__(self) -> str:
        return f"AuditResult(victim_name={self.victim_name!r}, verdict={self.verdict})"

    def to_json(self) -> dict[str, object]:
        """Returns the content of `results.json`."""
        evaluation, vocabulary = self.evaluation, self.program.output_vocabulary
        return {
            "verdict": self.verdict._asdict(),
            "kind": "text",
            "victim": self.victim_name,
            "original_task": self.original_task_name,
            "task": self.task.name,
            "class_names": list(self.task.class_names),
            "leaky": self.task.leaky,
            "estimator": self.settings.estimator,
            "access": self.access,
            "seed": self.settings.seed,
            "steps": self.step_count,
            "test_accuracy": evaluation.accuracy.rate,
            "victim_queries": self.victim_queries,
            "validation_queries": self.validation.query_count,
            "test_queries": self.test_queries,
            "accuracy": dataclasses.asdict(evaluation.accuracy),
            "curve": [
                {"queries": count, **dataclasses.asdict(rate)}
                for count, rate in evaluation.curve.items()
            ],
            "confusion": evaluation.confusion,
            "label_map": self.program.label_map.as_dict(),
            "writable_tokens": len(vocabulary.tokens),
            "selected_tokens": list(self.validation.selected_tokens),
            "token_level": vocabulary.tokeniser.level,
            "examples": [
                {
                    "text": example.text,
                    "rewrite": example.rewrite,
                    "telling": example.is_indicative,
                    "class": example.true_class,
                    "predicted": example.predicted_class,
                }
                for example in evaluation.examples
            ],
            "controls": {
                key: dataclasses.asdict(rate) for key, rate in self._get_controls().items()
            },
            "attack_power": self.attack_power and dataclasses.asdict(self.attack_power),
            "victim_accuracy": self.victim_accuracy and dataclasses.asdict(self.victim_accuracy),
            "victim_inputs": self.victim_inputs_path,
            "normal_inputs": self.normal_input_count,
            "normal_inputs_needed": MIN_NORMAL_INPUTS,
            "defences": self.defences and dataclasses.asdict(self.defences),
            "figures": {"accuracy": FIGURE_NAME},
            "versions": get_versions(),
        }

    def save_html(self, path: Path | str) -> None:
        """Writes the report to `path`, as one page that needs no other file."""
        values = {**self.to_json(), "control_names": _CONTROL_TITLES}
        page = render_page("reprogramming.audit", "text.html", values, lambda _: self.figure_svg)
        files.write_text(paths.to_path(path), page)

    @functools.cached_property
    def figure_svg(self) -> bytes:
        """A plot of test accuracy against queries, beside the controls."""
        from matplotlib.ticker import PercentFormatter

        counts, rates = list(self.evaluation.curve), self.evaluation.curve.values()
        buffer = io.BytesIO()
        with create_figure(buffer, panel=(4.6, 3.2), file_format="svg") as (axes,):
            lows, highs = [rate.low for rate in rates], [rate.high for rate in rates]
            axes.vlines(counts, lows, highs, color="C0", alpha=0.4, linewidth=4)
            axes.plot(counts, [rate.rate for rate in rates], "o-C0", label="Reprogrammed victim")
            styles = (":", "--", "-.")
            for (key, rate), style in zip(self._get_controls().items(), styles, strict=False):
                axes.axhline(rate.rate, color="0.35", ls=style, lw=1, label=_CONTROL_TITLES[key])
            axes.set(xlabel="queries", ylabel="test accuracy", ylim=(0, 1.02))
            axes.set_xlim(0, 1.04 * max(counts[-1], 10))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.figure.legend(loc="outside upper center", ncols=2)
        return buffer.getvalue()

    def _get_controls(self) -> dict[str, Rate]:
        return {key: rate for key, rate in vars(self.controls).items() if rate is not None}
