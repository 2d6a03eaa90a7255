"""`--experiment=demo`: runs both methods on data that comes with the installed packages."""

import dataclasses

from experiments.options import RunOptions
from experiments.spectral.demo import run_demo as run_spectral_demo
from experiments.text import reprogram
from experiments.text.options import TextAttackConfig
from reprogramming.data.options import DataSettings
from reprogramming.settings import ClassifierSettings, ProgramSettings


def run(options: RunOptions) -> None:
    """Trains three programs and one GAN, each as a run of its own."""
    print("1. A CNN that classifies surnames by origin is reprogrammed to identify languages.")
    classifier = ClassifierSettings(size=128, steps=600)
    for estimator in "gumbel", "reinforce", "surrogate":
        programs = [ProgramSettings(estimator=estimator)]
        part_options = _create_part_options(options, estimator)
        reprogram.run_reprogram(
            TextAttackConfig(), DataSettings(), classifier, programs, part_options
        )
    print("2. A GAN generates Indian Pines spectra that a CNN misclassifies.")
    run_spectral_demo(_create_part_options(options, "spectral_gan"))


def _create_part_options(options: RunOptions, part: str) -> RunOptions:
    """Returns options for a subdirectory of the workdir, or for a default one under `demo`."""
    workdir = options.workdir / part if options.workdir else None
    return dataclasses.replace(
        options, workdir=workdir, runs_directory=options.runs_directory / "demo"
    )
