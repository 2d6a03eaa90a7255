import bz2
import gzip
import lzma
import os
from pathlib import Path

import pytest

from offlabel_core.errors import InputError
from offlabel_core.io.text_files import get_format_suffix, open_text

CONTENT = "été 中\r\nsecond\n"


def read_text(path, encoding=None):
    with open_text(path, encoding) as file:
        return file.read()


@pytest.mark.parametrize("setting", [None, "utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_open_text_byte_order_mark_selects_encoding(tmp_path, encoding, setting):
    (tmp_path / "a").write_bytes(f"\ufeff{CONTENT}".encode(encoding))
    assert read_text(tmp_path / "a", setting) == CONTENT


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_open_text_compressed_file_is_decompressed_or_refused_if_truncated(
    tmp_path, suffix, module
):
    path, compressed = tmp_path / f"a.txt.{suffix}", module.compress(CONTENT.encode("utf-16"))
    path.write_bytes(compressed)
    assert read_text(path) == CONTENT
    path.write_bytes(compressed[:-12])
    with pytest.raises(InputError, match="Cannot read"):
        read_text(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_open_text_other_encoding_without_mark_needs_setting(tmp_path, encoding):
    (tmp_path / "a").write_bytes("un été".encode(encoding))
    with pytest.raises(InputError, match=r"not utf-8 text.*`encoding`"):
        read_text(tmp_path / "a", "utf-8")
    assert read_text(tmp_path / "a", encoding) == "un été"


@pytest.mark.parametrize("encoding", ["klingon", "hex", "rot13"])
def test_open_text_unknown_or_non_text_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "a").write_text("text")
    with pytest.raises(InputError, match="Unknown `encoding`"):
        read_text(tmp_path / "a", encoding)


def test_open_text_pipe_is_refused_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "a")
    with pytest.raises(InputError, match="is a pipe"):
        read_text(tmp_path / "a")


def test_get_format_suffix_ignores_case_and_compression():
    names = "a.CSV", "a.b.csv.gz", "a.gz"
    assert [get_format_suffix(Path(name)) for name in names] == [".csv", ".csv", ""]
