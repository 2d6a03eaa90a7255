import pytest

from offlabel_core.errors import InputError
from reprogramming.data.catalogue import load_task
from reprogramming.data.options import DataSettings
from reprogramming.data.task import make_task


def test_load_task_file_equals_make_task_of_its_rows(write_file, examples):
    path = write_file("a.csv", [("text", "label"), *examples])
    assert load_task(str(path)).fingerprint == make_task(*zip(*examples, strict=True)).fingerprint


def test_load_task_description_accounts_for_every_row(write_file, monkeypatch, tmp_path):
    rows = [(f"a {index}", "xy"[index % 2] * 2) for index in range(10)]
    write_file("a.csv", [("Review", "class"), *rows, rows[0], ("", "xx"), ("a " * 9, "XX")])
    monkeypatch.chdir(tmp_path)
    assert load_task("a.csv", DataSettings(max_text_length=4)).description.split("; ")[:-1] == [
        "Read a.csv: 13 rows",
        "texts from column 'Review', labels from 'class'",
        "dropped 1 with no text",
        "merged 'XX' into 'xx' (`exact_labels` keeps them apart)",
        "truncated 1 to 4 tokens",
        "dropped 1 as duplicates",
        "2 classes ('xx', 'yy')",
        "8 training, 1 validation and 2 test texts of up to 4 words",
    ]


def test_load_task_token_level_overrides_choice(write_file, examples):
    path = write_file("a.csv", [("text", "label"), *examples])
    task = load_task(str(path), DataSettings(token_level="character"))
    assert task.max_length == len(examples[-1][0])


def test_load_task_unknown_name_lists_built_in_tasks():
    with pytest.raises(InputError, match=r"names18.*surnames"):
        load_task("names")
