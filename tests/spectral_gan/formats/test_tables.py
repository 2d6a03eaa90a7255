import gzip

import numpy as np
import pytest
import xlsxwriter

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene, read_spectra

SPECTRA = [[0.5, 0.25, 0.125], [3, 2, 1], [1.5, 2.5, 0.75]]
PLAIN_TABLE = "id,400,500,600,label\n1,.5,.25,.125,soil\n2,3,2,1,grass\n3,1.5,2.5,.75,soil\n"


def assert_matches_table(scene):
    assert (scene.spectra.tolist(), scene.labels.tolist()) == (SPECTRA, [1, 0, 1])
    assert scene.class_names == {0: "grass", 1: "soil"}
    np.testing.assert_allclose(scene.wavelengths, [400, 500, 600])


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_TABLE,
        PLAIN_TABLE + ",,,,(measured in May)\n",
        PLAIN_TABLE + "Total,5,4.75,1.875,\n",
        PLAIN_TABLE + "4,5,4.75,1.875,Summe\n",
        PLAIN_TABLE + "4,1.67,1.58,.63,Mean\n",
        PLAIN_TABLE.replace("400,500,600", "X400,X500,X600"),
        PLAIN_TABLE.replace("400,500,600", "wavelength_400,wavelength_500,wavelength_600"),
        PLAIN_TABLE.replace("\n2,", "\nid,400,500,600,label\n2,"),
        "\ufeffField;;;\r\n\r\nClass;0,4 um;0,5 um;0,6 um\r\nsoil;0,5;0,25;0,125\r\n"
        "grass;3;2;1\r\n;;;\r\nSoil;1,5;2,5;0,75\r\n",
    ],
)
def test_table_in_any_spelling_gives_same_scene(write_text, text):
    assert_matches_table(read_scene(write_text("a.csv", text)))


def test_table_compressed_or_in_spreadsheet_gives_same_scene(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(PLAIN_TABLE.encode()))
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row, line in enumerate(PLAIN_TABLE.splitlines()):
            sheet.write_row(row, 0, line.split(","))
    for name in "a.csv.gz", "a.xlsx":
        assert_matches_table(read_scene(tmp_path / name))


def test_table_in_workbook_of_several_sheets_is_selected_by_name(tmp_path):
    path = tmp_path / "a.xlsx"
    sheets = {
        "Notes": "Dry leaves",
        "Data": PLAIN_TABLE,
        "Plots": "id,crop,site\n3,7,1\n2,8,1\n1,9,2",
    }
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
        for name, text in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row, line in enumerate(text.splitlines()):
                sheet.write_row(row, 0, line.split(","))
    with pytest.raises(InputError, match=r"'Notes', 'Data', 'Plots'.*FILE:SHEET"):
        read_scene(path)
    for labels_path in None, f"{path}:label", f"{path}:Data":
        assert_matches_table(read_scene(f"{path}:Data", labels_path))
    assert read_scene(f"{path}:Data", f"{path}:Plots/crop").labels.tolist() == [9, 8, 7]


@pytest.mark.parametrize(
    ("header", "band_columns", "first_wavelength"),
    [
        ("plot,R400,R410,R420,R430,yield2020", [1, 2, 3, 4], 400),
        ("year,b1,b2,b3,b4,moisture", [1, 2, 3, 4], None),
        ("B7,B8,B8A,B11,B12,elevation", [0, 1, 2, 3, 4], None),
        ("red,re1,re2,re3,re4,year", [0, 1, 2, 3, 4], None),
        ("x,y,red,nir,swir1,swir2", [2, 3, 4, 5], None),
        ("age,4000,3000,2000,1000,500", [1, 2, 3, 4, 5], None),
        ("age,900 cm-1,950 cm-1,990 cm-1,999 cm-1,ph", [1, 2, 3, 4], None),
    ],
)
def test_table_bands_exclude_metadata_columns(write_text, header, band_columns, first_wavelength):
    spectra = read_spectra(write_text("a.csv", f"{header}\n0,1,2,3,4,5\n"))
    assert spectra.values.tolist() == [band_columns]
    assert first_wavelength == (None if spectra.wavelengths is None else spectra.wavelengths[0])


def test_table_unused_numeric_columns_are_reported(write_text):
    spectra = read_spectra(write_text("a.csv", "id,moisture,400,500\n1,9,3,2\n"))
    assert spectra.notes == ("did not use the columns 'moisture' as bands",)


def test_table_class_named_average_is_kept(write_text):
    scene = read_scene(write_text("a.csv", PLAIN_TABLE.replace("soil", "average")))
    assert scene.class_names == {0: "average", 1: "grass"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label,400,500\na,1,2\nb,1,two\n", "Line 3 .* 'two'"),
        ("kind,400,500\na,1,2\n", "`labels=FILE:COLUMN`, with one of 'kind'"),
        ("label,400\n", "no spectra"),
        ("label,note\na,b\n", "no columns of numbers"),
        ("r400,r410,r420,r430,sd400,sd410,sd420,sd430\n1,2,3,4,5,6,7,8\n", "several series"),
    ],
)
def test_ambiguous_table_is_refused(write_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_scene(write_text("a.csv", text))
