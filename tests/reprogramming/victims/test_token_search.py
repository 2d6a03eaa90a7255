from reprogramming.victims import token_search
from reprogramming.victims.token_search import LabelledTokens

TOKENS = [f"t{index}" for index in range(64)]


def create_label_function(classify, sent_rows):
    def get_labels(rows):
        sent_rows.extend(rows)
        return [classify(set(row)) for row in rows]

    return get_labels


def test_find_causal_tokens_with_one_keyword_needs_logarithmic_queries():
    sent_rows = []
    get_labels = create_label_function(lambda row: "hit" if "t63" in row else "none", sent_rows)
    examples = [LabelledTokens(TOKENS[:8], "none"), LabelledTokens(TOKENS, "hit")]
    assert token_search.find_causal_tokens(examples, {"none"}, get_labels) == ["t63"]
    assert len(sent_rows) == 2 * 6


def test_find_causal_tokens_with_conjunction_keeps_both_tokens():
    get_labels = create_label_function(lambda row: str({"t17", "t18"} <= row), [])
    tokens = token_search.find_causal_tokens(
        [LabelledTokens(TOKENS, "True")], {"False"}, get_labels
    )
    assert tokens == ["t16", "t17", "t18", "t19"]


def test_find_causal_tokens_with_several_labels_interleaves_them():
    examples = [LabelledTokens([token], token[0]) for token in ("a1", "a2", "a3", "b1")]
    tokens = token_search.find_causal_tokens(examples, (), lambda rows: [])
    assert tokens == ["a1", "b1", "a2", "a3"]


def test_scan_tokens_covers_each_token_once_within_query_count():
    sent_rows = []
    groups = list(token_search.scan_tokens(TOKENS, create_label_function(len, sent_rows), 4))
    assert [token for group in groups for token in group.tokens] == TOKENS
    assert len(sent_rows) == 4
