"""`--experiment=audit --scene=FILE`: the audit of a spectral classifier."""

import dataclasses

from experiments.options import RunOptions
from experiments.spectral import loading
from experiments.spectral.generation import write_run_files
from experiments.spectral.options import MeasurementConfig, SceneConfig, spell_settings
from offlabel_core.io import paths
from spectral_gan.audit import runner
from spectral_gan.settings import GanSettings, VictimSettings


def run_audit(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    settings: GanSettings,
    measurement: MeasurementConfig,
) -> None:
    """Audits the victim, and writes `audit.html` beside the files of a `spectral_gan` run."""
    scene = loading.load_configured_scene(scene_config)
    resolved = settings.resolve_preset(scene.class_names)
    with loading.open_study(
        "audit",
        scene_config,
        victim_settings,
        options,
        {"gan": resolved},
        [resolved.target_class],
        scene,
    ) as (run, study):
        audit = runner.run_audit(run, study, resolved, measurement.num_samples)
        verdict = audit.verdict._replace(lines=list(map(spell_settings, audit.verdict.lines)))
        audit = dataclasses.replace(audit, verdict=verdict)
        figure_paths = write_run_files(run, audit.study_result, audit.figures)
        page_path = run.directory / "audit.html"
        audit.save_html(page_path)
        summary = [f"{verdict.level}.", *verdict.lines, f"Report: {paths.format_path(page_path)}"]
        run.save_results(audit.to_json() | {"figures": figure_paths}, summary)
