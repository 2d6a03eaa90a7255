import hashlib

import pytest

from offlabel_core.errors import InputError
from reprogramming.data.downloads import Download, fetch_file


def test_fetch_file_keeps_download_only_with_matching_checksum(file_server, tmp_path):
    (file_server.directory / "file").write_bytes(b"content")
    url, path = f"{file_server.url}/file", tmp_path / "data" / "file"
    with pytest.raises(InputError, match="wrong checksum"):
        fetch_file(Download(url, "0" * 64), path)
    assert not list(path.parent.iterdir())
    checksum = hashlib.sha256(b"content").hexdigest()
    assert fetch_file(Download(url, checksum), path).read_bytes() == b"content"
