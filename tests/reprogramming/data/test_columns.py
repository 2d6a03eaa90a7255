import pytest

from offlabel_core.errors import InputError
from reprogramming.data.columns import Table, choose_label_column, choose_text_column
from reprogramming.data.options import DataSettings

TEXTS = [f"text {index}" for index in range(12)]
IDS, LABELS, STARS = list(range(12)), ["x", "y"] * 6, [1, 3, 5] * 4


def choose_columns(columns, has_header=True, **settings):
    table = Table("t", list(columns), list(columns.values()).__getitem__, has_header=has_header)
    text_index = choose_text_column(table, DataSettings(**settings))
    label_index = choose_label_column(table, DataSettings(**settings), text_index)
    return table.columns[text_index], table.columns[label_index]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"topic": STARS, "LABEL": LABELS, "Text": TEXTS, "body": TEXTS}, ("Text", "LABEL")),
        ({"id": IDS, "tweet": TEXTS, "sentiment": LABELS, "user": TEXTS}, ("tweet", "sentiment")),
        ({"": IDS, "said": TEXTS, "class": LABELS}, ("said", "class")),
    ],
)
def test_choose_columns_unambiguous_names_are_found(columns, expected):
    assert choose_columns(columns) == expected


def test_choose_columns_without_header_uses_contents():
    assert choose_columns({"1": IDS, "2": STARS, "3": TEXTS}, has_header=False) == ("3", "2")


@pytest.mark.parametrize(
    ("columns", "question"),
    [
        ({"topic": STARS, "polarity": LABELS, "text": TEXTS}, "`label_column`.*'topic', 'pol"),
        ({"category": LABELS, "stars": STARS, "text": TEXTS}, "`label_column`.*'category', 'st"),
        ({"question": TEXTS, "sentence": TEXTS, "label": LABELS}, "`text_column`.*'question'"),
        ({"score": STARS, "label": LABELS}, "`text_column`"),
        ({"text": TEXTS}, "no label column"),
    ],
)
def test_choose_columns_ambiguous_or_absent_column_is_refused(columns, question):
    with pytest.raises(InputError, match=question):
        choose_columns(columns)


def test_choose_columns_settings_override_conventional_names():
    columns = {"text": TEXTS, "label": LABELS, "a": TEXTS, "b": STARS}
    assert choose_columns(columns, text_column="A", label_column="b") == ("a", "b")
    with pytest.raises(InputError, match="no column 'c'"):
        choose_columns(columns, label_column="c")
    with pytest.raises(InputError, match="must differ"):
        choose_columns(columns, label_column="text")
