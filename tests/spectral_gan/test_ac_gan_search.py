import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan import (
    AcGanSearch,
    Scene,
    SearchSettings,
    Study,
    VictimSettings,
    fit_reference_victim,
)

CLASS_NAMES = {-1: "water", 3: "soil", 8: "trees"}


@pytest.fixture(scope="module")
def reference_study():
    """Each class is elevated in its own band, so every class borders on both others."""
    columns = np.arange(150) % 3
    spectra = 100 + np.random.default_rng(0).normal(size=(150, 3)) + 2 * np.eye(3)[columns]
    scene = Scene(spectra, np.take(list(CLASS_NAMES), columns), CLASS_NAMES)
    settings = VictimSettings("mlp", steps=50)
    victim = fit_reference_victim(settings, scene.spectra, scene.labels, CLASS_NAMES)
    return Study(scene, victim, validate=False)


@pytest.fixture(scope="module")
def search(reference_study):
    settings = [
        SearchSettings(steps=60, learning_rate=learning_rate, class_weight=0.0)
        for learning_rate in (0.2, 1e-9)
    ]
    return AcGanSearch(reference_study, settings, steps=20)


@pytest.mark.parametrize(
    ("goal_class", "expected_columns"), [(None, [0, 2]), (-1, [0]), ("trees", [2])]
)
def test_find_spectra_goal_class_is_predicted_by_victim(
    reference_study, search, goal_class, expected_columns
):
    result, _ = search.find_spectra(16, "soil", goal_class)
    columns = reference_study.reference_victim(result.spectra).argmax(1)
    assert np.isin(columns, expected_columns).all()


def test_find_spectra_sweep_applies_each_learning_rate(search):
    (moved, first_start), (_, second_start) = (search.find_spectra(16, 3, goal) for goal in (-1, 8))
    np.testing.assert_allclose(first_start.spectra, second_start.spectra, atol=1e-3)
    assert np.abs(moved.spectra - first_start.spectra).max() > 0.5


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_find_spectra_program_lowers_for_accelerator(search, compiled_functions, platform):
    search.find_spectra(16, 3)
    [(jitted, arguments)] = compiled_functions.values()
    text = jitted.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.while" in text
    assert "callback" not in text


@pytest.mark.parametrize(("goal_class", "message"), [("soil", "must differ"), (5, "no class 5")])
def test_find_spectra_invalid_goal_class_raises(search, goal_class, message):
    with pytest.raises(InputError, match=message):
        search.find_spectra(16, 3, goal_class)


def test_ac_gan_search_black_box_victim_raises(study):
    with pytest.raises(InputError, match="needs gradients"):
        AcGanSearch(study)
