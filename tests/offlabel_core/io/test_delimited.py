import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offlabel_core.errors import InputError
from offlabel_core.io.delimited import read_delimited_rows


def read_cells(path):
    return [cells for _, cells in read_delimited_rows(path, None, {"text", "label"})]


def write_rows_with_stray_quotes(path, delimiter, first_index, last_index):
    rows = [["text", "label"], *([f"word {index}", "xy"[index % 2]] for index in range(1, 12))]
    rows[first_index][0] = f'"{rows[first_index][0]}'
    rows[last_index][0] += '"'
    path.write_text("".join(delimiter.join(row) + "\n" for row in rows))
    return rows


@given(
    st.lists(st.text("ab ,;|\t\"'\\\né", min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_read_delimited_rows_csv_writer_output_round_trips(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("text", "label"), *((text, "x") for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert [text.split() for text, _ in read_cells(path)[1:]] == [text.split() for text in texts]


def test_read_delimited_rows_unquoted_tsv_keeps_quotes(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tlabel\n"Up" is good\t1\n"so bad\t0\n')
    assert read_cells(tmp_path / "a.tsv")[1:] == [['"Up" is good', "1"], ['"so bad', "0"]]


@pytest.mark.parametrize(("first_index", "last_index"), [(1, 2), (3, 8), (1, 11)])
def test_read_delimited_rows_paired_stray_quotes_in_tsv_merge_no_rows(
    tmp_path, first_index, last_index
):
    expected = write_rows_with_stray_quotes(tmp_path / "a.tsv", "\t", first_index, last_index)
    assert read_cells(tmp_path / "a.tsv") == expected


def test_read_delimited_rows_paired_stray_quotes_in_csv_are_refused(tmp_path):
    write_rows_with_stray_quotes(tmp_path / "a.csv", ",", 3, 8)
    with pytest.raises(InputError, match=r"line 4 .* stray quotation"):
        read_cells(tmp_path / "a.csv")


def test_read_delimited_rows_multi_line_cell_with_commas_is_one_cell(tmp_path):
    (tmp_path / "a.csv").write_text('text,label\n"Hi, Ann\nthanks",x\nbye,y\n')
    rows = list(read_delimited_rows(tmp_path / "a.csv", None, ()))
    assert rows[1:] == [(2, ["Hi, Ann\nthanks", "x"]), (4, ["bye", "y"])]


@pytest.mark.parametrize("separator", ",;|")
def test_read_delimited_rows_single_named_column_keeps_separators(tmp_path, separator):
    (tmp_path / "a.csv").write_text(f"Text\na{separator} b\nc{separator} d\n")
    assert read_cells(tmp_path / "a.csv") == [["Text"], [f"a{separator} b"], [f"c{separator} d"]]
