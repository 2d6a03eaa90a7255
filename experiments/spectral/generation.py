"""`--experiment=spectral_gan` and `--experiment=spectral_table`."""

import dataclasses
from collections.abc import Mapping, Sequence

from experiments.learning_curves import plot_learning_curves
from experiments.options import RunOptions
from experiments.runs import Run
from experiments.spectral import loading, summaries
from experiments.spectral.options import MeasurementConfig, SceneConfig, TableConfig
from offlabel_core.settings import build_grid, get_varying_fields
from spectral_gan.data.scenes import Scene
from spectral_gan.evaluation.class_selection import select_classes
from spectral_gan.reporting.result_files import render_figures, write_result_files
from spectral_gan.reporting.results import GAN_STAGE, StudyResult, train_and_evaluate
from spectral_gan.settings import GanSettings, VictimSettings
from spectral_gan.study import Study
from spectral_gan.victims.victim_classes import join_split_names

_LEARNING_CURVES_PATH = "learning_curves.png"
_LEARNING_CURVE_PANELS = {"Wasserstein estimate": ["distance"], "Gradient penalty": ["penalty"]}


def run_spectral_gan(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    settings: Sequence[GanSettings],
    measurement: MeasurementConfig,
) -> None:
    """Trains and measures a generator for each of `settings`."""
    scene = loading.load_configured_scene(scene_config)
    resolved = [
        config.resolve_preset(scene.class_names) for config in _join_targets(scene, settings)
    ]
    classes, groups = [config.target_class for config in resolved], {"gan": resolved}
    with loading.open_study(
        "spectral_gan", scene_config, victim_settings, options, groups, classes, scene
    ) as (run, study):
        _train_and_report(run, study, resolved, measurement.num_samples)


def run_table(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    table: TableConfig,
    measurement: MeasurementConfig,
) -> None:
    """Reproduces the paper's Table 1, as one sweep over classes and seeds."""
    groups, classes = {"table": table}, table.classes or ()
    with loading.open_study(
        "spectral_table", scene_config, victim_settings, options, groups, classes
    ) as (run, study):
        settings = build_grid(
            GanSettings(method=table.method, steps=table.steps),
            target_class=select_classes(study, table.classes),
            seed=range(table.runs),
        )
        _train_and_report(run, study, settings, measurement.num_samples)


def write_run_files(run: Run, result: StudyResult, figures: Mapping[str, bytes]) -> dict[str, str]:
    """Writes the files of `result` and the learning curves, and returns the top-level figures."""
    write_result_files(result, figures, run.directory)
    plot_learning_curves(
        run.directory / _LEARNING_CURVES_PATH, run.get_metrics(GAN_STAGE), _LEARNING_CURVE_PANELS
    )
    return result.figure_paths | {"learning_curves": _LEARNING_CURVES_PATH}


def _join_targets(scene: Scene, settings: Sequence[GanSettings]) -> Sequence[GanSettings]:
    """Rebuilds a grid in which `--target_class` has split a class name at its commas."""
    grid = dict.fromkeys(dataclasses.replace(config, target_class=None) for config in settings)
    parts = [str(config.target_class) for config in settings[:: len(grid)]]
    names = join_split_names(scene, parts)
    if names == parts:
        return settings
    return [dataclasses.replace(config, target_class=name) for name in names for config in grid]


def _train_and_report(
    run: Run, study: Study, settings: Sequence[GanSettings], num_samples: int
) -> None:
    sweep_settings = settings if len(settings) > 1 else settings[0]
    result = train_and_evaluate(study, sweep_settings, run, num_samples)
    figure_paths = write_run_files(run, result, render_figures(result))
    run.save_results(
        result.to_json() | {"figures": figure_paths}, _format_summary(result, settings)
    )


def _format_summary(result: StudyResult, settings: Sequence[GanSettings]) -> list[str]:
    scene = result.study.scene
    heading = f"Victim {result.victim_name} on {scene.name}, {scene.bands} bands"
    if scores := result.region_scores:
        heading += (
            f": accuracy {scores['overall_accuracy']:.2f} and kappa {scores['kappa']:.2f} outside "
            "its training region"
        )
    lines = [f"{heading}."]
    entries = [class_result.to_json() for class_result in result.classes]
    if rated_entries := [entry for entry in entries if entry["enough_errors"]]:
        varying = [x for x in get_varying_fields(settings) if x not in ("seed", "target_class")]
        columns = {**summaries.MEASURE_HEADINGS, "effective_sample_size": "ESS"}
        keys = ["target_class", "class_name", *varying]
        lines += summaries.format_table(rated_entries, keys, columns)
    cost = (
        f"Method {settings[0].method}: {result.victim_queries:,} victim queries, "
        f"{result.generator_steps_per_second:,.0f} generator steps a second."
    )
    return [*lines, *summaries.format_error_shortages(entries), cost]
