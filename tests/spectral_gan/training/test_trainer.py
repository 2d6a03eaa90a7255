import dataclasses

import chex
import numpy as np
import pytest

from offlabel_core.errors import InputError
from offlabel_core.training.loop import get_last_state
from offlabel_core.training.restoring import flatten_state
from offlabel_core.training.sweeps import select_run
from spectral_gan import GanSettings, train

SETTINGS = GanSettings(target_class=1, candidates=512, steps=600)


def test_train_boundary_method_learns_misclassified_region(study):
    # Without recolouring, which alone would move the samples to the errors' mean.
    samples = study.fit(dataclasses.replace(SETTINGS, recolouring=0.0)).sample(1500)
    real = study.scene.spectra[study.scene.labels == 1]
    assert np.mean(real[:, 0] > 1100) < 0.2
    assert np.mean(samples[:, 0] > 1100) > 0.9
    assert samples[:, 1].std() == pytest.approx(10, rel=0.5)
    assert np.all(samples[:, 5] == 42)


def test_train_resumed_from_checkpoint_equals_uninterrupted_run(study):
    short, long = (dataclasses.replace(SETTINGS, steps=steps) for steps in (3, 8))
    examples = study.examples(SETTINGS)
    checkpoint = flatten_state(get_last_state(train(short, examples)))
    [(resumed, info)] = train(long, examples, checkpoint)
    chex.assert_trees_all_equal(resumed, get_last_state(train(long, examples)))
    assert info["step"] == 8


def test_train_sweep_by_class_name_matches_single_runs_by_id(study):
    first = dataclasses.replace(SETTINGS, steps=3, learning_rate=1e-4)
    second = dataclasses.replace(first, target_class=4, seed=1, w=5.0, learning_rate=2e-4)
    sweep = [first, dataclasses.replace(second, target_class="trees")]
    states = get_last_state(train(sweep, study.examples(sweep)))
    for index, settings in enumerate([first, second]):
        expected = get_last_state(train(settings, study.examples(settings))).average_params
        chex.assert_trees_all_close(select_run(states, index).average_params, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weighting": "hard"}, "no error on class 7"),
        ({"target_class": 1}, "no class 1; choose from 7"),
        ({"batch_size": 2**14, "critic_steps": 20}, "lower `batch_size`"),
    ],
)
def test_train_impossible_settings_raises(study, changes, message):
    settings = GanSettings(target_class=7, candidates=0)
    sweep = [dataclasses.replace(settings, seed=seed, **changes) for seed in range(20)]
    with pytest.raises(InputError, match=message):
        next(train(sweep, study.examples(settings)))
