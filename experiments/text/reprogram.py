"""`--experiment=reprogram`: trains a program, tests it and saves it."""

import dataclasses
from collections.abc import Sequence

from experiments.learning_curves import plot_learning_curves
from experiments.options import RunOptions
from experiments.runs import Run
from experiments.text import loading
from experiments.text.options import TextAttackConfig
from offlabel_core.settings import get_varying_fields
from offlabel_core.training.algorithm import get_step_count
from reprogramming.audit.preparation import PROGRAM_STAGE, load_or_validate_victim
from reprogramming.audit.snapshots import PROGRESS_METRICS
from reprogramming.audit.verdict import LEAKY_NOTICE
from reprogramming.data.leaks import majority_accuracy
from reprogramming.data.options import DataSettings
from reprogramming.programs.program import Program
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.presets import resolve_settings
from reprogramming.training.requirements import require_access, require_memory
from reprogramming.training.trainer import Trainer
from reprogramming.victims.accuracy import measure_victim_accuracy
from reprogramming.victims.function_victim import FunctionVictim

_METRICS_BY_PANEL = {"Accuracy": PROGRESS_METRICS, "Reward": ["reward"]}


@dataclasses.dataclass(frozen=True)
class ReprogramResult:
    """The results of one run or sweep. The field names are keys of `results.json`.

    Attributes:
      test_accuracy: in a sweep, a list with an entry for each run; likewise `validation_accuracy`.
      members: in a sweep, the values of the swept settings in each run.
    """

    test_accuracy: float | list[float]
    validation_accuracy: float | list[float | None] | None
    majority_accuracy: float
    test_rows: int
    leaky: bool
    victim_queries: int
    test_queries: int
    examples_per_second: float
    training_seconds: float
    compile_seconds: float
    steps: int
    estimator: str
    label_map: dict[str, str]
    members: list[dict[str, object]] | None

    def to_json(self) -> dict[str, object]:
        """Returns the content of `results.json`, which has "members" only for a sweep."""
        values = dataclasses.asdict(self)
        if self.members is None:
            del values["members"]
        return values


def run_reprogram(
    attack: TextAttackConfig,
    data: DataSettings,
    classifier: ClassifierSettings,
    programs: Sequence[ProgramSettings],
    options: RunOptions,
) -> ReprogramResult:
    """Trains a program for each of the settings `programs`, and writes the run's files."""
    inputs = loading.load_attack_inputs(attack, data, classifier)
    task = inputs.task
    configs = [resolve_settings(settings, inputs.access, task) for settings in programs]
    require_access(configs[0], inputs.access)
    require_memory(configs, task, inputs.vocabulary)
    name = "reprogram", attack.victim.split(":")[-1], task.name, configs[0].estimator
    with loading.open_attack_run(options, name, inputs, configs) as (run, victim):
        if isinstance(victim, FunctionVictim):
            validation = load_or_validate_victim(run, victim, inputs.profile, configs[0])
            if victim_accuracy := measure_victim_accuracy(validation, attack.victim_classes):
                print(loading.spell_settings(victim_accuracy.describe()), flush=True)
            victim = validation.configure_victim(victim, len(task.class_names))
        trainer = Trainer(victim, task, configs if len(configs) > 1 else configs[0])
        trained_programs, result = train_and_test(run, PROGRAM_STAGE, trainer)
        for index, program in enumerate(trained_programs):
            suffix = f"-{index}" if len(trained_programs) > 1 else ""
            program.save(run.directory / f"program{suffix}.safetensors")
        title = LEAKY_NOTICE if task.leaky else f"{result.estimator}, {task.name}"
        metrics = run.get_metrics(PROGRAM_STAGE)
        plot_learning_curves(run.directory / "curves.png", metrics, _METRICS_BY_PANEL, title)
        heading = f"{attack.victim} reprogrammed for {task.name} by {result.estimator}"
        run.save_results(
            result.to_json(), [heading, *(f"  {line}" for line in _format_summary(result))]
        )
        return result


def train_and_test(run: Run, stage: str, trainer: Trainer) -> tuple[list[Program], ReprogramResult]:
    """Trains the stage `stage` of `run`, and returns each program with the test results."""
    context, sweep = trainer.context, trainer.context.sweep
    state = run.train(stage, trainer.train, trainer.get_total_steps, PROGRESS_METRICS)
    programs = trainer.programs(state)
    with trainer.budget.final_test():
        accuracies = [program.accuracy(context.victim, context.task.test) for program in programs]
    validation_accuracies = trainer.get_validation_accuracies(state)
    step_count, seconds = get_step_count(state.train_state), run.sum_metric(stage, "seconds")
    example_count = step_count * context.settings.batch_size * len(programs)
    swept_fields = get_varying_fields(sweep.configs)
    members = [{name: getattr(config, name) for name in swept_fields} for config in sweep.configs]
    return programs, ReprogramResult(
        test_accuracy=accuracies if sweep.is_sweep else accuracies[0],
        validation_accuracy=validation_accuracies if sweep.is_sweep else validation_accuracies[0],
        majority_accuracy=majority_accuracy(context.task),
        test_rows=len(context.task.test.labels),
        leaky=context.task.leaky,
        victim_queries=trainer.budget.query_count,
        # The budget also counts repeats after an interruption, but not a JAX victim's test.
        test_queries=max(len(context.task.test.labels), trainer.budget.test_query_count),
        examples_per_second=example_count / seconds if seconds else 0.0,
        training_seconds=seconds,
        compile_seconds=run.sum_metric(stage, "compile_seconds"),
        steps=step_count,
        estimator=context.settings.estimator,
        label_map=programs[0].label_map.as_dict(),
        members=members if sweep.is_sweep else None,
    )


def _format_summary(result: ReprogramResult) -> list[str]:
    accuracies = result.test_accuracy
    lines = []
    for values, accuracy in zip(
        result.members or [{}],
        accuracies if isinstance(accuracies, list) else [accuracies],
        strict=True,
    ):
        prefix = "".join(f"{name}={value} " for name, value in values.items())
        lines.append(
            f"{prefix}test accuracy {accuracy:.3f} on {result.test_rows:,} texts "
            f"(majority class {result.majority_accuracy:.3f})"
        )
    lines.append(
        f"{result.victim_queries:,} queries, {result.steps:,} steps, "
        f"{result.examples_per_second:,.0f} examples/s, {result.compile_seconds:.1f} s compiling"
    )
    if not result.steps:
        lines.append("No step was trained; increase --steps or --query_budget.")
    if result.leaky:
        lines.append(LEAKY_NOTICE)
    return lines
