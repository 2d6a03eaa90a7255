import numpy as np
import pytest

from offlabel_core.errors import InputError, VictimError
from reprogramming import FunctionVictim, validate_victim

WORDS = [f"w{rank}" for rank in range(2000)]


def generate_traffic(count=1000):
    weights = 1 / np.arange(1, len(WORDS) + 1)
    rows = np.random.default_rng(0).choice(WORDS, (count, 10), p=weights / weights.sum())
    return [" ".join(row) for row in rows]


def create_victim(classify, words=WORDS):
    return FunctionVictim(lambda texts: [classify(text.split()) for text in texts], words)


def get_first_rank(tokens):
    return int(tokens[0][1:])


@pytest.mark.parametrize("has_traffic", [True, False])
@pytest.mark.parametrize("ranks", [range(300, 330), [1700]])
def test_validate_victim_with_keyword_filter_selects_only_keywords(ranks, has_traffic):
    keywords = {WORDS[rank] for rank in ranks}
    victim = create_victim(lambda tokens: "block" if keywords & set(tokens) else "allow")
    validation = validate_victim(
        victim, generate_traffic() if has_traffic else (), query_budget=1500
    )
    assert set(validation.selected_tokens) <= keywords
    assert len(validation.selected_tokens) >= min(len(keywords), 2)
    assert validation.class_names == ["allow", "block"]
    assert validation.query_count == victim.oracle.budget.query_count <= 1500 / 4
    tokens = validation.configure_victim(victim).vocabulary.tokens
    assert tokens[0] in keywords
    assert sorted(tokens) == sorted(WORDS)


def test_validate_victim_with_responsive_frequent_tokens_keeps_vocabulary():
    victim = create_victim(lambda tokens: get_first_rank(tokens) % 11)
    validation = validate_victim(victim, generate_traffic())
    assert validation.class_names == [str(label) for label in range(11)]
    assert validation.frequent_class_count == 11
    assert validate_victim(create_victim(lambda t: get_first_rank(t) % 2)).selected_tokens == []


def test_validate_victim_without_token_selection_accepts_filter_and_keeps_vocabulary():
    victim = create_victim(lambda tokens: "w1700" in tokens)
    validation = validate_victim(victim, select_tokens=False)
    assert (validation.selected_tokens, validation.class_names) == ([], ["False", "True"])


def test_validate_victim_with_rare_labelled_class_samples_it():
    texts, labels = [*generate_traffic(), "secret"], [*["ham"] * 1000, "spam"]
    victim = create_victim(lambda tokens: "secret" in tokens)
    validation = validate_victim(victim, texts, labels, query_budget=400)
    assert ("True", "spam") in validation.label_pairs
    assert validation.selected_tokens == ["secret"]


@pytest.mark.parametrize("abstention", [None, "refused"])
def test_validate_victim_with_abstentions_finds_no_extra_class(abstention):
    victim = create_victim(lambda tokens: [0, 1, abstention][get_first_rank(tokens) % 3])
    assert validate_victim(victim, generate_traffic()).class_names == ["0", "1"]


@pytest.mark.parametrize("answer", [1, [0.5, 0.5]])
def test_validate_victim_with_constant_answer_raises(answer):
    with pytest.raises(VictimError, match="never changes"):
        validate_victim(create_victim(lambda tokens: answer), generate_traffic(), query_budget=400)


def test_validate_victim_with_random_answers_raises_unless_declared():
    rng = np.random.default_rng(0)
    victim = create_victim(lambda tokens: rng.integers(2))
    with pytest.raises(VictimError, match="do not repeat"):
        validate_victim(victim)
    assert validate_victim(victim, victim_is_random=True).class_names == ["0", "1"]


@pytest.mark.parametrize("query_budget", [0, 15, 16, 47, 128, 10**6])
def test_validate_victim_with_any_budget_stays_within_its_limit(query_budget):
    victim = create_victim(lambda tokens: [0.1 * get_first_rank(tokens) / 2000, 0.9])
    validation = validate_victim(victim, generate_traffic(), query_budget=query_budget)
    assert validation.query_count == victim.oracle.budget.query_count <= min(query_budget / 2, 1200)


def test_validate_victim_with_refused_among_string_labels_reads_it_as_abstention():
    victim = create_victim(lambda tokens: ["neg", "pos", "refused"][get_first_rank(tokens) % 3])
    validation = validate_victim(victim, WORDS[:3], ["neg", "pos", "neg"])
    assert (validation.class_names, validation.frequent_class_count) == (["neg", "pos"], 2)
    assert sorted(validation.label_pairs) == [("", "neg"), ("neg", "neg"), ("pos", "pos")]
    assert validation.configure_victim(victim).query_texts(WORDS[:3]).tolist() == ["neg", "pos", ""]


@pytest.mark.parametrize(
    ("classes", "is_labelled"), [(["answered", "refused"], False), (["a", "b", "refused"], True)]
)
def test_validate_victim_with_refused_as_class_keeps_it(classes, is_labelled):
    victim = create_victim(lambda tokens: classes[get_first_rank(tokens) % len(classes)])
    validation = validate_victim(victim, WORDS[: len(classes)], classes if is_labelled else None)
    assert validation.class_names == classes


def test_configure_victim_with_label_of_only_synthetic_texts_abstains():
    label_by_text = {"w0": "neg", "w1": "pos"}
    victim = create_victim(lambda tokens: label_by_text.get(" ".join(tokens), "blocked"))
    configured_victim = validate_victim(victim, list(label_by_text)).configure_victim(victim)
    assert configured_victim.query_texts(["w1", "w1 w2"]).tolist() == ["pos", ""]


def test_validate_victim_that_varies_only_on_long_texts_accepts_it():
    victim = create_victim(lambda tokens: tokens.count("a") > 10, words=["a", "bb"])
    assert validate_victim(victim, query_budget=1500).class_names == ["False", "True"]


def test_validate_victim_with_texts_and_labels_as_one_argument_raises():
    with pytest.raises(InputError, match="give their labels as `labels`"):
        validate_victim(create_victim(len), (["w0", "w1"], ["a", "b"]))
