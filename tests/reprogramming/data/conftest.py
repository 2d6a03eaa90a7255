import csv
import functools
import http.server
import threading
from pathlib import Path
from typing import NamedTuple

import pytest

from reprogramming.data import publishers
from reprogramming.data.downloads import Download


class FileServer(NamedTuple):
    directory: Path
    url: str


@pytest.fixture
def file_server(tmp_path, monkeypatch):
    """Serves an empty directory on loopback, and points every built-in download at it."""
    directory = tmp_path / "served"
    directory.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        downloads = {name: Download(f"{url}/{name}", None) for name in publishers.DOWNLOADS}
        monkeypatch.setattr(publishers, "DOWNLOADS", downloads)
        yield FileServer(directory, url)
        server.shutdown()


@pytest.fixture
def examples():
    """Twelve (text, label) pairs whose texts need quoting in a CSV file."""
    return [(f'café {index}, "well"; يوم', ("ham", "spam")[index % 2]) for index in range(12)]


@pytest.fixture
def write_file(tmp_path):
    """Writes a string, or rows as CSV, to a path relative to `tmp_path`, and returns the path."""

    def write_content(name, content, encoding="utf-8", delimiter=","):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding=encoding) as file:
            if isinstance(content, str):
                file.write(content)
            else:
                csv.writer(file, delimiter=delimiter).writerows(content)
        return path

    return write_content
