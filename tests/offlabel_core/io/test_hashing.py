import hashlib

import numpy as np
import pytest

from offlabel_core.io import files, hashing


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package in which `trainer` imports `layers`, which imports `constants` in a function."""
    sources = {
        "__init__.py": "raise ImportError",
        "trainer.py": "import numpy\nfrom toy_package.models import (\n    layers,\n)",
        "models/__init__.py": "",
        "models/layers.py": "def get_size():\n    from ..constants import SIZE",
        "constants.py": "import toy_package.trainer\nSIZE = 1",
        "estimator.py": "from toy_package import trainer",
    }
    for name, source in sources.items():
        files.write_text(tmp_path / "toy_package" / name, source)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "toy_package"


def test_compute_fingerprint_matches_artefact_format():
    arrays = {"b": np.array([[1, 2], [3, 4]], np.uint8).T, "a": np.int8(5)}
    expected = hashlib.sha256(b"text" + b"aint8()\5" + b"buint8(2, 2)\1\3\2\4").hexdigest()
    assert hashing.compute_fingerprint("text", arrays) == expected


@pytest.mark.parametrize(
    ("edited_name", "is_imported"),
    [
        ("trainer.py", True),
        ("models/layers.py", True),
        ("models/__init__.py", True),
        ("constants.py", True),
        ("__init__.py", False),
        ("estimator.py", False),
    ],
)
def test_source_digests_after_edit_change_only_if_source_is_covered(
    package, edited_name, is_imported
):
    def hash_trainer():
        return hashing.hash_module_and_imports(
            "toy_package.trainer", lambda name, _: name.startswith("toy_package.")
        )

    package_digest = hashing.hash_packages(["toy_package"])
    module_digest = hash_trainer()
    with (package / edited_name).open("a") as file:
        file.write("\nSIGN = -1")
    assert hashing.hash_packages(["toy_package"]) != package_digest
    assert (hash_trainer() != module_digest) == is_imported
