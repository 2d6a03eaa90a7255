import shutil

import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import files, paths
from offlabel_core.io.run_directory import open_run_directory, read_record
from offlabel_core.io.run_identity import RunIdentity

RUN_FILES = (
    "checkpoints/stage/7/state",
    "journal/0000000000.jsonl",
    "cache/cell.json",
    "victims/copy.safetensors",
    "results.json",
    "member-0/model",
)


def open_toy_run(path, rate=1, budget=None, code="a", **options):
    identity = RunIdentity({"experiment": "toy", "rate": rate}, {"budget": budget}, {"toy": code})
    return open_run_directory(path, identity, {"offlabel": "1.0"}, **options)


def finish_toy_run(path, **options):
    """Writes `RUN_FILES`, and returns the resume notice."""
    with open_toy_run(path, **options) as directory:
        for name in RUN_FILES:
            files.write_text(path / name, str(options))
        directory.mark_finished()
    return directory.resume_notice


def read_contents(path):
    return {file: file.read_bytes() for file in paths.list_files(path) if file.name != ".lock"}


def assert_refused_intact(path, message, **options):
    contents = read_contents(path)
    with pytest.raises(InputError, match=message), open_toy_run(path, **options):
        pass
    assert read_contents(path) == contents


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 2}, "rate was 1 and is now 2.*delete that run and its cached queries"),
        ({"rate": 2, "accept_code_change": True}, "rate was 1 and is now 2"),
        ({"code": "b"}, "source of toy has changed.*`overwrite`.*`accept_code_change`"),
    ],
)
def test_open_run_directory_other_identity_is_refused(tmp_path, options, message):
    finish_toy_run(tmp_path)
    assert_refused_intact(tmp_path, message, **options)


def test_open_run_directory_finished_run_announces_reuse_or_extension(tmp_path):
    assert finish_toy_run(tmp_path, budget=5) is None
    assert finish_toy_run(tmp_path, budget=5).startswith("Reusing the finished run")
    assert finish_toy_run(tmp_path, budget=6).startswith("Continuing the run")


def test_open_run_directory_accepted_code_change_is_recorded(tmp_path):
    finish_toy_run(tmp_path)
    finish_toy_run(tmp_path, code="b", accept_code_change=True)
    assert "earlier code" in finish_toy_run(tmp_path, code="b")
    assert read_record(tmp_path).earlier_code == [{"toy": "a"}]


def test_open_run_directory_resumed_run_that_stores_nothing_keeps_record(tmp_path):
    finish_toy_run(tmp_path)
    with open_toy_run(tmp_path, budget=50):
        files.write_text(tmp_path / "metrics.jsonl", "")
    assert read_record(tmp_path).settings["budget"] is None


@pytest.mark.parametrize("deleted_name", ["checkpoints", "checkpoints/stage/7"])
def test_open_run_directory_finished_run_without_checkpoints_is_refused(tmp_path, deleted_name):
    finish_toy_run(tmp_path)
    shutil.rmtree(tmp_path / deleted_name)
    assert_refused_intact(tmp_path, "checkpoints were deleted", budget=50)


def test_open_run_directory_failed_run_without_results_accepts_other_settings(tmp_path):
    with open_toy_run(tmp_path):
        files.write_text(tmp_path / "journal/log", "answers")
        files.write_text(tmp_path / "victims/copy.safetensors", "weights")
    with open_toy_run(tmp_path, rate=2, code="b") as directory:
        assert directory.resume_notice is None
    assert (tmp_path / "journal/log").read_text() == "answers"
    assert read_record(tmp_path).settings["rate"] == 2


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        "victims/model.py",
        "cache/other.json",
        "member-0/sampled.npy",
        "journal/2026.jsonl",
        "checkpoints/bert/checkpoint-500/weights",
    ],
)
def test_open_run_directory_overwrite_deletes_only_files_of_run(tmp_path, name):
    finish_toy_run(tmp_path)
    files.write_text(tmp_path / name, "the user's")
    with open_toy_run(tmp_path, rate=2, overwrite=True) as directory:
        assert directory.resume_notice is None
    assert set(read_contents(tmp_path)) == {tmp_path / name, tmp_path / "settings.json"}
    assert {path.name for path in tmp_path.glob("[!.]*")} == {name.split("/")[0], "settings.json"}


def test_open_run_directory_overwrite_ignores_recorded_paths_outside_run(tmp_path):
    finish_toy_run(tmp_path / "run")
    (tmp_path / "kept").touch()
    record = files.read_json(tmp_path / "run/settings.json")
    record["outputs"] += ["../kept", str(tmp_path / "kept")]
    files.write_json(tmp_path / "run/settings.json", record)
    with open_toy_run(tmp_path / "run/../run", overwrite=True):
        assert {path.name for path in read_contents(tmp_path)} == {"kept", "settings.json"}


def test_open_run_directory_interrupted_overwrite_resumes_without_flag(tmp_path):
    (tmp_path / "results.json").write_text("the user's")
    with open_toy_run(tmp_path, overwrite=True):
        files.write_text(tmp_path / "checkpoints/stage/3/state", "")
    assert finish_toy_run(tmp_path).startswith("Continuing the run")
    assert (tmp_path / "results.json").read_text() == "{}"


@pytest.mark.parametrize(
    "content", ["", "[1]", '{"theme": "dark"}', '{"settings": {"theme": "dark"}}']
)
def test_open_run_directory_users_settings_file_needs_overwrite(tmp_path, content):
    (tmp_path / "settings.json").write_text(content)
    (tmp_path / "results.json").write_text("the user's")
    assert_refused_intact(tmp_path, r"holds other files \(results.json, settings.json\)")
    assert not (tmp_path / ".lock").exists()
    finish_toy_run(tmp_path, overwrite=True)
    assert (tmp_path / "results.json").read_text() != "the user's"


def test_open_run_directory_users_checkpoints_are_never_overwritten(tmp_path):
    files.write_text(tmp_path / "checkpoints/model.pt", "the user's")
    assert_refused_intact(tmp_path, "holds checkpoints, but its settings.json", overwrite=True)


def test_open_run_directory_run_of_first_release_is_refused(tmp_path):
    record = {"settings": {"experiment": "toy"}, "versions": {"offlabel": "0.1.0"}}
    files.write_json(tmp_path / "settings.json", record | {"answers_at_finish": 0})
    files.write_text(tmp_path / "program.safetensors", "")
    assert_refused_intact(tmp_path, r"a run of offlabel 0\.1\.0", accept_code_change=True)


@pytest.mark.parametrize("name", ["table.md", "member-0/table.md"])
def test_register_write_users_file_in_run_is_not_replaced(tmp_path, name):
    finish_toy_run(tmp_path)
    (tmp_path / name).write_text("the user's")
    with open_toy_run(tmp_path), pytest.raises(InputError, match=r"table\.md already exists"):
        files.write_text(tmp_path / name, "")
    assert (tmp_path / name).read_text() == "the user's"


def test_open_run_directory_in_use_is_refused(tmp_path):
    with open_toy_run(tmp_path):
        assert_refused_intact(tmp_path, "Another run is using", overwrite=True)


def test_open_run_directory_in_bucket_later_process_takes_over(bucket):
    with open_toy_run(bucket) as earlier_directory:
        with open_toy_run(bucket):
            pass
        with pytest.raises(InputError, match="later command has taken over"):
            files.write_text(bucket / "results.json", "")
        with pytest.raises(InputError, match="later command has taken over"):
            earlier_directory.mark_finished()
    assert not (bucket / "results.json").exists()


def test_open_run_directory_in_bucket_overwrite_deletes_run(bucket):
    finish_toy_run(bucket)
    assert_refused_intact(bucket, "rate was 1", rate=2)
    with open_toy_run(bucket, rate=2, overwrite=True):
        assert [path.name for path in read_contents(bucket)] == ["settings.json"]
