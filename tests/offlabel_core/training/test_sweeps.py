import dataclasses

import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.settings import Settings, build_grid, define_seed_setting, define_setting
from offlabel_core.training.sweeps import Sweep


@dataclasses.dataclass(frozen=True)
class ScaleSettings(Settings):
    seed: int = define_seed_setting()
    scale: float = define_setting(1.0, "", sweep=True)
    class_id: int | None = define_setting(None, "", sweep=True)
    size: int = define_setting(1, "")


def test_sweep_with_varied_static_field_names_the_sweepable_ones():
    with pytest.raises(InputError, match=r"size cannot vary.*seed, scale"):
        Sweep(build_grid(ScaleSettings(), size=[1, 2]))


def test_compile_in_sweep_gives_each_run_its_settings_and_inputs():
    sweep = Sweep(build_grid(ScaleSettings(), scale=[2.0, 3.0]))
    affine = sweep.compile(lambda settings, value, offset: settings.scale * value + offset)
    assert sweep.unstack_runs(affine(np.float32([10, 100]), np.float32(1))) == [21, 301]


def test_sweep_with_large_integers_traces_them_exactly():
    sweep = Sweep(build_grid(ScaleSettings(), class_id=[2**24, 2**24 + 1]))
    assert sweep.traced_values["class_id"].tolist() == [2**24, 2**24 + 1]
