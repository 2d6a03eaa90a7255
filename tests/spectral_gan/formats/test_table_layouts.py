import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra

SPECTRA = [[1, 5], [2, 6], [3, 7], [9, 8]]


@pytest.mark.parametrize(
    "text",
    [
        "Wavelength (um),oak_1,elm_1,oak_2,elm 12\n0.4,1,2,3,9\n0.5,5,6,7,8\n",
        "nm,oak,elm,oak,elm\n400,1,2,3,9\n500,5,6,7,8\n",
        ",wavelength,a,b,c,d\n,class,oak,elm,oak,elm\n0,400,1,2,3,9\n1,500,5,6,7,8\n",
        "sample,class,wavelength,reflectance\na,oak,500,5\nb,elm,500,6\nc,oak,500,7\nd,elm,500,8\n"
        "a,oak,400,1\nb,elm,400,2\nc,oak,400,3\nd,elm,400,9\n",
    ],
)
def test_spectra_in_columns_or_long_format_become_rows(write_text, text):
    scene = read_scene(write_text("a.csv", text))
    assert (scene.spectra.tolist(), scene.wavelengths.tolist()) == (SPECTRA, [400, 500])
    assert (scene.labels.tolist(), scene.class_names) == ([1, 0, 1, 0], {0: "elm", 1: "oak"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("class,wavelength,value\na,400,1\na,500,2\na,400,3\na,500,4\n", "Line 4 .* repeats"),
        ("id,wavelength,p,q\na,400,1,1\na,500,2,1\nb,400,3,1\nb,500,4,1\n", "named value"),
    ],
)
def test_ambiguous_long_format_is_refused(write_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_spectra(write_text("a.csv", text))


@pytest.mark.parametrize("delimiter", [",", " "])
def test_headerless_table_keeps_first_row(tmp_path, delimiter):
    np.savetxt(tmp_path / "a.txt", [[0.5, 0.25, 0.125], [1, 3, 2]], delimiter=delimiter)
    assert read_spectra(tmp_path / "a.txt").values.tolist() == [[0.5, 0.25, 0.125], [1, 3, 2]]


def test_headerless_table_label_column_is_named_by_number(write_text):
    path = write_text("a.csv", "5,1,4,oak\n2,6,3,elm\n7,2,8,oak\n")
    scene = read_scene(path, f"{path}:column 4")
    assert (scene.spectra[0].tolist(), scene.labels.tolist()) == ([5, 1, 4], [1, 0, 1])


@pytest.mark.parametrize("header", ["0,1,2", "401,455,600"])
def test_numeric_header_unlike_data_is_recognised(write_text, header):
    spectra = read_spectra(write_text("a.csv", f"{header}\n0.25,0.5,0.75\n"))
    assert spectra.values.tolist() == [[0.25, 0.5, 0.75]]


def test_rising_first_row_like_data_needs_table_header(write_text):
    path = write_text("a.csv", "0.25,0.5,0.625\n0.25,0.375,0.75\n")
    with pytest.raises(InputError, match="`table_header=yes` or `table_header=no`"):
        read_spectra(path)
    assert read_spectra(path, table_header="no").values.shape == (2, 3)
    assert read_spectra(path, table_header="yes").wavelengths.tolist() == [250, 500, 625]
