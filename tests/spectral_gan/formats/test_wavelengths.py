import pytest

from spectral_gan.formats.wavelengths import get_named_wavelengths, parse_band_name


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["450", "500.5"], [450, 500.5]),
        (["X0.5", "X1.25"], [500, 1250]),
        (["1.0", "1.5"], [1000, 1500]),
        (["b1_450nm", "b2_500nm"], [450, 500]),
        (["10 µm", "8 µm"], [10_000, 8000]),
        (["wavelength 3000", "wavelength 2900"], [3000, 2900]),
        (["0", "1"], None),
        (["band 5", "band 6"], None),
        (["band 5", "band 204"], None),
        (["400", "4000"], None),
        (["1800", "900"], None),
        (["900 cm⁻¹", "1800 cm⁻¹"], None),
        (["450", "red"], None),
    ],
)
def test_named_wavelengths_are_nanometres_or_unknown(names, expected):
    wavelengths = get_named_wavelengths(list(map(parse_band_name, names)))
    assert (None if wavelengths is None else wavelengths.tolist()) == expected
