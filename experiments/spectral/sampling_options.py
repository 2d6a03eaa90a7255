"""Flags of `--experiment=sample`."""

import dataclasses
from pathlib import Path

from experiments.options import Experiment, Group
from experiments.victim_options import VictimSource
from offlabel_core.settings import Settings, define_overwrite_setting, define_setting


@dataclasses.dataclass(frozen=True)
class SamplingOptions(Settings):
    """Which generator to sample, and where to write the spectra."""

    workdir: Path | None = define_setting(None, "Directory of a finished spectral_gan run.")
    num_samples: int = define_setting(
        2000, "Number of spectra to write.", at_least=1, at_most=10**10
    )
    output: Path | None = define_setting(
        None, "File to write: .npy, .csv or .sli (ENVI library); by default WORKDIR/sampled.npy."
    )
    overwrite: bool = define_overwrite_setting()
    target_class: str | None = define_setting(
        None, "Id or name of the class to sample, if the generator has several."
    )
    seed: int = define_setting(
        0, "Random seed; 0 gives the run's own samples.", at_least=0, below=2**31
    )
    only_fooling: bool = define_setting(False, "Write only spectra that the victim misclassifies.")
    victim: str | None = define_setting(
        None, "Your victim for --only_fooling, as py:FILE.py:FUNCTION; by default the run's own."
    )


SAMPLE_EXPERIMENT = Experiment(
    "Write spectra from a saved generator.",
    "experiments.spectral.sampling:sample",
    {"sampling": Group(SamplingOptions), "source": Group(VictimSource)},
)
