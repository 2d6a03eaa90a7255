import numpy as np
import pytest
import spectral

from offlabel_core.errors import InputError
from spectral_gan.formats import export_spectra, read_spectra

SPECTRA = np.arange(1, 10, dtype=np.float32).reshape(3, 3) / 7


@pytest.mark.parametrize("wavelengths", [None, np.array([400.5, 500, 600])])
@pytest.mark.parametrize("suffix", [".npy", ".csv", ".sli"])
def test_export_reads_back_exactly_after_failed_replacement(tmp_path, suffix, wavelengths):
    path = tmp_path / f"a{suffix}"
    export_spectra(path, iter([SPECTRA[:2], SPECTRA[2:]]), 3, wavelengths)
    with pytest.raises(ValueError, match="Expected 5"):
        export_spectra(path, iter([-SPECTRA]), 5, wavelengths)
    spectra = read_spectra(path)
    np.testing.assert_array_equal(spectra.values, SPECTRA)
    np.testing.assert_array_equal(spectra.wavelengths, None if suffix == ".npy" else wavelengths)
    if suffix == ".sli":
        library = spectral.envi.open(path.with_suffix(".hdr"))
        np.testing.assert_array_equal(library.spectra, SPECTRA)
        np.testing.assert_array_equal(library.bands.centers, wavelengths)


def test_export_library_over_image_header_is_refused(tmp_path, write_envi, cube):
    write_envi("a.img", cube)
    with pytest.raises(InputError, match="another name"):
        export_spectra(tmp_path / "a.sli", [SPECTRA], 3)


def test_export_to_url_replaces_library(bucket):
    for values in -SPECTRA, SPECTRA:
        export_spectra(f"{bucket}/library.sli", [values], 3)
    np.testing.assert_array_equal(read_spectra(f"{bucket}/library.sli").values, SPECTRA)
