import importlib.metadata

import offlabel_core
from offlabel_core.reporting.versions import get_versions


def test_get_versions_checkout_not_installed_reports_source_version(monkeypatch):
    installed = dict.fromkeys(["jax", "jaxlib", "flax", "optax", "numpy"], "1")
    monkeypatch.setattr(importlib.metadata, "version", installed.__getitem__)
    assert get_versions()["offlabel"] == offlabel_core.__version__
