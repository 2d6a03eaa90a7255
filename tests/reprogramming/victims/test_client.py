import numpy as np
import pytest

from offlabel_core.errors import VictimError
from offlabel_core.victims.budget import QueryBudget
from offlabel_core.victims.oracle import Oracle
from reprogramming import FunctionVictim
from reprogramming.data.ragged import pack_rows
from reprogramming.victims.client import VictimClient, generate_random_texts, get_label_sort_key

ROWS = pack_rows([0, 1, 1, 2, 0], [1, 2, 1, 1])  # p, qq, r, p


@pytest.mark.parametrize("oracle_has_budget", [False, True])
def test_query_beyond_budget_sends_a_prefix_and_charges_it_once(oracle_has_budget):
    budget = QueryBudget(3)
    oracle = Oracle(lambda texts: texts, budget=budget if oracle_has_budget else None)
    client = VictimClient(FunctionVictim(oracle, list("pqr")), budget, 3, use_scores=False)
    assert client.count_affordable(ROWS, reserved_count=1) == 2
    assert client.query(ROWS).tolist() == ["p", "qq", "r"]
    assert client.query(ROWS).tolist() == []
    assert budget.query_count == oracle.budget.query_count == 3


def test_query_runs_charges_for_one_run_of_a_sweep(voting_victim):
    budget = QueryBudget(4)
    client = VictimClient(voting_victim, budget, 5, use_scores=False)
    first, second = client.query_runs([ROWS, ROWS._replace(ids=2 - ROWS.ids)])
    assert (first.argmax(-1).tolist(), second.argmax(-1).tolist()) == ([0, 1, 2, 0], [2, 1, 0, 2])
    assert budget.query_count == 4


@pytest.mark.parametrize(
    ("answer", "cause"), [("spam", "returned labels"), ([-2.0, 3.5], "logits")]
)
def test_use_scores_without_probabilities_is_refused(record_queries, answer, cause):
    victim, _ = record_queries(lambda texts: [answer] * len(texts))
    with pytest.raises(VictimError, match=cause):
        VictimClient(victim, QueryBudget(), 5, use_scores=True).query(ROWS)


def test_label_sort_key_orders_integers_by_value_before_names():
    assert sorted(["b", "10", "-1", "a", "2"], key=get_label_sort_key) == [
        "-1",
        "2",
        "10",
        "a",
        "b",
    ]


def test_random_texts_alternate_between_all_tokens_and_two():
    ids = generate_random_texts(np.random.default_rng(0), np.full(6, 200), 9).ids.reshape(6, 200)
    assert all(set(row) == set(range(9)) for row in ids[::2])
    assert all(len(set(row)) <= 2 for row in ids[1::2])
