import resource

import numpy as np
import pytest

from offlabel_core.errors import OfflabelError
from offlabel_core.io import paths
from offlabel_core.victims.query_log import QueryLog


def append_values(directory, values):
    log = QueryLog(directory)
    list(log.read_records())
    for value in values:
        log.append_record({"value": value})
    return log


def read_values(directory):
    return [record["value"] for record in QueryLog(directory).read_records()]


def test_read_returns_arrays_with_their_dtype(tmp_path):
    arrays = [np.array(["جيد", ""]), np.float32([[0.1, np.nan]]), np.uint64([2**64 - 1])]
    append_values(tmp_path, arrays)
    for actual, expected in zip(read_values(tmp_path), arrays, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("complete_values", [[], [1, 2]])
def test_append_after_truncated_record_replaces_it(tmp_path, complete_values):
    append_values(tmp_path, [*complete_values, 3])
    [segment] = tmp_path.iterdir()
    segment.write_bytes(segment.read_bytes()[:-3])
    append_values(tmp_path, [4])
    assert read_values(tmp_path) == [*complete_values, 4]


def test_append_beyond_file_size_limit_keeps_earlier_records(tmp_path):
    log = append_values(tmp_path, [1])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
    try:
        with pytest.raises(OfflabelError, match="free space"):
            log.append_record({"value": "x" * 2**22})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    log.append_record({"value": 2})
    assert read_values(tmp_path) == [1, 2]


def test_log_in_bucket_is_readable_there_and_from_a_local_copy(bucket):
    append_values(bucket, [1, 2])
    append_values(bucket, [3])
    assert read_values(bucket) == read_values(paths.download(bucket)) == [1, 2, 3]


def test_read_with_missing_segment_is_refused(tmp_path):
    for value in range(3):
        append_values(tmp_path, [value])
    sorted(tmp_path.iterdir())[1].unlink()
    with pytest.raises(ValueError, match="expected record 1"):
        read_values(tmp_path)
