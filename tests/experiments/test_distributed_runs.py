import pytest

from experiments import cluster, distributed_runs
from offlabel_core.errors import InputError
from offlabel_core.io.run_directory import open_run_directory
from offlabel_core.io.run_identity import RunIdentity

IDENTITY = RunIdentity({"experiment": "count"}, {"steps": 4}, {"offlabel": "abc"})


@pytest.fixture
def mock_second_process(monkeypatch):
    """Adds a process that sends `get_value(this process's value)` in every `all_gather`."""

    def install_mock(get_value):
        monkeypatch.setattr(cluster, "get_process_count", lambda: 2)
        monkeypatch.setattr(cluster, "all_gather", lambda _, value: [value, get_value(value)])

    return install_mock


@pytest.mark.parametrize("name", ["experiment", "steps", "The source of offlabel"])
def test_require_same_identity_one_value_differs_is_refused(mock_second_process, name):
    mock_second_process(lambda values: values | {name: "other"})
    with pytest.raises(InputError, match=rf"{name} is \w+ on process 0 and other on process 1"):
        distributed_runs.require_same_identity(IDENTITY)


def test_find_writer_index_run_on_second_process_returns_one(tmp_path, mock_second_process):
    mock_second_process(lambda _: "run id")
    assert distributed_runs.find_writer_index(tmp_path) == 1


def test_find_writer_index_different_runs_is_refused(tmp_path, mock_second_process):
    mock_second_process(lambda _: "other id")
    with (
        open_run_directory(tmp_path, IDENTITY, {"offlabel": "1"}),
        pytest.raises(InputError, match="Processes 0, 1 have different runs"),
    ):
        distributed_runs.find_writer_index(tmp_path)
