import numpy as np
import pytest

from offlabel_core.errors import DivergedError
from offlabel_core.training.loop import get_last_state
from offlabel_core.victims.budget import QueryBudget
from reprogramming import JaxVictim, ProgramSettings, Trainer, reprogram


def test_jax_victim_and_equal_function_are_charged_and_trained_alike(
    voting_victim, voting_function, record_queries, letters_task
):
    function_victim, texts = record_queries(voting_function)
    settings = ProgramSettings("leave_one_out", steps=3, use_scores=True)
    compiled, on_host = (
        get_last_state(Trainer(victim, letters_task, settings).train())
        for victim in (voting_victim, function_victim)
    )
    expected_count = 256 + 3 * (4 * 64 + len(letters_task.validation.labels))
    assert compiled.query_counts.query_count == len(texts) == expected_count
    assert on_host.query_counts.query_count == expected_count
    np.testing.assert_allclose(
        compiled.train_state.kernel.weights, on_host.train_state.kernel.weights, atol=2e-3
    )


@pytest.mark.parametrize("is_compiled", [True, False])
def test_lost_queries_shorten_the_run_and_keep_the_last_validation(
    is_compiled, voting_victim, voting_function, record_queries, letters_task
):
    victim = voting_victim if is_compiled else record_queries(voting_function)[0]
    budget = QueryBudget(4000)
    trainer = Trainer(
        victim, letters_task, ProgramSettings("reinforce", query_budget=4000), None, budget
    )
    budget.charge_overhead(700)
    *_, (state, info) = trainer.train()
    assert 0 < info["step"] < trainer.get_total_steps(state)
    assert "validation_accuracy" in info
    final_count = budget.query_count
    assert 0 <= 4000 - final_count < 64 + 40  # less than one step and one validation
    assert [info for _, info in trainer.train(state)] == [{}]
    assert budget.query_count == final_count


def test_victim_with_nan_logits_stops_training(letters_task):
    embeddings = np.full((2, 2), np.nan, np.float32)
    victim = JaxVictim.from_embeddings(
        lambda _, vectors, lengths: vectors.sum(1), None, embeddings, list("pq"), ["P", "Q"]
    )
    with pytest.raises(DivergedError):
        reprogram(victim, letters_task, ProgramSettings(steps=2, label_map="index"))
