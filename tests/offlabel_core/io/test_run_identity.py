import dataclasses

import pytest

from offlabel_core.io.run_identity import RunIdentity
from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class ToySettings(Settings):
    rate: float = define_setting(0.5, "", sweep=True)
    sizes: tuple[int, ...] = define_setting((1, 2), "")
    steps: int | None = define_setting(4, "", extendable=True)
    colour: str = define_setting("red", "", affects_result=False)


def test_from_settings_prefixes_names_lists_sweeps_and_omits_irrelevant_fields():
    groups = {"toy": [ToySettings(), ToySettings(rate=2)], "victim_": ToySettings(steps=9)}
    identity = RunIdentity.from_settings("toy", groups, {"data": "abc"}, [], estimator_digest="def")
    assert identity.settings == {
        "experiment": "toy",
        "rate": [0.5, 2],
        "sizes": [1, 2],
        "victim_rate": 0.5,
        "victim_sizes": [1, 2],
        "data": "abc",
    }
    assert identity.limits == {"steps": 4, "victim_steps": 9}
    assert identity.find_changed_code(identity.code | {"the estimator": "x"}) == ["the estimator"]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"steps": 3}, []),
        ({"steps": None}, []),
        ({"steps": 5}, ["steps was 5 and is now 4"]),
        ({"rate": 0.1}, ["rate was 0.1 and is now 0.5"]),
    ],
)
def test_describe_setting_changes_permits_only_larger_limits(stored, expected):
    identity = RunIdentity.from_settings("toy", {"toy": ToySettings()}, {}, [])
    assert identity.describe_setting_changes(stored) == expected
