import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan import load_scene


def test_load_scene_indian_pines_has_published_counts():
    scene = load_scene("indian_pines")
    assert scene.spectra.shape == (10_249, 200)
    assert np.sum(scene.labels == scene.resolve_class("oats")) == 20
    assert len(load_scene("indian_pines", unlabelled="none").labels) == 145 * 145


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pavia"], "Unknown scene 'pavia'"),
        (["indian_pines", "gt.npy"], "has its own labels"),
        (["dfc2018"], "`data_dir`"),
    ],
)
def test_load_scene_invalid_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        load_scene(*arguments)
