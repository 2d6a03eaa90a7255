import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.data.options import ReadSettings
from spectral_gan.formats import extraction, read_scene, read_spectra
from spectral_gan.formats.sources import Source


@pytest.mark.parametrize("marker", [-9999, -32768, -999, 65535, -1.23e34, 9.97e36])
def test_undeclared_marker_is_missing_and_reported(write_npy, marker):
    spectra = read_spectra(
        write_npy("a.npy", [[1, 5, marker], [marker, 5, marker], [4, 5, marker]])
    )
    assert spectra.values.tolist() == [[1, 5], [4, 5]]
    assert spectra.notes[0].startswith(f"treated {marker:g} as missing")


def test_marker_value_among_similar_measurements_is_kept(write_npy):
    values = [[9999, 9000], [-999, -800]]
    assert read_spectra(write_npy("a.npy", values)).values.tolist() == values


def test_no_data_setting_replaces_default_markers(write_npy):
    path = write_npy("a.npy", [[0, 0], [-9999, 2], [3, np.nan], [4, 5]])
    assert "kept 1 spectrum of only zeros (`no_data=0` drops them)" in read_spectra(path).notes
    assert read_spectra(path, no_data=0).values.tolist() == [[-9999, 2], [4, 5]]


def test_only_missing_values_are_refused(write_npy):
    with pytest.raises(InputError, match="Every selected spectrum"):
        read_spectra(write_npy("a.npy", np.full((3, 2), -9999)))


def test_stored_units_restore_file_numbers(write_envi, cube, label_image):
    cube[..., 2] = -1
    fields = "bbl = {1, 1, 0, 1, 1}\ndata gain values = {2, 4, 1, 8, 1}\n"
    path = write_envi("a.img", cube, fields + "data offset values = {0, 1, 2, 3, 4}\n")
    labels_path = write_envi("b.img", label_image)
    scene = read_scene(path, labels_path)
    stored = scene.stored_units.convert_to_stored(scene.spectra)
    np.testing.assert_array_equal(stored, cube[label_image > 0])
    assert read_scene(path, labels_path, as_stored=True).stored_units is None


def test_extract_spectra_reads_only_windows_around_selection(tmp_path, monkeypatch, cube):
    monkeypatch.setattr(extraction, "_VALUES_PER_BLOCK", 30)  # one row
    is_selected, read_shapes = np.zeros((4, 6), bool), []
    is_selected[[0, 0, 3], [1, 3, 5]] = True

    def read_window(window):
        read_shapes.append(cube[window].shape)
        return cube[window]

    source = Source(tmp_path, cube.shape, read_window)
    spectra = extraction.extract_spectra(source, is_selected, ReadSettings())
    np.testing.assert_array_equal(spectra.values, cube[is_selected])
    assert read_shapes == [(1, 3, 5), (1, 1, 5)]
