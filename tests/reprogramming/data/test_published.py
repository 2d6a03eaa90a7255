import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import paths
from reprogramming.data import leaks
from reprogramming.data.catalogue import load_task
from reprogramming.data.options import DataSettings


@pytest.fixture
def served_questions(file_server, write_file):
    """Serves both TREC files, in which only the fine label reveals the class."""
    for name, count in ("train_5500.label", 40), ("TREC_10.label", 2):
        lines = [f"{('HUM:ind', 'LOC:city')[i % 2]} Who ð {name} {i} ?\n" for i in range(count)]
        write_file(file_server.directory / "trec" / name, "".join(lines), "latin-1")
    return file_server.directory / "trec"


def test_load_task_data_dir_in_bucket_stores_download_and_reuses_it(served_questions, bucket):
    settings = DataSettings(data_dir=str(bucket))
    downloaded = load_task("questions", settings)
    paths.remove_directory(served_questions)
    assert load_task("questions", settings).fingerprint == downloaded.fingerprint


@pytest.mark.usefixtures("file_server")
@pytest.mark.parametrize("name", ["names5", "questions", "arabic", "imdb"])
def test_load_task_missing_data_names_url_and_destination(tmp_path, name):
    with pytest.raises(InputError, match=r"[Gg]et .*http") as error:
        load_task(name, DataSettings(data_dir=str(tmp_path / "data")))
    assert str(tmp_path / "data") in str(error.value)


@pytest.mark.usefixtures("served_questions")
def test_load_task_questions_start_with_fine_label_only_in_paper_protocol(tmp_path):
    clean, paper = (
        load_task("questions", DataSettings(protocol, str(tmp_path)))
        for protocol in ("clean", "paper")
    )
    assert (clean.leaky, leaks.first_token_accuracy(clean)) == (False, 0.5)
    assert (paper.leaky, leaks.first_token_accuracy(paper)) == (True, 1)
    assert all(text.startswith("Who ð TREC_10") for text in clean.test.texts)


@pytest.mark.parametrize(
    ("name", "training_size", "test_size"),
    [
        ("names18", 115_028, 28_758),
        ("names5", 3632, 909),
        ("questions", 4361, 1091),
        ("arabic", 1600, 400),
        ("imdb", 25_000, 25_000),
    ],
)
def test_load_task_paper_protocol_matches_table_1(data_dir, name, training_size, test_size):
    task = load_task(name, DataSettings("paper", str(data_dir)))
    assert len(task.train.texts) + len(task.validation.texts) == training_size
    assert len(task.test.texts) == test_size
    assert min(split.rows.lengths.min() for split in (task.train, task.validation, task.test)) > 0


@pytest.mark.parametrize("name", ["names18", "names5", "questions", "arabic"])
def test_load_task_clean_protocol_does_not_leak(data_dir, name):
    task = load_task(name, DataSettings("clean", str(data_dir)))
    assert leaks.overlap(task) == 0
    assert leaks.lookup_accuracy(task) == leaks.majority_accuracy(task)
    assert leaks.first_token_accuracy(task) < 0.7
