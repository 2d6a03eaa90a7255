import dataclasses
import math

import pytest

from offlabel_core.errors import InputError
from offlabel_core.settings import Settings, build_grid, define_setting, get_varying_fields


@dataclasses.dataclass(frozen=True)
class ToySettings(Settings):
    rate: float = define_setting(0.5, "", sweep=True, above=0, at_most=1)
    sizes: tuple[int, ...] = define_setting((1,), "", at_least=1, below=1000)
    kind: str | None = define_setting(None, "", choices=("a", "b"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": 0}, "`rate` must be above 0, not 0"),
        ({"rate": 1.5}, "`rate` must be at most 1, not 1.5"),
        ({"rate": math.nan}, "`rate` must be finite"),
        ({"sizes": (1, 0)}, "`sizes` must be at least 1, not 0"),
        ({"sizes": (1000,)}, "`sizes` must be below 1,000"),
        ({"kind": "c"}, "Unknown `kind` 'c'; choose from a, b"),
    ],
)
def test_settings_invalid_value_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        ToySettings(**values)


def test_build_grid_two_fields_gives_every_combination():
    configs = build_grid(ToySettings(sizes=(3,)), rate=[0.1, 1], kind="ab")
    assert configs == [ToySettings(rate, (3,), kind) for rate in (0.1, 1) for kind in "ab"]


def test_get_varying_fields_ignores_repeated_values():
    configs = [ToySettings(), ToySettings(), ToySettings(kind="a")]
    assert get_varying_fields(configs) == ["kind"]
    assert get_varying_fields(configs[:2]) == []
