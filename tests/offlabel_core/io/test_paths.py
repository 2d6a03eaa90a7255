from pathlib import Path

import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import files, paths


@pytest.mark.parametrize("url", ["s3://bucket/x", "https://host/x", "file:///x", "gs://", "GS://b"])
def test_to_path_unsupported_url_is_refused(url):
    with pytest.raises(InputError, match="Unsupported URL"):
        paths.to_path(url)


@pytest.mark.parametrize("url", ["gs://bucket/x", "s3://bucket/x"])
def test_to_path_url_collapsed_by_pathlib_is_refused(url):
    with pytest.raises(InputError, match="two slashes"):
        paths.to_path(Path(url))


def test_download_directory_copies_current_objects_only(bucket):
    for name in "data/a/[1].txt", "data/b.txt", "data-2/c.txt":
        files.write_text(bucket / name, name)
    assert (paths.download(bucket / "data") / "a/[1].txt").read_text() == "data/a/[1].txt"
    (bucket / "data/b.txt").unlink()
    assert not paths.download(bucket / "data/b.txt").exists()
    assert [path.name for path in paths.list_files(paths.download(bucket / "data"))] == ["[1].txt"]


def test_read_path_variable_unsupported_url_names_variable(monkeypatch):
    monkeypatch.setenv("DATA", "s3://bucket/x")
    with pytest.raises(InputError, match=r"^\$DATA: Unsupported URL s3://bucket/x"):
        paths.read_path_variable("DATA")


def test_format_path_below_working_directory_is_relative(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert paths.format_path(tmp_path / "run") == "run"
    assert paths.format_path(tmp_path.parent / "run") == str(tmp_path.parent / "run")
