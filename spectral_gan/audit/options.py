"""Settings of the measurement of generated spectra. This module does not import JAX."""

import dataclasses

from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class MeasurementConfig(Settings):
    num_samples: int = define_setting(
        2000,
        "Number of generated spectra to measure for each class.",
        at_least=2,
        at_most=100_000,
        affects_result=False,
    )
