import dataclasses

import chex
import jax
import numpy as np
import pytest

from offlabel_core.errors import InputError, VictimError
from offlabel_core.settings import build_grid
from offlabel_core.training.loop import get_last_state
from offlabel_core.training.restoring import flatten_state
from offlabel_core.victims.budget import QueryBudget
from offlabel_core.victims.query_cache import CachedOracle, VictimIdentity
from reprogramming import (
    ESTIMATORS,
    ClassifierSettings,
    FunctionVictim,
    ProgramSettings,
    Trainer,
    fit_classifier,
    reprogram,
)

LABEL_ESTIMATORS = ["reinforce", "surrogate"]


@pytest.fixture
def label_function(voting_function):
    return lambda texts: np.array(["P", "Q", "R"])[voting_function(texts).argmax(1)]


@pytest.mark.parametrize("budget", [0, 1, 40, 700])
@pytest.mark.parametrize("estimator", LABEL_ESTIMATORS)
def test_query_count_equals_the_victims_and_stays_within_the_budget(
    estimator, budget, record_queries, label_function, letters_task
):
    victim, texts = record_queries(label_function)
    trainer = Trainer(victim, letters_task, ProgramSettings(estimator, query_budget=budget))
    (program,) = trainer.programs(get_last_state(trainer.train()))
    assert budget - 64 < len(texts) == trainer.budget.query_count <= budget
    assert set("".join(texts)) <= set("pqrst")
    accuracy = program.accuracy(victim, letters_task.test)
    assert budget < 700 or accuracy >= 0.8


def test_second_run_on_the_same_victim_has_its_own_budget(
    record_queries, label_function, letters_task
):
    victim, texts = record_queries(label_function)
    trainer = Trainer(victim, letters_task, ProgramSettings("reinforce", query_budget=200))
    for _ in range(2):
        get_last_state(trainer.train())
    assert len(texts) == 2 * trainer.budget.query_count == 2 * (20 + 2 * 64)


def test_shared_budget_includes_earlier_queries_and_must_match_the_setting(
    voting_victim, letters_task
):
    budget, settings = QueryBudget(700), ProgramSettings("reinforce", query_budget=700)
    budget.charge_queries(300)
    *_, (_, info) = Trainer(voting_victim, letters_task, settings, budget=budget).train()
    assert (info["step"], info["queries"]) == (5, 300 + 70 + 5 * 64)
    with pytest.raises(InputError, match="limit 800"):
        Trainer(voting_victim, letters_task, settings, budget=QueryBudget(800))


@pytest.mark.parametrize("estimator", LABEL_ESTIMATORS)
def test_resume_from_arrays_matches_uninterrupted_run_and_larger_budget_continues(
    estimator, record_queries, label_function, letters_task
):
    victim, texts = record_queries(label_function)
    settings = ProgramSettings(estimator, steps=20, query_budget=700)
    states = [state for state, _ in Trainer(victim, letters_task, settings).train()]
    saved, saved_count = flatten_state(states[1]), states[1].query_counts.query_count
    assert all(array.dtype.kind in "biuf" for array in saved.values())
    texts.clear()
    resumed = get_last_state(Trainer(victim, letters_task, settings).train(saved))
    chex.assert_trees_all_equal(resumed, states[-1])
    assert saved_count + len(texts) == resumed.query_counts.query_count

    larger, smaller = (dataclasses.replace(settings, query_budget=n) for n in (1000, 600))
    extended = get_last_state(Trainer(victim, letters_task, larger).train(resumed))
    assert 936 < saved_count + len(texts) == extended.query_counts.query_count <= 1000
    assert extended.train_state.step > resumed.train_state.step
    with pytest.raises(InputError, match="more than `query_budget`"):
        Trainer(victim, letters_task, smaller).init(resumed)


def test_continuing_after_a_failure_keeps_the_lost_batch_charged(
    record_queries, label_function, letters_task
):
    victim, texts = record_queries(
        lambda batch: label_function(None if len(texts) == 262 else batch)
    )
    trainer = Trainer(victim, letters_task, ProgramSettings("reinforce", query_budget=700))
    states = []
    with pytest.raises(VictimError):
        states.extend(state for state, _ in trainer.train())
    get_last_state(trainer.train(states[-1]))
    assert 700 - 64 < len(texts) == trainer.budget.query_count <= 700


@pytest.mark.parametrize("resumed_seed", [0, 1], ids=["equal inputs", "other inputs"])
@pytest.mark.parametrize("estimator", LABEL_ESTIMATORS)
def test_restart_from_query_cache_charges_every_input_within_the_budget(
    estimator, resumed_seed, record_queries, label_function, letters_task, tmp_path
):
    """Another seed stands for arithmetic that does not repeat, as on another number of devices."""
    recording_victim, texts = record_queries(label_function)

    def create_trainer(seed, batch_size):
        function, identity = recording_victim.oracle.function, VictimIdentity({}, {})
        oracle = CachedOracle(function, "test", batch_size, tmp_path, identity, QueryBudget(900))
        settings = ProgramSettings(estimator, steps=20, query_budget=900, seed=seed)
        return Trainer(FunctionVictim(oracle, list("pqrst")), letters_task, settings)

    next(info for _, info in create_trainer(0, 256).train() if info.get("queries", 0) > 400)
    resumed = create_trainer(resumed_seed, 50)
    get_last_state(resumed.train())
    assert 900 - 64 < len(texts) == resumed.budget.query_count <= 900
    lost_count = resumed.budget.query_count - resumed.budget.answer_count
    assert lost_count > 200 if resumed_seed else lost_count == 18  # the sample sent on opening


@pytest.mark.parametrize(
    "settings",
    [
        ProgramSettings("gumbel", steps=3),
        ProgramSettings("reinforce", steps=3),
        ProgramSettings("surrogate", steps=3, query_budget=200),
    ],
    ids=lambda settings: settings.estimator,
)
def test_reprogram_with_list_returns_each_single_runs_program(
    settings, voting_victim, letters_task
):
    configs = build_grid(settings, seed=[0, 1], learning_rate=[0.02])
    first, second = reprogram(voting_victim, letters_task, configs)
    expected = reprogram(voting_victim, letters_task, configs[1]).kernel.weights
    np.testing.assert_allclose(second.kernel.weights, expected, atol=1e-3)
    assert np.abs(first.kernel.weights - expected).max() > 0.01


@pytest.mark.parametrize("kind", ["jax", "function", "sweep"])
def test_estimator_state_with_random_key_is_saved_and_restored(
    kind, voting_victim, record_queries, label_function, letters_task, monkeypatch
):
    def create_estimator(settings):
        estimator = ESTIMATORS["reinforce"].estimator(settings)

        def update(key, *arguments):
            return estimator.update((), *arguments)[0], jax.random.fold_in(key, 1)

        return estimator._replace(init=lambda: jax.random.key(5), update=update)

    method = ESTIMATORS["reinforce"]._replace(estimator=create_estimator)
    monkeypatch.setitem(ESTIMATORS, "keyed", method)
    victim = record_queries(label_function)[0] if kind == "function" else voting_victim
    settings = ProgramSettings("keyed", steps=2)
    trainer = Trainer(victim, letters_task, [settings] * 3 if kind == "sweep" else settings)
    saved = next(flatten_state(state) for state, info in trainer.train() if info)
    key = get_last_state(trainer.train(saved)).train_state.estimator_state
    expected = jax.random.fold_in(jax.random.fold_in(jax.random.key(5), 1), 1)
    assert np.all(np.asarray(jax.random.key_data(key)) == jax.random.key_data(expected))


def test_program_works_through_an_independent_copy_of_the_victim(letters_task):
    """The program learns only through the frozen weights, and writes only `max_tokens` tokens."""
    settings = ClassifierSettings("cnn1", size=4, steps=30, learning_rate=0.05)
    classifier = fit_classifier(letters_task, settings)
    original = dataclasses.replace(classifier, params=jax.tree.map(np.array, classifier.params))
    labels = [letters_task.class_names[label] for label in letters_task.test.labels]
    program = reprogram(
        classifier.as_victim(), letters_task, ProgramSettings(steps=20, max_tokens=6)
    )
    rewrites = program.rewrite(letters_task.test.texts)
    assert set("".join(rewrites)) <= set(letters_task.vocabulary.tokens[:6])
    predictions = [program.label_map.as_dict()[label] for label in original.predict(rewrites)]
    assert np.mean(np.array(predictions) == labels) >= 0.95


def test_fixed_length_trains_a_program_that_writes_that_length(voting_victim, letters_task):
    program = reprogram(voting_victim, letters_task, ProgramSettings(steps=40, fixed_length=6))
    assert list(map(len, program.rewrite(["", "abc", "a" * 20]))) == [6, 6, 6]
    assert program.accuracy(voting_victim, letters_task.test) == 1
