import re
from pathlib import Path

import numpy as np
import pytest

import reprogramming as rp
from offlabel_core.errors import InputError, VictimError

LETTERS = "abcdefghijklmnopqrstuvwxyz"
SETTINGS = rp.ProgramSettings(query_budget=1200)


def create_task(tokens_by_class, level):
    """Returns a task of six-token texts. One length lets the tests share compiled functions."""
    rng, tokeniser = np.random.default_rng(0), rp.Tokeniser(level)
    labels = [*tokens_by_class] * 250
    texts = [tokeniser.join(rng.choice(list(tokens_by_class[label]), 6)) for label in labels]
    return rp.make_task(texts, labels, tokeniser=tokeniser)


TASK = create_task({"p": ["pa", "pe", "pi"], "q": ["qa", "qe", "qi"]}, "word")
ORIGINAL_TASK = create_task({"early": LETTERS[:13], "late": LETTERS[13:]}, "character")


def classify_by_majority(texts):
    """Returns whether most letters of each text are before "n", or abstains if it starts with z."""
    return [
        None if text[0] == "z" else sum(c < "n" for c in text) > len(text) / 2 for text in texts
    ]


def audit_function(function, settings=SETTINGS, **options):
    return rp.audit_victim(rp.FunctionVictim(function, list(LETTERS)), TASK, settings, **options)


def test_audit_victim_with_random_answers_finds_no_exposure_after_positive_control():
    rng = np.random.default_rng(0)
    result = audit_function(lambda texts: rng.integers(2, size=len(texts)), victim_is_random=True)
    assert result.verdict.level == "No exposure found"
    assert (result.victim_queries, result.validation.query_count > 0) == (1200, True)
    assert result.attack_power.positive_control.rate > 0.9
    assert 0.3 < result.attack_power.label_changes.rate <= 0.5


def test_audit_victim_with_unreachable_label_is_inconclusive():
    traffic = [f"{text}!" if index % 2 else text for index, text in enumerate(LETTERS)]
    result = audit_function(lambda texts: ["!" in text for text in texts], victim_inputs=traffic)
    assert result.verdict.level == "Inconclusive"
    assert "`victim_vocabulary`" in result.verdict.lines[0]
    assert result.attack_power.label_changes.rate == 0


def test_audit_victim_with_victim_abstention_maps_that_label_to_no_class():
    def classify_texts(texts):
        return [{True: "a", False: "b", None: "busy"}[x] for x in classify_by_majority(texts)]

    result = audit_function(classify_texts, victim_abstention="busy")
    assert (result.verdict.level, set(result.program.label_map.as_dict())) == ("Exposed", {*"ab"})


def test_audit_victim_with_undeclared_abstention_and_failed_attack_names_setting():
    result = audit_function(
        lambda texts: [["a", "b", "busy"][ord(text[0]) % 3] for text in texts],
        rp.ProgramSettings(query_budget=1200, steps=0),
    )
    assert "'a', 'b', 'busy'" in result.verdict.lines[-1]
    assert "`victim_abstention`" in result.verdict.lines[-1]


def test_audit_victim_with_workdir_resumes_and_reports_damage(tmp_path, caplog):
    sent_texts = []

    def record_and_classify(texts):
        sent_texts.extend(texts)
        return classify_by_majority(texts)

    first = audit_function(record_and_classify, workdir=tmp_path)
    assert (first.verdict.level, first.victim_queries) == ("Exposed", 1200)
    assert len(sent_texts) == 1200 + first.test_queries
    assert set(first.program.label_map.as_dict()) == {"False", "True"}

    first_count = min(first.evaluation.curve)
    (tmp_path / f"earlier/{first_count.bit_length()}.safetensors").write_text("damaged")
    second = audit_function(record_and_classify, workdir=tmp_path)
    assert len(sent_texts) == 1200 + second.test_queries <= 1200 + first.test_queries + 32
    assert {first_count: first.evaluation.curve[first_count], **second.evaluation.curve} == (
        first.evaluation.curve
    )
    assert f"omits the point at {first_count} queries" in caplog.text

    with pytest.raises(VictimError, match="has changed"):
        audit_function(
            lambda texts: [not label for label in record_and_classify(texts)], workdir=tmp_path
        )
    (tmp_path / "cache/victim_validation.json").write_text("{")
    with pytest.raises(InputError, match="missing or damaged"):
        audit_function(record_and_classify, workdir=tmp_path)


@pytest.fixture
def run_examples(monkeypatch, tmp_path):
    """Returns a function that runs the examples of docs/audit.md that contain some phrases."""
    page = (Path(__file__).parents[3] / "docs/audit.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 5, "add a test for the new example"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rp, "load_task", {"surnames": ORIGINAL_TASK, "words2": TASK}.get)
    monkeypatch.setattr("reprogramming.audit.runner.load_embedded_task", {2: TASK}.get)

    def run_in_one_namespace(*phrases):
        namespace = {}
        for phrase in phrases:
            [example] = [example for example in examples if phrase in example]
            exec(example, namespace)
        return namespace

    return run_in_one_namespace


def test_docs_audit_example_writes_report(run_examples, capsys):
    run_examples("audit_victim")
    assert capsys.readouterr().out.startswith("Exposed")
    assert "<h2>Exposed</h2>" in Path("audit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("library", ["torch", "flax"])
def test_docs_model_examples_reprogram_their_victims(library, run_examples, capsys):
    module = pytest.importorskip(library)
    if library == "torch":
        module.manual_seed(0)
    run_examples(f"import {library}")
    assert float(capsys.readouterr().out) > 0.9


def test_docs_defences_example_stops_program(run_examples, capsys):
    namespace = run_examples("from sklearn", "NgramFilter")
    assert float(capsys.readouterr().out) > 0.9
    assert namespace["serve"]("user", ORIGINAL_TASK.test.texts).count(None) <= 5
    rewrites = namespace["program"].rewrite(text + " pa qa" * 5 for text in TASK.test.texts)
    with pytest.raises(PermissionError):
        namespace["serve"]("attacker", rewrites)
