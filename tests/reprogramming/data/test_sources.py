import gzip
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from offlabel_core.errors import InputError
from reprogramming.data.files import read_dataset
from reprogramming.data.options import DataSettings


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet"])
def test_read_dataset_content_over_limit_is_refused_however_compressed(tmp_path, name):
    path, content = tmp_path / name, b"a" * 2**21
    if name == "a.xlsx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet.xml", content)
    elif name == "a.parquet":
        table = pyarrow.table({"text": ["a" * 2**10] * 2**11, "label": [0, 1] * 2**10})
        pyarrow.parquet.write_table(table, path)
    else:
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(InputError, match=r"over 1 MB.*`max_text_megabytes`"):
        read_dataset(path, DataSettings(max_text_megabytes=1))


def test_read_dataset_unsupported_url_is_refused():
    with pytest.raises(InputError, match="Unsupported URL"):
        read_dataset("unsupported://bucket/a.csv", DataSettings())
