import sys

import pytest

from reprogramming.training.source_digest import compute_estimator_digest

SOURCES = {
    "digest_package/__init__.py": "",
    "digest_package/method.py": (
        "import json, numpy\n"
        "from reprogramming import Method\n"
        "from . import sibling\n"
        "def build(settings):\n"
        "    from digest_namespace.inner.lazy import SIGN\n"
        "METHOD = Method(build, 'labels')\n"
    ),
    "digest_package/sibling.py": "from digest_constants import SCALE\n",
    "digest_constants.py": "SCALE = 1\n",
    "digest_namespace/inner/lazy.py": "raise RuntimeError('must not be imported')\n",
    "digest_package/unused.py": "",
}


@pytest.fixture(autouse=True)
def write_modules(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in [name for name in sys.modules if name.startswith("digest_")]:
        del sys.modules[name]


@pytest.mark.parametrize("edited_name", SOURCES)
def test_digest_changes_with_every_imported_module_and_no_other(tmp_path, edited_name):
    before = compute_estimator_digest("digest_package.method:METHOD")
    (tmp_path / edited_name).write_text(SOURCES[edited_name] + "EDITED = True\n")
    has_changed = compute_estimator_digest("digest_package.method:METHOD") != before
    assert has_changed == (edited_name != "digest_package/unused.py")


def test_digest_of_built_in_estimator_is_empty():
    assert compute_estimator_digest("gumbel") == ""
