import json

import pytest

from offlabel_core.errors import InputError
from reprogramming.data.json_tables import read_json_table
from reprogramming.data.options import DataSettings

RECORDS = [{"text": "a\nb", "label": 0}, {"text": "é", "label": 1}]


def read_columns(path):
    table = read_json_table(path, DataSettings())
    return {name: table.read_column(index) for index, name in enumerate(table.columns)}


@pytest.mark.parametrize(
    "documents",
    [
        [RECORDS],
        RECORDS,
        [{"version": 1, "data": RECORDS}],
        [{"text": ["a\nb", "é"], "label": [0, 1]}],
        [{"text": {"0": "a\nb", "1": "é"}, "label": {"1": 1, "0": 0}}],
        [{"7": RECORDS[0], "9": RECORDS[1]}],
        [{"columns": ["text", "label"], "index": [0, 1], "data": [["a\nb", 0], ["é", 1]]}],
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_read_json_table_every_layout_gives_same_columns(write_file, documents, indent):
    path = write_file("a.json", "\n\n".join(json.dumps(x, indent=indent) for x in documents))
    assert read_columns(path) == {"text": ["a\nb", "é"], "label": [0, 1]}


def test_read_json_table_strings_are_texts_and_lists_are_rows(write_file):
    assert read_columns(write_file("a.json", '["a", "b"]')) == {"text": ["a", "b"]}
    rows = write_file("b.json", '[["a", 0], ["b", 1]]')
    assert read_columns(rows) == {"1": ["a", "b"], "2": [0, 1]}


def test_read_json_table_single_record_with_nested_list_is_one_row(write_file):
    path = write_file("a.jsonl", '{"text": "a", "spans": [{"text": "b"}]}')
    assert read_columns(path)["text"] == ["a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ('{"text": "a"}\n{"text"', "not valid JSON .*line 2"),
        ('[{"text": "a"}, 3]', "Record 2 .* not a JSON object"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "several lists .*'train', 'test'"),
        ('{"text": ["a"], "label": []}', "differ in length"),
    ],
)
def test_read_json_table_malformed_file_names_cause(write_file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_columns(write_file("a.json", content))
