import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from offlabel_core.errors import InputError
from reprogramming.data.files import read_dataset
from reprogramming.data.formats import find_table_reader
from reprogramming.data.options import DataSettings


def read_examples(path, **settings):
    return read_dataset(path, DataSettings(**settings)).examples


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt", "no_suffix"])
@pytest.mark.parametrize("header", [[], [("Label", "text")]])
def test_read_dataset_tab_separated_with_or_without_header_gives_all_rows(
    write_file, examples, name, header
):
    rows = [*header, *((label, text) for text, label in examples)]
    assert read_examples(write_file(name, rows, "utf-16", "\t")) == examples


def test_read_dataset_headerless_label_that_is_a_column_name_is_data(write_file):
    rows = [(f"text {index}", ("question", "other")[index % 2]) for index in range(6)]
    assert read_examples(write_file("a.csv", rows)) == rows


def test_read_dataset_headerless_columns_are_selected_by_number(write_file):
    path = write_file("a.csv", [(index % 2, f"title {index}", f"b {index}") for index in range(6)])
    with pytest.raises(InputError, match=r"no header.*'1', '2', '3'"):
        read_examples(path)
    assert read_examples(path, text_column="3")[:2] == [("b 0", "0"), ("b 1", "1")]


def test_read_dataset_unknown_header_is_not_data(write_file, examples):
    path = write_file("a.csv", [("v1", "v2"), *examples])
    with pytest.raises(InputError, match="`text_column` to one of 'v1', 'v2'"):
        read_examples(path)
    assert read_examples(path, text_column="v1", label_column="v2") == examples


@pytest.mark.parametrize("name", ["a.json.gz", "a.jsonl.gz", "a.log.gz"])
def test_read_dataset_compressed_json_lines_gives_all_rows(tmp_path, examples, name):
    lines = [json.dumps({"label": label, "text": text}) for text, label in examples]
    (tmp_path / name).write_bytes(gzip.compress("\n".join(lines).encode()))
    assert read_examples(tmp_path / name) == examples


def test_read_dataset_spreadsheet_gives_integer_labels(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([("text", "label"), ("a", 0), (2024, 1)]):
            sheet.write_row(index, 0, row)
    assert read_examples(tmp_path / "a.xlsx") == [("a", "0"), ("2024", "1")]


def test_read_dataset_fasttext_labels_are_separated_from_texts(write_file):
    path = write_file("a.txt", "__label__neg so bad\n\nvery good __label__pos\n")
    assert read_examples(path) == [("so bad", "neg"), ("very good", "pos")]
    with pytest.raises(InputError, match=r"Line 2 .* one value per row"):
        read_examples(write_file("b.txt", "__label__a x\n__label__a __label__b y\n"))


def test_read_dataset_parquet_class_label_ids_become_names(tmp_path):
    features = {"text": {"_type": "Value"}, "label": {"_type": "ClassLabel", "names": ["z", "a"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"text": ["p", "q", "r"], "label": [1, -1, 0]}, metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    dataset = read_dataset(tmp_path / "a.parquet", DataSettings())
    assert dataset.examples == [("p", "a"), ("r", "z")]
    assert "dropped 1 with label -1" in dataset.notes


@pytest.mark.parametrize(
    "content", ["text\nlabel\n", "a, b\nc, d\n" * 5, "a\tb\nc\n" * 5, '{"user": 1}\n', "[1] a\n"]
)
def test_find_table_reader_plain_lines_give_none(write_file, content):
    assert find_table_reader(write_file("a.txt", content), DataSettings()) is None


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.parquet", "not a readable Parquet"), ("a.zip", "not supported"), ("a.txt", "no labels")],
)
def test_read_dataset_unreadable_format_names_cause(write_file, name, cause):
    with pytest.raises(InputError, match=cause):
        read_examples(write_file(name, "some words"))
