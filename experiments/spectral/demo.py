"""The spectral part of the demo."""

from experiments.options import RunOptions
from experiments.spectral.generation import run_spectral_gan
from experiments.spectral.options import MeasurementConfig, SceneConfig
from spectral_gan.settings import GanSettings, VictimSettings


def run_demo(options: RunOptions) -> None:
    """Generates spectra of one Indian Pines class that the reference CNN misclassifies."""
    settings = [GanSettings(target_class=2)]
    run_spectral_gan(
        SceneConfig(bands=48), VictimSettings(), options, settings, MeasurementConfig()
    )
