import dataclasses

from experiments.help_text import format_flags, format_overview
from experiments.options import Experiment, Group
from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class ToySettings(Settings):
    rate: float = define_setting(0.1, "The rate.", sweep=True, above=0, at_most=1000)
    kind: str | None = define_setting(None, "The kind.", choices=("a", "b"))


EXPERIMENTS = {"toy": Experiment("Run a toy.", "", {"toy": Group(ToySettings, sweeps=True)})}


def test_format_overview_lists_experiments_without_flags():
    text = " ".join(format_overview(EXPERIMENTS).split())
    assert "--experiment=toy Run a toy." in text
    assert "--rate" not in text


def test_format_flags_shows_defaults_ranges_and_choices():
    assert " ".join(format_flags(EXPERIMENTS).split()).endswith(
        "--rate=0.1 The rate. Range: above 0 and at most 1,000. A comma-separated list runs a "
        "sweep. --kind The kind. One of: a, b."
    )
