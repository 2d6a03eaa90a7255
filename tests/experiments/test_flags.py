import dataclasses
from pathlib import Path

import pytest

from experiments import flags
from experiments.options import Experiment, Group
from offlabel_core.errors import InputError
from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class ToySettings(Settings):
    rate: float = define_setting(0.1, "", sweep=True, above=0)
    sizes: tuple[int, ...] = define_setting((1, 2), "")
    file: Path | None = define_setting(None, "")
    kind: str = define_setting("a", "", choices=("a", "b"))
    quiet: bool = define_setting(True, "")
    classes: tuple[int | str, ...] | None = define_setting(None, "")


EXPERIMENTS = {
    "swept": Experiment("", "", {"toy": Group(ToySettings, sweeps=True, omit=("kind",))}),
    "single": Experiment("", "", {"toy": Group(ToySettings, prefix="toy_")}),
}


def read_toy_settings(name, *arguments):
    values = flags.parse_flags(EXPERIMENTS, arguments)
    return flags.read_settings(values, name, EXPERIMENTS[name])["toy"]


def test_read_settings_converts_types_and_expands_sweeps():
    assert read_toy_settings("single") == ToySettings()
    assert read_toy_settings("swept", "--rate=1,2e-3", "--sizes=3", "--noquiet") == [
        ToySettings(rate, (3,), quiet=False) for rate in (1, 0.002)
    ]
    assert read_toy_settings("single", "--toy_classes=-2,grass").classes == (-2, "grass")


def test_read_settings_path_is_absolute():
    assert read_toy_settings("single", "--toy_file=~/x").file == Path.home() / "x"
    assert read_toy_settings("single", "--toy_file=x").file == Path.cwd() / "x"


@pytest.mark.parametrize(
    ("name", "argument", "message"),
    [
        ("single", "--toy_rate=0", "--toy_rate must be above 0"),
        ("swept", "--rate=1,-1", "--rate must be above 0"),
        ("single", "--toy_rate=1,2", "--toy_rate must be a number"),
        ("single", "--toy_sizes=1.5", "--toy_sizes must be an integer"),
        ("single", "--toy_file=", "--toy_file needs a value"),
        ("single", "--toy_file=s3://bucket/x", "--toy_file: Unsupported URL"),
        ("single", "--toy_kind=c", "Unknown --toy_kind 'c'; choose from a, b"),
        ("single", "--toy_quiet=maybe", "^--toy_quiet must be true or false, not 'maybe'.$"),
        ("single", "--rate=1", "--rate does not apply to --experiment=single"),
        ("single", "toy_rate=1", "Unexpected argument 'toy_rate=1'"),
    ],
)
def test_read_settings_invalid_argument_is_named(name, argument, message):
    with pytest.raises(InputError, match=message):
        read_toy_settings(name, argument)


def test_spell_flags_rewrites_only_flags_of_experiment():
    message = flags.spell_flags("Give `rate`, `quiet=false` or `kind`.", EXPERIMENTS["swept"])
    assert message == "Give --rate, --quiet=false or `kind`."
