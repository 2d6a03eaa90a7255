"""`--experiment=spectral_toy`: each weighting in two dimensions, and a GAN trained on it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from experiments.options import RunOptions
from experiments.runs import open_run
from experiments.spectral import summaries
from experiments.spectral.options import ToyConfig
from offlabel_core.reporting.figures import create_figure
from offlabel_core.settings import build_grid
from spectral_gan.data.scenes import Scene
from spectral_gan.settings import GanSettings
from spectral_gan.study import Study
from spectral_gan.training.generators import SpectrumGenerator
from spectral_gan.wgan import weighting

_TARGET_CLASS = 0
_POINTS_PER_CLASS = 500
_SAMPLE_COUNT = 2000
_PLOTTED_SAMPLE_COUNT = 400
_INVERSE_TEMPERATURES = 5.0, 8.0, 10.0, 15.0
# The victim predicts class 1 where `point @ _BOUNDARY_NORMAL > _BOUNDARY_OFFSET`.
_BOUNDARY_NORMAL = np.array([-0.6, 0.8])
_BOUNDARY_OFFSET = 1.2
_COLUMN_HEADINGS = {
    "effective_sample_size": "ESS",
    "weight_on_errors": "weight on errors",
    "fooling_rate": "fools",
}


class _WeightingResult(NamedTuple):
    """One weighting of the training points, and the GAN that was trained on it."""

    weighting: str
    effective_sample_size: float
    weight_on_errors: float
    fooling_rate: float
    weights: np.ndarray  # [training points]
    samples: np.ndarray  # [samples, 2]


def run_toy(toy: ToyConfig, options: RunOptions) -> None:
    """Reproduces the paper's Figures 1 to 7 on two Gaussian classes and a linear victim."""
    study = _create_study()
    # Dense networks replace the paper's, since a convolution needs more than two coordinates.
    settings = GanSettings(
        _TARGET_CLASS, method="paper", networks="dense", averaging=0.99, steps=toy.steps
    )
    sweeps = {
        "uniform": [dataclasses.replace(settings, weighting="uniform")],
        "hard": [dataclasses.replace(settings, weighting="hard")],
        "soft": build_grid(settings, w=_INVERSE_TEMPERATURES),
    }
    with open_run(options, ["spectral_toy"], {"toy": toy}) as run:
        results = []
        for stage, configs in sweeps.items():
            generators = study.train_generators(configs, run, stage)
            for config, generator in zip(configs, generators, strict=True):
                results.append(_measure_weighting(study, config, generator))
        _plot_weightings(run.directory / "toy.png", study, results)
        keys = ["weighting", *_COLUMN_HEADINGS]
        entries = [{key: getattr(result, key) for key in keys} for result in results]
        table = summaries.format_table(entries, ["weighting"], _COLUMN_HEADINGS)
        run.save_results({"weightings": entries}, table)


def _create_study() -> Study:
    labels = np.repeat([0, 1], _POINTS_PER_CLASS)
    means = 2 * _BOUNDARY_OFFSET * _BOUNDARY_NORMAL * labels[:, None]
    points = np.random.default_rng(0).normal(size=(len(labels), 2)) + means
    return Study(Scene(points, labels), _predict_probabilities, validate=False)


def _predict_probabilities(points: np.ndarray) -> np.ndarray:
    logits = 2 * (points @ _BOUNDARY_NORMAL - _BOUNDARY_OFFSET)
    return expit(np.stack([-logits, logits], axis=1))


def _measure_weighting(
    study: Study, settings: GanSettings, generator: SpectrumGenerator
) -> _WeightingResult:
    predictions = study.get_predictions(_TARGET_CLASS, study.split.training)
    scores, samples = predictions.error_scores, generator.sample(_SAMPLE_COUNT)
    weights = weighting.compute_host_weights(settings.resolve_preset(), scores, len(scores))
    is_soft = settings.weighting == "soft"
    return _WeightingResult(
        weighting=f"soft, w = {settings.w:g}" if is_soft else settings.weighting,
        effective_sample_size=float(weighting.effective_sample_size(weights)),
        weight_on_errors=float(weights[predictions.is_error].sum()),
        fooling_rate=float(study.victim(samples, _TARGET_CLASS).is_error.mean()),
        weights=weights,
        samples=samples,
    )


def _plot_weightings(path: Path, study: Study, results: Sequence[_WeightingResult]) -> None:
    """Draws a column for each weighting: weights as marker areas, and the GAN's samples."""
    points = study.get_spectra(_TARGET_CLASS, study.split.training)
    boundary_point = _BOUNDARY_OFFSET * _BOUNDARY_NORMAL
    boundary_slope = -_BOUNDARY_NORMAL[0] / _BOUNDARY_NORMAL[1]
    with create_figure(path, 2, len(results), panel=(1.9, 2.0)) as axes:
        for (top, bottom), result in zip(axes.reshape(2, -1).T, results, strict=True):
            top.scatter(*points.T, s=1200 * result.weights, color="C0", alpha=0.7, linewidths=0)
            top.set_title(result.weighting)
            samples = result.samples[:_PLOTTED_SAMPLE_COUNT]
            bottom.scatter(*samples.T, s=3, color="C1", linewidths=0)
            bottom.set_title(f"GAN: {result.fooling_rate:.0%} fool")
        for axis in axes:
            axis.scatter(*points.T, s=2, color="0.8", linewidths=0, zorder=0)
            axis.axline(boundary_point, slope=boundary_slope, color="k", linewidth=0.8)
            axis.set(xlim=(-4, 4), ylim=(-4, 4), xticks=[], yticks=[], aspect=1)
