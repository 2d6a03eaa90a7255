import dataclasses

import pytest

from offlabel_core.errors import InputError
from reprogramming.settings import ProgramSettings, ResolvedProgramSettings


@pytest.mark.parametrize("name", ["temperature", "final_temperature"])
def test_temperature_of_zero_is_refused_under_its_own_name(name):
    with pytest.raises(InputError, match=f"^`{name}` must be at least"):
        ProgramSettings(**{name: 0})


def test_resolved_settings_require_every_field_that_can_be_unset():
    unset_names = {name for name, value in vars(ProgramSettings()).items() if value is None}
    required_names = {
        field.name
        for field in dataclasses.fields(ResolvedProgramSettings)
        if field.default is dataclasses.MISSING
    }
    assert unset_names - required_names == {"fixed_length", "query_budget"}
