import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan import Scene


def test_scene_binned_averages_every_band_and_reports_it():
    wavelengths = np.array([400, 500, 600, 700, 800])
    scene = Scene([[1, 3, 5, 7, 9]], [2], wavelengths=wavelengths, name="two\nlines").binned(2)
    assert scene.spectra.tolist() == [[2, 7]]
    assert scene.format_summary() == (
        "Read two lines: 1 spectrum of 2 bands (450 to 700 nm) in 1 class; averaged 5 bands to 2."
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"labels": [1]}, "not shapes"),
        ({"labels": [0.5, 1]}, "whole numbers"),
        ({"spectra": [[1], [np.nan]]}, "NaN"),
        ({"spectra": np.ones((2, 4097))}, "limit is 4,096"),
        ({"wavelengths": [400, 500]}, "one wavelength for each"),
        ({"shape": (1, 2)}, "both positions"),
    ],
)
def test_scene_inconsistent_fields_are_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        Scene(**{"spectra": [[1], [2]], "labels": [1, 2]} | fields)
