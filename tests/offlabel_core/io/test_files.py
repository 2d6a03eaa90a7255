import errno
import os
import subprocess
import sys

import pytest

from offlabel_core.errors import InputError
from offlabel_core.io import files, paths


def test_write_text_encoding_error_keeps_only_old_file(tmp_path):
    files.write_text(tmp_path / "kept.txt", "old")
    with pytest.raises(UnicodeError):
        files.write_text(tmp_path / "kept.txt", "new \ud800")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_write_atomically_after_kill_removes_partial_file_of_dead_process_only(tmp_path):
    script = """if True:
        import os, pathlib, signal
        from offlabel_core.io import files
        with files.write_atomically(pathlib.Path("killed.npy")) as path:
            path.write_text("partial")
            os.kill(os.getpid(), signal.SIGKILL)"""
    with files.write_atomically(tmp_path / "concurrent.npy") as concurrent_path:
        concurrent_path.write_text("in progress")
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
        assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["in progress", "partial"]
        files.write_text(tmp_path / "next.npy", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["concurrent.npy", "next.npy"]


def test_write_atomically_write_error_names_destination(tmp_path):
    with pytest.raises(OSError) as raised, files.write_atomically(tmp_path / "large.npy"):
        raise OSError(errno.EFBIG, "File too large")
    assert str(raised.value).endswith(f"File too large: '{tmp_path / 'large.npy'}'")


def test_require_replaceable_existing_file_needs_overwrite(tmp_path):
    files.require_replaceable(tmp_path / "output", overwrite=False)
    (tmp_path / "output").touch()
    files.require_replaceable(tmp_path / "output", overwrite=True)
    with pytest.raises(InputError, match=r"output already exists.*`overwrite`"):
        files.require_replaceable(tmp_path / "output", overwrite=False)
    with pytest.raises(InputError, match="is a directory"):
        files.require_replaceable(tmp_path, overwrite=True)


def test_require_replaceable_pipe_is_refused_with_overwrite(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe or device"):
        files.require_replaceable(tmp_path / "pipe", overwrite=True)


def test_write_atomically_in_bucket_failed_block_keeps_old_object(bucket):
    files.write_text(bucket / "file", "old")
    with pytest.raises(KeyboardInterrupt), files.write_atomically(bucket / "file") as path:
        path.write_text("partial")
        raise KeyboardInterrupt
    assert list(bucket.iterdir()) == [bucket / "file"]
    files.write_text(bucket / "other", "")  # must invalidate the listing that epath has cached
    assert len(list(bucket.iterdir())) == 2
    assert (bucket / "file").read_bytes() == b"old"


def test_write_text_missing_bucket_names_url(storage_emulator):
    with pytest.raises(InputError, match="bucket of gs://missing/file does not exist"):
        files.write_text(paths.to_path("gs://missing/file"), "")
