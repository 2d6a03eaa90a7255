import csv

import pytest
import xlsxwriter

from offlabel_core.errors import InputError
from offlabel_core.io import tables


def write_workbook(path, hidden=(), **rows_by_sheet):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
            if name in hidden:
                sheet.hide()
    return path


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_read_rows_title_blank_rows_and_padding_are_omitted(tmp_path, delimiter):
    rows = [["Mail, 2024", "", "", ""], [], ["", " A ", "B", ""], [""] * 4, [0, "a; b", "c"], [1]]
    rows += [[2, "d", "e, f"]]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert list(tables.read_rows(tmp_path / "a.csv")) == [
        (3, ["", "A", "B"]),
        (5, ["0", "a; b", "c"]),
        (6, ["1", "", ""]),
        (7, ["2", "d", "e, f"]),
    ]


def test_read_rows_header_names_find_header_below_rows_of_equal_width(tmp_path):
    (tmp_path / "a.csv").write_text("Exported,today\nText,Label\na,x\n")
    rows = tables.read_rows(tmp_path / "a.csv", header_names={"text", "label"})
    assert list(rows) == [(2, ["Text", "Label"]), (3, ["a", "x"])]


def test_read_rows_spreadsheet_gives_strings_and_row_numbers(tmp_path):
    rows = [[], ["", "name", 450.0], ["", "007", 0.125], [], ["", "x", 3]]
    path = write_workbook(tmp_path / "a.xlsx", ["lists"], data=rows, empty=[], lists=[["a"]])
    expected = [(2, ["name", "450"]), (3, ["007", "0.125"]), (5, ["x", "3"])]
    assert list(tables.read_rows(path)) == expected


def test_read_rows_several_sheets_with_data_are_refused(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", notes=[["a"]], data=[["b"]])
    with pytest.raises(InputError, match="'notes', 'data'"):
        list(tables.read_rows(path))


def test_read_rows_header_names_select_only_matching_sheet(tmp_path):
    header, names = ["text", "label"], {"text", "label"}
    path = write_workbook(tmp_path / "a.xlsx", notes=[["text"]], data=[header, ["a", "x"]])
    assert list(tables.read_rows(path, header_names=names)) == [(1, header), (2, ["a", "x"])]
    path = write_workbook(tmp_path / "b.xlsx", train=[header], test=[header])
    with pytest.raises(InputError, match="'train', 'test'"):
        list(tables.read_rows(path, header_names=names))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", " \n,,\n", "is empty"),
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* 3 cells but line 1 has 2"),
        ("a.csv", 'a,b\n"1,2\n3,4\n', "line 2 .* quotation"),
        ("a.xlsx", "a,b", "not a readable spreadsheet"),
    ],
)
def test_read_rows_malformed_file_names_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        list(tables.read_rows(tmp_path / name))


def test_find_column_prefers_first_name_and_rejects_ties():
    names = "label", "class", "target"
    assert tables.find_column(["class", " LABEL"], names) == 1
    assert tables.find_column(["id", "Class"], names) == 1
    assert tables.find_column(["target", "class"], names) is None


def test_get_canonical_spellings_maps_variants_to_most_frequent():
    labels = ["CAFE\u0301", "café", "café", "ｃａｆé.", "a", "A", "1.0", "1", "1"]
    spellings = tables.get_canonical_spellings(labels)
    assert [spellings[label] for label in labels] == ["café"] * 4 + ["a", "A"] + ["1"] * 3
    assert tables.get_canonical_spellings(["1", "1,000"])["1,000"] == "1,000"


def test_describe_merged_labels_lists_only_changes():
    assert tables.describe_merged_labels({"CO": "CO", "Co": "CO"}) == ["merged 'Co' into 'CO'"]
    assert tables.describe_merged_labels({"CO": "CO"}) == []


def test_read_rows_with_header_names_in_a_data_row_keeps_the_rows_above(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("text,stars\ngood,5\ntext,label\nbad,1\n")
    rows = tables.read_rows(path, header_names=["text", "label"])
    assert [cells[0] for _, cells in rows] == ["text", "good", "text", "bad"]


@pytest.mark.parametrize("blank_rows", ['""\n\n', '\n""\n', "\n"])
def test_read_rows_one_column_counts_empty_lines_only_without_quoted_blanks(tmp_path, blank_rows):
    path = tmp_path / "table.csv"
    path.write_text(f"text\na\n{blank_rows}b\n")
    rows = tables.read_rows(path, header_names=["text"], keep_blank_rows=True)
    assert [cells for _, cells in rows] == [["text"], ["a"], [""], ["b"]]


@pytest.mark.parametrize("white_space", [" ", "\t", "\u00a0"])
def test_read_rows_one_column_with_white_space_line_keeps_empty_lines(tmp_path, white_space):
    path = tmp_path / "table.csv"
    path.write_text(f"text\na\n{white_space}\n\nb\n", encoding="utf-8")
    rows = tables.read_rows(path, header_names=["text"], keep_blank_rows=True)
    assert [cells for _, cells in rows] == [["text"], ["a"], [""], [""], ["b"]]
