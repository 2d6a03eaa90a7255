import json

import pytest

from offlabel_core.errors import InputError
from reprogramming.data.traffic import build_traffic_vocabulary, read_traffic, read_vocabulary

TEXTS = ["B, c", "a", "B, c"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffB, c\r\n\r\na\nB, c"),
        ("a.csv", "text\nB, c\na\nB, c\n"),
        ("a.csv", 'id,said\n1,"B, c"\n2,a\n3,"B, c"\n'),
        ("a.json", json.dumps([{"text": text, "label": -1} for text in TEXTS], indent=2)),
    ],
)
def test_read_traffic_unlabelled_file_keeps_order_and_repeats(write_file, name, content):
    traffic = read_traffic(write_file(name, content))
    assert (traffic.texts, traffic.labels) == (TEXTS, None)


def test_read_traffic_table_in_markdown_fences_has_only_its_rows(write_file):
    traffic = read_traffic(write_file("a.csv", "```csv\ntext,label\na,1\nb,0\n```\n"))
    assert (traffic.texts, traffic.labels) == (["a", "b"], ["1", "0"])


def test_read_traffic_label_column_may_have_gaps(write_file):
    traffic = read_traffic(write_file("a.csv", "text,label\na,1\n,1\nb,\nc,0\n"))
    assert (traffic.texts, traffic.labels) == (["a", "b", "c"], ["1", None, "0"])
    assert traffic.description.endswith("with no text; 2 classes ('0', '1'); 1 with no label.")


def test_read_traffic_ambiguous_labels_are_reported_and_not_read(write_file):
    traffic = read_traffic(write_file("a.csv", "text,topic,polarity\na,x,0\nb,y,1\n"))
    assert traffic.labels is None
    assert "set `label_column` to one of 'topic', 'polarity'" in traffic.description


def test_read_traffic_directory_with_splits_reads_training_split(write_file, tmp_path):
    for split in "train", "test":
        write_file(f"{split}.csv", f"text,label\n{split},x\n")
    assert read_traffic(tmp_path).texts == ["train"]


def test_build_traffic_vocabulary_keeps_case_and_punctuation():
    vocabulary = build_traffic_vocabulary(["URGENT e-mail", "URGENT #Win"])
    assert vocabulary.tokens == ("URGENT", "#Win", "e-mail")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "[PAD]\nthe\nThe \n\nthe\n[UNK] \n", "the The"),
        ("a.txt", "a\n \nb\n", "a b"),
        ("a.json", '[\n "<s>",\n "the",\n ","\n]', "the ,"),
    ],
)
def test_read_vocabulary_keeps_order_and_spelling(write_file, name, content, expected):
    vocabulary = read_vocabulary(write_file(name, content))
    assert vocabulary.decode(range(2, vocabulary.size)) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "the\nNew York\n", "New York"),
        ("a.csv", "token,count\nthe,9\nof,7\n", "number beside each token"),
        ("a.json", '{\n"the":0\n}', "JSON list"),
        ("a.txt", "[PAD]\n", "no tokens"),
    ],
)
def test_read_vocabulary_entries_that_are_not_tokens_are_refused(write_file, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_vocabulary(write_file(name, content))
