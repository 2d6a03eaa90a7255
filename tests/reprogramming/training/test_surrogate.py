import numpy as np

from offlabel_core.victims.budget import QueryBudget
from reprogramming import ProgramSettings, Trainer, reprogram


def test_rounds_grow_by_a_quarter_and_end_at_the_budget(voting_victim, letters_task):
    trainer = Trainer(
        voting_victim, letters_task, ProgramSettings("surrogate", steps=2, query_budget=1500)
    )
    counts = [info["queries"] for _, info in trainer.train() if info]
    assert counts == [150 + 200, 550, 750, 950, 950 + 237, 1500]


def test_lost_queries_reduce_the_last_samples_and_keep_the_validation(voting_victim, letters_task):
    budget, settings = QueryBudget(500), ProgramSettings("surrogate", steps=2, query_budget=500)
    trainer = Trainer(voting_victim, letters_task, settings, budget=budget)
    budget.charge_overhead(40)
    *_, (state, info) = trainer.train()
    assert "validation_accuracy" in info
    assert (budget.query_count, len(state.strategy_state.query_results[0].answers)) == (500, 460)


def test_scores_affect_training_only_with_use_scores(record_queries, voting_function, letters_task):
    def train_kernel(function, use_scores=False):
        settings = ProgramSettings(steps=2, query_budget=200, use_scores=use_scores)
        return reprogram(record_queries(function)[0], letters_task, settings).kernel.weights

    expected = train_kernel(voting_function)
    np.testing.assert_array_equal(
        train_kernel(lambda texts: 5 * np.log(voting_function(texts))), expected
    )
    assert np.abs(train_kernel(voting_function, use_scores=True) - expected).max() > 1e-3
