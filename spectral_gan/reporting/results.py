"""Trains generators for a study, and collects the measures of each class and run."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import numpy as np

from offlabel_core.settings import get_sweepable_fields
from offlabel_core.training.stages import StageRunner
from spectral_gan.evaluation import measures
from spectral_gan.settings import GanSettings
from spectral_gan.study import Study
from spectral_gan.training.generators import SpectrumGenerator

GAN_STAGE = "gan"


@dataclasses.dataclass(frozen=True, eq=False)
class ClassResult:
    """The result of one run on one class.

    Attributes:
      predicted: [num_samples] the victim's class ids for `generate_samples()`.
      directory: the location of its files, relative to the directory of the whole result.
      figure_paths: by figure name. In a sweep, only the first run of each class has figures.
    """

    class_id: int
    settings: GanSettings
    generator: SpectrumGenerator
    description: measures.ClassDescription
    measures: measures.SampleMeasures
    predicted: np.ndarray
    directory: PurePosixPath
    figure_paths: dict[str, str]

    @property
    def samples_path(self) -> str:
        return str(self.directory / "samples.npy")

    def generate_samples(self) -> np.ndarray:
        """Returns the measured samples [num_samples, bands], which are not kept in memory."""
        return self.generator.sample(len(self.predicted), self.class_id)

    def to_json(self) -> dict[str, object]:
        """Returns this result's entry in `classes` of `results.json`."""
        swept = {name: getattr(self.settings, name) for name in get_sweepable_fields(self.settings)}
        paths = {"samples": self.samples_path, "figures": self.figure_paths}
        return {**swept, **self.description, **self.measures, **paths}


@dataclasses.dataclass(frozen=True, eq=False)
class StudyResult:
    """The results of one run or a sweep.

    Attributes:
      generators: each run's generator, by its directory relative to that of the whole result.
      classes: one result for each class of each run, by descending valid fooling rate. Those
        without enough real errors come last.
      region_scores: None unless the victim is a reference victim.
      victim_queries: the number of spectra sent to the victim before the samples were measured.
    """

    study: Study
    generators: dict[PurePosixPath, SpectrumGenerator]
    classes: list[ClassResult]
    region_scores: measures.RegionScores | None
    victim_queries: int
    training_seconds: float
    compile_seconds: float
    generator_steps_per_second: float

    @property
    def victim_name(self) -> str:
        reference_victim = self.study.reference_victim
        return reference_victim.architecture if reference_victim else self.study.victim.oracle.name

    @property
    def figure_paths(self) -> dict[str, str]:
        """The scene's figure, and the class's figures if there is one class result, by name."""
        class_paths = self.classes[0].figure_paths if len(self.classes) == 1 else {}
        return class_paths | ({} if self.study.scene.positions is None else {"scene": "scene.png"})

    def to_json(self) -> dict[str, object]:
        """Returns the content of `results.json`.

        With one class result, its keys also appear at the top level. With several, the means of
        their measures do, over those that have enough real errors if any has.
        """
        study, settings = self.study, self.classes[0].settings
        entries = [result.to_json() for result in self.classes]
        rated_entries = [entry for entry in entries if entry["enough_errors"]] or entries
        return {
            **(entries[0] if len(entries) == 1 else measures.average_measures(rated_entries)),
            "scene": study.scene.name,
            "bands": study.scene.bands,
            "victim": self.victim_name,
            "method": settings.method,
            "victim_queries": self.victim_queries,
            "training_seconds": self.training_seconds,
            "compile_seconds": self.compile_seconds,
            "generator_steps_per_second": self.generator_steps_per_second,
            "skipped_classes": [
                {"target_class": i, "class_name": name, "pixels": len(study.get_spectra(i))}
                for i, name in study.scene.class_names.items()
                if i not in study.classes and settings.target_class is None
            ],
            **(self.region_scores or {}),
            "figures": self.figure_paths,
            "classes": entries,
        }


def train_and_evaluate(
    study: Study,
    settings: GanSettings | Sequence[GanSettings],
    runner: StageRunner,
    num_samples: int,
) -> StudyResult:
    """Trains a generator for each of `settings`, and measures `num_samples` of each class."""
    sweep = study.create_sweep(settings)
    # libsvm releases the GIL, so the fit overlaps the victim's queries and the compilation.
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(lambda: study.reference_classifier)
        generators = study.train_generators(settings, runner, GAN_STAGE)
        future.result()
    budget = study.victim.oracle.budget
    victim_queries = budget.query_count
    directories = [
        PurePosixPath(f"member-{index}" if sweep.is_sweep else "")
        for index in range(len(generators))
    ]
    results: list[ClassResult] = []
    with budget.final_test():
        for run in zip(sweep.configs, generators, directories, strict=True):
            for class_id in run[1].class_names:
                has_figures = all(result.class_id != class_id for result in results)
                results.append(_evaluate_class(study, *run, class_id, num_samples, has_figures))
    results.sort(
        key=lambda result: (
            not result.description["enough_errors"],
            -result.measures["valid_fooling_rate"],
        )
    )
    seconds, reference_victim = runner.sum_metric(GAN_STAGE, "seconds"), study.reference_victim
    step_count = len(generators) * sweep.first.steps
    return StudyResult(
        study,
        dict(zip(directories, generators, strict=True)),
        results,
        measures.measure_test_region(reference_victim, study) if reference_victim else None,
        victim_queries,
        seconds,
        runner.sum_metric(GAN_STAGE, "compile_seconds"),
        generator_steps_per_second=step_count / seconds if seconds else 0.0,
    )


def _evaluate_class(
    study: Study,
    settings: GanSettings,
    generator: SpectrumGenerator,
    directory: PurePosixPath,
    class_id: int,
    num_samples: int,
    has_figures: bool,
) -> ClassResult:
    if len(generator.class_names) > 1:
        directory /= f"class-{class_id}"
    figure_names = ["spectra"] if study.scene.positions is None else ["spectra", "maps"]
    samples = generator.sample(num_samples, class_id)
    predicted = study.victim(samples, class_id).class_ids
    return ClassResult(
        class_id,
        settings,
        generator,
        study.describe(class_id, settings),
        study.measure(samples, class_id, predicted),
        predicted,
        directory,
        {name: str(directory / f"{name}.png") for name in figure_names if has_figures},
    )
