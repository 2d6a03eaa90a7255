import numpy as np

import reprogramming as rp
from reprogramming.attack import Strategy
from reprogramming.victims.client import truncate_rows


class CountingStrategy(Strategy):
    """Has only the three documented methods. Each of its two rounds sends five texts."""

    def __init__(self, context):
        self.context = context

    def init(self, probes):
        return np.array(0)

    def total_steps(self, state):
        return 2

    def run(self, state):
        for step in range(int(state.strategy_state) + 1, 3):
            rows = truncate_rows(self.context.rows, 5)
            self.context.client.query(rows._replace(ids=rows.ids % 2))
            yield state._replace(strategy_state=np.array(step)), {"step": step}


def test_strategy_with_three_methods_is_run_and_charged(
    record_queries, voting_function, letters_task, monkeypatch
):
    method = rp.ESTIMATORS["reinforce"]._replace(strategy=CountingStrategy)
    monkeypatch.setitem(rp.ESTIMATORS, "counting", method)
    victim, texts = record_queries(voting_function)
    infos = [info for _, info in rp.train(victim, letters_task, rp.ProgramSettings("counting"))]
    assert infos == [{}, {"step": 1, "queries": 261}, {"step": 2, "queries": 266}]
    assert len(texts) == 266
