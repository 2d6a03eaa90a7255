"""`--experiment=audit`: the audit of a text classifier."""

import dataclasses

from experiments.options import RunOptions
from experiments.text import loading
from experiments.text.options import TextAttackConfig
from offlabel_core.io import files, paths
from reprogramming.audit import runner
from reprogramming.audit.result import FIGURE_NAME
from reprogramming.data.options import DataSettings
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.presets import resolve_settings
from reprogramming.training.requirements import require_access


def run_audit(
    attack: TextAttackConfig,
    data: DataSettings,
    classifier: ClassifierSettings,
    program: ProgramSettings,
    options: RunOptions,
) -> None:
    """Audits the victim, and writes `audit.html`, `results.json` and the final program."""
    inputs = loading.load_attack_inputs(attack, data, classifier)
    settings = resolve_settings(program, runner.DEFAULT_ACCESS, inputs.task)
    require_access(settings, inputs.access)
    name = "audit", attack.victim.split(":")[-1]
    with loading.open_attack_run(options, name, inputs, [settings]) as (run, victim):
        untrained_victim = None
        if inputs.original_task:
            untrained = dataclasses.replace(inputs.classifier, steps=0)
            network = loading.load_reference_classifier(inputs.original_task, untrained)
            untrained_victim = network.as_victim()
        result = runner.run_audit(
            run,
            victim,
            inputs.task if attack.adversarial_task else None,
            settings,
            inputs.profile,
            untrained_victim,
            loading.load_reference_classifier,
        )
        lines = list(map(loading.spell_settings, result.verdict.lines))
        inputs_path = attack.victim_inputs
        result = dataclasses.replace(
            result,
            verdict=result.verdict._replace(lines=lines),
            victim_name=attack.victim,
            original_task_name=inputs.original_task.name if inputs.original_task else None,
            victim_inputs_path=paths.format_path(inputs_path) if inputs_path else None,
        )
        page_path = run.directory / "audit.html"
        result.program.save(run.directory / "program.safetensors")
        result.save_html(page_path)
        files.write_bytes(run.directory / FIGURE_NAME, result.figure_svg)
        summary = [f"{result.verdict.level}.", *lines, f"Report: {paths.format_path(page_path)}"]
        run.save_results(result.to_json(), summary)
