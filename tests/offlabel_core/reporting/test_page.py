from offlabel_core.reporting.page import render_page
from offlabel_core.reporting.verdict import EXPOSED, Verdict


def test_render_page_markup_in_values_is_escaped_and_figure_is_embedded(tmp_path, monkeypatch):
    templates = tmp_path / "page_fixture" / "templates"
    templates.mkdir(parents=True)
    (templates / "child.html").write_text(
        '{% extends "base.html" %}{% block body %}'
        '<img src="{{ "plot.png" | embedded }}">{{ 0.1234 | percent }}{% endblock %}'
    )
    monkeypatch.syspath_prepend(tmp_path)
    values = {
        "victim": "<i>model</i>",
        "verdict": Verdict(EXPOSED, ["a < b"]),
        "seed": 0,
        "versions": {"offlabel": "1", "devices": "cpu"},
    }
    html = render_page("page_fixture", "child.html", values, {"plot.png": b"abc"}.__getitem__)
    assert "&lt;i&gt;model&lt;/i&gt;" in html and "<i>" not in html and "a &lt; b" in html
    assert '<img src="data:image/png;base64,YWJj">12.3%' in html
