import dataclasses

import pytest

from offlabel_core.errors import InputError
from offlabel_core.settings import build_grid
from spectral_gan.settings import GanSettings

PAPER_VALUES = {
    "networks": "convolutional",
    "cap": 1.0,
    "candidates": 0,
    "negative_share": 0.0,
    "steps": 2000,
    "critic_steps": 5,
    "learning_rate": 0.002,
    "decay_steps": 0,
    "momentum": 0.5,
    "averaging": 0.0,
    "recolouring": 0.0,
    "batch_size": 64,
}
CLASS_NAMES = {-1: "water", 0: "soil", 4: "trees"}


def test_resolve_preset_after_replacing_method_gives_that_preset():
    resolved = dataclasses.replace(GanSettings(), method="paper").resolve_preset()
    assert {name: getattr(resolved, name) for name in PAPER_VALUES} == PAPER_VALUES


def test_resolve_preset_after_grid_over_methods_gives_each_preset():
    grid = build_grid(GanSettings(), method=["paper", "boundary"])
    assert [settings.resolve_preset().networks for settings in grid] == ["convolutional", "dense"]


def test_resolve_preset_explicit_values_survive_method_change():
    # 8000 and 0.0 equal the boundary preset's values, and must still count as explicit.
    settings = GanSettings(steps=8000, momentum=0.0)
    resolved = dataclasses.replace(settings, method="paper", critic_steps=1).resolve_preset()
    assert (resolved.steps, resolved.momentum, resolved.critic_steps) == (8000, 0.0, 1)
    assert resolved.learning_rate == 0.002


def test_resolve_preset_after_replacing_weighting_with_uniform_ignores_victim():
    resolved = dataclasses.replace(GanSettings(), weighting="uniform").resolve_preset()
    assert (resolved.candidates, resolved.negative_share, resolved.recolouring) == (0, 0, 0)
    assert GanSettings(weighting="uniform", candidates=5).resolve_preset().candidates == 5


@pytest.mark.parametrize("method", ["boundary", "paper"])
def test_resolve_preset_leaves_no_field_unset_and_is_idempotent(method):
    resolved = GanSettings(target_class=0, method=method).resolve_preset()
    assert None not in vars(resolved).values()
    assert resolved.resolve_preset() == resolved


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, 256), ({"target_class": 0}, 64), ({"method": "paper"}, 64), ({"batch_size": 7}, 7)],
)
def test_resolve_preset_batch_size_depends_on_networks_and_target(changes, expected):
    assert GanSettings(**changes).resolve_preset().batch_size == expected


@pytest.mark.parametrize(("target", "expected"), [("trees", 4), ("water", -1), (0, 0), ("4", 4)])
def test_resolve_preset_class_name_or_id_gives_id(target, expected):
    assert GanSettings(target_class=target).resolve_preset(CLASS_NAMES).target_class == expected


@pytest.mark.parametrize(
    ("class_names", "message"), [(CLASS_NAMES, "no class grass"), (None, "give the class id")]
)
def test_resolve_preset_unknown_class_name_raises(class_names, message):
    with pytest.raises(InputError, match=message):
        GanSettings(target_class="grass").resolve_preset(class_names)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"w": 0}, "must be above 0"), ({"cap": 2}, "must be at most 1"), ({"method": "x"}, "paper")],
)
def test_gan_settings_out_of_range_value_raises(changes, message):
    with pytest.raises(InputError, match=message):
        GanSettings(**changes)
