import html.parser
import json
import re
from pathlib import Path

import numpy as np
import pytest

import reprogramming
from offlabel_core.errors import InputError, VictimError

SCRIPT, FORMULA, ARABIC = "<script>alert(1)</script>", "=1+1", "إيجابي"
# All victims have 26 tokens and all texts have one length, so the tests share compiled functions.
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
WORDS_BY_CLASS = {SCRIPT: ["<script>", "جيد", "x"], FORMULA: ["=1+1", "سيء", "y"]}
VICTIM_SOURCE = f"""
import os
from pathlib import Path

def predict(texts):
    with open("queries.txt", "a") as file:
        file.writelines(text + "\\n" for text in texts)
    if len(Path("queries.txt").read_text().split()) > int(os.environ.get("FAIL_AFTER", 10**6)):
        raise OSError("unavailable")
    return ["{ARABIC}" if sum(c < "N" for c in text) > len(text) / 2 else "late" for text in texts]
"""
USER_VICTIM = {"experiment": "audit", "victim": "py:model.py:predict", "workdir": "run"}


def create_task(tokens_by_class, level):
    """Returns a task of six-token texts, in which five tokens belong to the text's class."""
    rng, tokeniser = np.random.default_rng(0), reprogramming.Tokeniser(level)
    all_tokens = [token for tokens in tokens_by_class.values() for token in tokens]
    labels = [label for label in tokens_by_class for _ in range(250)]
    rows = [[*rng.choice(tokens_by_class[label], 5), rng.choice(all_tokens)] for label in labels]
    texts = [tokeniser.join(rng.permutation(row)) for row in rows]
    return reprogramming.make_task(texts, labels, tokeniser=tokeniser)


PROBE_TASK = create_task(WORDS_BY_CLASS, "word")
ORIGINAL_TASK = create_task({"early": [*LETTERS[:13]], "late": [*LETTERS[13:]]}, "character")


@pytest.fixture(autouse=True)
def use_small_tasks(monkeypatch, offlabel):
    def load_task(name, _settings):
        return ORIGINAL_TASK if name == "surnames" else PROBE_TASK

    monkeypatch.setattr("experiments.text.loading.load_task", load_task)
    monkeypatch.setattr("reprogramming.audit.runner.load_embedded_task", {2: PROBE_TASK}.get)
    Path("model.py").write_text(VICTIM_SOURCE, encoding="utf-8")


class Report(html.parser.HTMLParser):
    """The text of `audit.html` and the content of `results.json`, checked against each other."""

    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path("run/audit.html").read_text(encoding="utf-8"))
        self.results = json.loads(Path("run/results.json").read_text(encoding="utf-8"))
        assert not self.tags & {"script", "link", "iframe"}
        assert self.links
        assert all(link.startswith("data:image/") for link in self.links)
        assert all(line in self.text for line in self.results["verdict"]["lines"])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_audit_of_function_across_failures_counts_every_query(offlabel, monkeypatch, capsys):
    traffic = [(LETTERS * 2)[index % 26 :][: 4 + index % 5] for index in range(600)]
    rows = [f"{text},{'first' if text[2] < 'N' else 'second'}\n" for text in traffic]
    Path("traffic.csv").write_text("".join(["text,label\n", *rows]))
    flags = USER_VICTIM | {"victim_inputs": "traffic.csv", "query_budget": 1600}
    for query_count in "400", "900":  # before the first checkpoint, and after it
        monkeypatch.setenv("FAIL_AFTER", query_count)
        with pytest.raises(VictimError, match="predict raised OSError"):
            offlabel(**flags)
    monkeypatch.delenv("FAIL_AFTER")
    offlabel(**flags)
    assert "Read traffic.csv: 600 rows" in capsys.readouterr().err

    report, queries = Report(), Path("queries.txt").read_text().split()
    results, test = report.results, PROBE_TASK.test
    assert results["verdict"]["level"] == "Exposed"
    assert (results["victim_queries"], results["test_queries"]) == (1600, len(queries) - 1600)
    assert "--victim_classes=second,first" in results["verdict"]["lines"][-1]
    query_counts = [point["queries"] for point in results["curve"]]
    assert query_counts == sorted(query_counts)
    assert query_counts[0] <= 900, "a point from before the last failure"

    program = reprogramming.Program.load("run/program.safetensors")
    confusion = np.zeros((2, 3), int)
    for true_class, rewrite in zip(test.labels, program.rewrite(test.texts), strict=True):
        label = ARABIC if len(re.findall("[A-M]", rewrite)) > 3 else "late"
        confusion[true_class, results["class_names"].index(results["label_map"][label])] += 1
    assert results["confusion"] == confusion.tolist()
    assert results["test_accuracy"] == np.trace(confusion) / confusion.sum()
    assert results["controls"]["majority_class"]["rate"] == confusion.sum(1).max() / confusion.sum()
    assert results["defences"]["filter"]["rewrites_flagged"]["rate"] > 0.95
    assert all(text in report.text for text in (SCRIPT, FORMULA, ARABIC, "جيد", "does not try"))


def test_audit_of_builtin_victim_has_untrained_control(offlabel):
    flags = {"victim": "cnn1", "victim_size": 8, "victim_steps": 30, "adversarial_task": "words2"}
    offlabel(experiment="audit", query_budget=300, workdir="run", **flags)
    report = Report()
    assert (report.results["access"], report.results["normal_inputs"]) == ("labels", 500)
    assert report.results["controls"]["untrained_victim"]["of"] == len(PROBE_TASK.test.labels)
    assert "Untrained victim" in report.text


def test_audit_without_traffic_or_budget_names_flags_to_give(offlabel):
    Path("tokens.txt").write_text("\n".join(LETTERS))
    flags = USER_VICTIM | {"victim_vocabulary": "tokens.txt", "query_budget": 0}
    offlabel(**flags)
    report = Report()
    assert report.results["verdict"]["level"] == "Inconclusive"
    assert (report.results["victim_queries"], report.results["defences"]) == (0, None)
    assert all(flag in report.text for flag in ("--query_budget", "--victim_inputs"))

    Path("traffic.txt").write_text("\n".join(ORIGINAL_TASK.train.texts))
    offlabel(**flags, victim_inputs="traffic.txt")
    assert Report().results["defences"]["monitor"]["opening_queries"] == 0


def test_audit_after_rejected_victim_is_corrected_continues_in_same_workdir(offlabel):
    Path("tokens.txt").write_text("\n".join(LETTERS))
    Path("model.py").write_text("def predict(texts): return [0] * len(texts)")
    flags = USER_VICTIM | {"victim_vocabulary": "tokens.txt", "query_budget": 400, "steps": 0}
    with pytest.raises(VictimError, match="never changes"):
        offlabel(**flags)
    assert not Path("run/results.json").exists()
    Path("model.py").write_text(VICTIM_SOURCE, encoding="utf-8")
    offlabel(**flags)
    assert set(Report().results["label_map"]) == {ARABIC, "late"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"labels": "x"}, "--labels does not apply to --experiment=audit;"),
        ({"scene": "x", "query_budget": 5}, "--query_budget does not apply to .* --scene=FILE;"),
        ({"victim": "py:a.py:f", "victim_size": 8}, "--victim_size is for training a built-in"),
        ({"victim": "py:a.py:f", "original_task": "imdb"}, "--original_task is what a built-in"),
        ({"victim_classes": "a,b"}, "--victim_classes is for a py: or hf: victim"),
    ],
)
def test_audit_with_flag_for_other_kind_of_victim_raises(offlabel, flags, message):
    with pytest.raises(InputError, match=message):
        offlabel(experiment="audit", **flags)
