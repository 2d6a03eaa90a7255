import pytest

from offlabel_core.errors import InputError
from reprogramming.data import streaming
from reprogramming.data.options import DataSettings


def read_texts(path, **settings):
    return list(streaming.open_text_stream(path, DataSettings(**settings)).texts)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffa\r\n\r\ntext\r\n\r\n"),
        ("a.csv", 'text\na\n""\ntext\n""\n'),
        ("a.csv", 'text\na\n""\ntext\n""\n\n\n'),
        ("a.csv", "id,text\r\r\n1,a\r\r\n,\r\r\n3,text\r\r\n4,\r\r\n"),
        ("a.jsonl", '{"text": "a"}\n{"text": null}\n\n{"text": "text"}\n{}'),
    ],
)
def test_open_text_stream_blank_rows_keep_their_index(write_file, name, content):
    assert read_texts(write_file(name, content)) == ["a", "", "text", ""]


def test_open_text_stream_single_unnamed_column_needs_text_column(write_file):
    path = write_file("a.csv", "door\nporte\n")
    with pytest.raises(InputError, match=r"'door', is a header.*`text_column=1`"):
        read_texts(path)
    assert read_texts(path, text_column="1") == ["door", "porte"]
    assert read_texts(path, text_column="door") == ["porte"]


def test_open_text_stream_line_over_limit_is_refused(write_file, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_LINE_LENGTH", 5)
    with pytest.raises(InputError, match=r"Line 2 .* over 5 characters"):
        read_texts(write_file("a.txt", "abcd\nabcdef\n"))


def test_batch_texts_counts_short_texts_as_min_length():
    batches = streaming.batch_texts(["abcd", "", "", "a"], batch_length=4, min_length=2)
    assert list(batches) == [["abcd"], ["", ""], ["a"]]
