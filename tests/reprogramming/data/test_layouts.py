import pytest

from offlabel_core.errors import InputError
from reprogramming.data.files import read_dataset
from reprogramming.data.options import DataSettings

SHARDS = "data/train-00000-of-00002-0a1b2c3d4e5f6a7b", "data/train-00001-of-00002-ffee00112233aabb"


@pytest.fixture
def read_directory(tmp_path, write_file):
    """Writes one text, its own path, to each of the named files, and reads their directory."""

    def write_and_read(*names, template="{}"):
        for name in names:
            content = "text,label\n{},x\n" if name.endswith(".csv") else template
            write_file(name, content.format(name))
        return read_dataset(tmp_path, DataSettings())

    return write_and_read


@pytest.mark.parametrize(
    ("train_names", "test_name", "other_names"),
    [
        ([f"{name}.csv" for name in SHARDS], "data/test-00000-of-00001.csv", ["README.md"]),
        (["train/0000.csv", "train/0001.csv"], "test/0000.csv", ["train/dataset_info.json"]),
        (["sst_train.csv"], "sst_dev.csv", ["sample_submission.csv", "train.py"]),
        (["Train.csv"], "test.csv", ["train_extra.csv"]),
    ],
)
def test_find_splits_conventional_names_assign_files(
    read_directory, train_names, test_name, other_names
):
    dataset = read_directory(*train_names, test_name, *other_names)
    assert dataset.examples == [(name, "x") for name in train_names]
    assert dataset.test_examples == [(test_name, "x")]


@pytest.mark.parametrize("names", [("train.txt", "valid.txt"), ("food.train", "food.valid")])
def test_find_splits_fasttext_files_are_splits_and_not_classes(read_directory, names):
    dataset = read_directory(*names, template="__label__pos {}")
    assert (dataset.examples, dataset.test_examples) == ([(names[0], "pos")], [(names[1], "pos")])


@pytest.mark.parametrize("pattern", ["{}.txt", "{}/1.txt"])
def test_list_data_files_entries_name_classes(read_directory, pattern):
    names = [pattern.format(label) for label in ("car", "train", "README", ".hidden")]
    assert read_directory(*names).examples == [(names[0], "car"), (names[1], "train")]


def test_list_data_files_class_directories_inside_splits_are_read(read_directory):
    dataset = read_directory("train/a/1", "train/b/1", "test/a/2", "test/b/2", template="{}\nend")
    assert dataset.test_examples == [("test/a/2 end", "a"), ("test/b/2 end", "b")]


def test_describe_missing_shards_reports_count(read_directory):
    assert any("only 1 of 2 shards" in note for note in read_directory(f"{SHARDS[0]}.csv").notes)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["train.csv", "test_matched.csv", "test_mismatched.csv"], "Cannot tell which of"),
        (["pos.csv", "neg.csv"], "Cannot tell which of"),
        (["cola/train.csv", "sst2/train.csv"], "is a table"),
        (["train_pos.txt", "test_pos.txt"], "directories named train and test"),
        (["train.txt", "valid.txt"], "train.txt has no labels"),
        (["only.txt"], "at least two classes"),
    ],
)
def test_list_data_files_ambiguous_layout_is_refused(read_directory, names, cause):
    with pytest.raises(InputError, match=cause):
        read_directory(*names)
