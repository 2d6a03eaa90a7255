import pytest

from offlabel_core.errors import InputError
from reprogramming.data.files import read_dataset
from reprogramming.data.options import DataSettings

HEADER = "text", "label"


@pytest.mark.parametrize(
    "unlabelled_rows", [[HEADER, ("t", -1)], [HEADER, ("t", "")], [("id", "text"), (1, "t")]]
)
def test_read_dataset_unlabelled_test_split_is_replaced_by_validation(
    tmp_path, write_file, examples, unlabelled_rows
):
    write_file("train.csv", [HEADER, *examples])
    write_file("test.csv", unlabelled_rows)
    assert read_dataset(tmp_path, DataSettings()).test_examples is None
    write_file("dev.csv", [HEADER, ("v", "ham")])
    dataset = read_dataset(tmp_path, DataSettings())
    assert (dataset.examples, dataset.test_examples) == (examples, [("v", "ham")])
    assert "the test split has no labels" in dataset.notes


def test_read_dataset_labelled_test_split_takes_precedence(tmp_path, write_file):
    for split in "train", "validation", "test":
        write_file(f"{split}.csv", [HEADER, (split, -1), (split, 1)])
    dataset = read_dataset(tmp_path, DataSettings())
    assert dataset.test_examples == [("test", "-1"), ("test", "1")]
    assert "ignored the validation split" in dataset.notes


def test_read_dataset_exact_labels_keeps_spellings_apart(write_file):
    path = write_file("a.csv", [HEADER, ("a", "CO"), ("b", "CO"), ("c", "Co")])
    assert read_dataset(path, DataSettings()).examples[2] == ("c", "CO")
    assert read_dataset(path, DataSettings(exact_labels=True)).examples[2] == ("c", "Co")


def test_read_dataset_training_labels_all_withheld_are_refused(write_file):
    with pytest.raises(InputError, match="all blank or -1"):
        read_dataset(write_file("a.csv", [HEADER, ("a", -1), ("b", -1)]), DataSettings())
