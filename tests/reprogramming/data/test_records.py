import pytest

from offlabel_core.errors import InputError
from reprogramming.data.columns import Table
from reprogramming.data.options import DataSettings
from reprogramming.data.records import extract_records


def extract_columns(texts, labels):
    table = Table("t", ["text", "label"], [texts, labels].__getitem__)
    return extract_records(table, DataSettings(), require_column=True, require_every_label=True)


def test_extract_records_typed_cells_become_strings():
    records = extract_columns(["NA", 7, " a\ud800 ", "b"], [1.0, "-1", ["x"], True])
    assert records.texts == ["NA", "7", "a?", "b"]
    assert records.labels == ["1", "-1", "x", "True"]


def test_extract_records_blank_texts_and_repeated_headers_are_counted():
    records = extract_columns(["a", None, float("nan"), "text", "b"], ["x", "x", "", "label", "y"])
    assert records.texts == ["a", "b"]
    assert records.dropped_counts == {"with no text": 2, "repeating the header": 1}


@pytest.mark.parametrize(("label", "cause"), [(None, "no label"), ([1, 2], "no single text")])
def test_extract_records_missing_or_multiple_labels_name_row(label, cause):
    with pytest.raises(InputError, match=f"Row 2 of t has {cause}"):
        extract_columns(["a", "b"], ["x", label])
