import pytest

from offlabel_core.errors import InputError
from offlabel_core.victims.budget import QueryBudget, QueryCounts


def test_charge_beyond_limit_is_refused_and_not_counted():
    budget = QueryBudget(10)
    budget.charge_queries(7)
    with pytest.raises(InputError, match="`query_budget`"):
        budget.charge_queries(4)
    budget.charge_queries(3)
    assert (budget.query_count, budget.remaining) == (10, 0)


def test_overhead_and_replay_each_advance_one_counter():
    budget = QueryBudget(100)
    budget.charge_queries(20)
    budget.charge_overhead(5)
    budget.record_replay(9)
    assert budget.counts == QueryCounts(query_count=25, answer_count=29)
    assert [budget.get_spendable_count(reserved) for reserved in (0, 70, 80)] == [75, 5, 0]


def test_final_test_is_counted_apart_and_ends_after_an_exception():
    budget = QueryBudget(2)
    with pytest.raises(KeyError), budget.final_test():
        budget.charge_queries(50)
        raise KeyError
    budget.charge_queries(1)
    assert budget.counts == QueryCounts(query_count=1, answer_count=1, test_query_count=50)


def test_restore_earlier_snapshot_keeps_later_queries_charged():
    budget = QueryBudget(100)
    budget.charge_queries(30)
    snapshot = budget.counts
    budget.charge_queries(45)
    budget.restore_counts(snapshot)
    assert (budget.query_count, budget.answer_count) == (75, 30)


def test_restore_snapshot_above_limit_is_refused():
    with pytest.raises(InputError, match="has sent 60 queries"):
        QueryBudget(59).restore_counts(QueryCounts(60, 60))
