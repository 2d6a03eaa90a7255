"""`--experiment=spectral_comparison`: every source of spectra, on the same classes."""

import collections
import dataclasses
import functools
import itertools
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from experiments import interrupts
from experiments.options import RunOptions
from experiments.runs import create_progress_bar, open_run
from experiments.spectral import loading, summaries
from experiments.spectral.options import ComparisonConfig, SceneConfig
from offlabel_core.errors import require
from offlabel_core.io.run_identity import SettingsGroups
from offlabel_core.settings import build_grid
from spectral_gan.audit.options import MeasurementConfig
from spectral_gan.baselines import interpolate_errors, perturb_errors
from spectral_gan.data.scenes import Scene
from spectral_gan.evaluation.class_selection import find_large_classes
from spectral_gan.evaluation.measures import Entry, average_measures
from spectral_gan.settings import GanSettings, VictimSettings
from spectral_gan.study import Study, compute_scene_digest
from spectral_gan.training.generators import SpectrumGenerator
from spectral_gan.training.trainer import train
from spectral_gan.wgan.examples import Examples
from spectral_gan.wgan.train_step import GanState

_UNLIMITED_STEPS = 2**31 - 1


class _Snapshot(NamedTuple):
    """A generator at one point of training, and its cost up to that point."""

    generator: SpectrumGenerator
    seconds: float
    steps: int


def run_comparison(
    scene_config: SceneConfig,
    victim_settings: VictimSettings,
    options: RunOptions,
    comparison: ComparisonConfig,
    settings: GanSettings,
    measurement: MeasurementConfig,
) -> None:
    """Compares the sources for each seed, band count and victim. Finished cases are cached."""
    loading.require_reference_victims(*comparison.victims)
    scene, sample_count = loading.load_configured_scene(scene_config), measurement.num_samples
    binned_scenes = [scene.binned(count or scene.bands) for count in comparison.band_counts]
    cases = list(itertools.product(comparison.seeds, binned_scenes, comparison.victims))

    def measure_case(seed: int, binned_scene: Scene, victim: str) -> list[Entry]:
        study = loading.create_reference_study(binned_scene, victim_settings, victim, seed)
        seeded_settings = dataclasses.replace(settings, seed=seed)
        return [
            {"seed": seed, "bands": binned_scene.bands, "victim": victim, **entry}
            for entry in _compare_sources(study, comparison, seeded_settings, sample_count)
        ]

    # `settings` stays unresolved, as the default batch size differs between the generators here.
    groups: SettingsGroups = {
        "scene": scene_config,
        "victim_": victim_settings,
        "comparison": comparison,
        "gan": settings,
    }
    name, digest = ["spectral_comparison", scene.name], compute_scene_digest(scene)
    entries: list[Entry] = []
    with (
        open_run(options, name, groups, data=digest) as run,
        create_progress_bar("comparison", len(cases), unit="case") as progress_bar,
    ):
        for seed, binned_scene, victim in cases:
            key = victim, binned_scene.bands, seed, settings.resolve_preset().steps, sample_count
            compute = functools.partial(measure_case, seed, binned_scene, victim)
            entries += run.cache.get_or_compute("-".join(map(str, key)), compute)
            progress_bar.update()
        require(
            entries,
            "No large class has a victim accuracy from --least_accuracy to --most_accuracy; "
            "widen that range.",
        )
        run.save_results({"classes": entries}, _format_summary(entries))


def _compare_sources(
    study: Study, comparison: ComparisonConfig, settings: GanSettings, sample_count: int
) -> Iterator[Entry]:
    """Yields an entry for each source and class, or one description if a class lacks errors."""
    descriptions = {
        class_id: study.describe(class_id, settings)
        for class_id in find_large_classes(study)
        if comparison.least_accuracy <= study.compute_accuracy(class_id) <= comparison.most_accuracy
    }

    def measure_samples(source: str, class_id: int, samples: np.ndarray) -> Entry:
        return {"source": source, **descriptions[class_id], **study.measure(samples, class_id)}

    def measure_snapshot(source: str, class_id: int, snapshot: _Snapshot) -> Entry:
        samples = snapshot.generator.sample(sample_count, class_id)
        cost = {"seconds": snapshot.seconds, "steps": snapshot.steps}
        return {**measure_samples(source, class_id, samples), **cost}

    yield from (entry for entry in descriptions.values() if not entry["enough_errors"])
    class_ids = list(filter(study.has_enough_errors, descriptions))
    if not class_ids:
        return
    configs = build_grid(settings, target_class=class_ids)
    paper_settings = GanSettings(method="paper", steps=_UNLIMITED_STEPS, seed=settings.seed)
    paper_configs = build_grid(paper_settings, target_class=class_ids)
    time_factors = sorted(factor for factor in comparison.paper_times if factor > 0)

    # All classes share one set of examples for each method, and therefore one compiled program.
    start_time = time.perf_counter()
    examples = study.examples(configs)
    query_seconds = (time.perf_counter() - start_time) / len(class_ids)
    paper_examples = study.examples(paper_configs)

    for class_id, config, paper_config in zip(class_ids, configs, paper_configs, strict=True):
        snapshot = _train_to_last_step(study, config, examples)
        snapshot = snapshot._replace(seconds=snapshot.seconds + query_seconds)
        entry = measure_snapshot(settings.method, class_id, snapshot)
        yield entry

        time_limits = [factor * snapshot.seconds for factor in time_factors]
        snapshots = _train_to_time_limits(study, paper_config, paper_examples, time_limits)
        for factor, paper_snapshot in zip(time_factors, snapshots, strict=True):
            yield measure_snapshot(f"paper, {factor:g}x time", class_id, paper_snapshot)

        novelty = cast(float | None, entry["novelty"]) or 1.0
        untrained_samples = {
            "interpolation": interpolate_errors(study, class_id, sample_count),
            "noise": perturb_errors(study, class_id, sample_count, novelty),
            "real errors": study.get_misclassified_spectra(class_id, study.split.training),
        }
        for source, samples in untrained_samples.items():
            yield measure_samples(source, class_id, samples)
    if comparison.conditional:
        snapshot = _train_to_last_step(study, settings, study.examples(settings))
        yield from (measure_snapshot("conditional", class_id, snapshot) for class_id in class_ids)


def _train_with_timer(
    settings: GanSettings, examples: Examples
) -> Iterator[tuple[GanState, float]]:
    """Yields the state after each chunk, and the training time so far in seconds.

    That time is the step count times the median time per step, so a pause of the process does not
    count against either method.
    """
    step_times, step_count = [], 0
    for state, info in train(settings, examples):
        interrupts.raise_if_signalled()
        step_times.append(info["seconds"] / (info["step"] - step_count))
        step_count = info["step"]
        yield state, step_count * statistics.median(step_times)


def _take_snapshot(
    study: Study, settings: GanSettings, examples: Examples, state: GanState, seconds: float
) -> _Snapshot:
    """Builds the generator of `state`, and adds the time that this takes to `seconds`."""
    start_time = time.perf_counter()
    generator = study.generator(settings, examples, state)
    return _Snapshot(generator, seconds + time.perf_counter() - start_time, int(state.step))


def _train_to_last_step(study: Study, settings: GanSettings, examples: Examples) -> _Snapshot:
    [(state, seconds)] = collections.deque(_train_with_timer(settings, examples), maxlen=1)
    return _take_snapshot(study, settings, examples, state, seconds)


def _train_to_time_limits(
    study: Study, settings: GanSettings, examples: Examples, time_limits: Sequence[float]
) -> Iterator[_Snapshot]:
    """Yields a snapshot when training reaches each of the ascending `time_limits`, in seconds."""
    training, seconds = _train_with_timer(settings, examples), 0.0
    for time_limit in time_limits:
        while seconds < time_limit:
            state, seconds = next(training)
        yield _take_snapshot(study, settings, examples, state, seconds)


def _format_summary(entries: Sequence[Entry]) -> list[str]:
    """Averages over classes, and tabulates the mean and standard deviation over seeds."""
    keys = ["bands", "victim", "source"]
    columns = {**summaries.MEASURE_HEADINGS, "seconds": "seconds"}
    rated_entries = [entry for entry in entries if entry["enough_errors"]]
    seed_means = [
        {key: group[0][key] for key in keys} | average_measures(group, columns)
        for group in summaries.group_entries(rated_entries, [*keys, "seed"]).values()
    ]
    table = summaries.format_table(seed_means, keys, columns)
    return [*table, *summaries.format_error_shortages(entries)]
