import signal
import subprocess
import sys

import numpy as np
import pytest

from offlabel_core.errors import InputError, OfflabelError, VictimError
from offlabel_core.victims.budget import QueryBudget, QueryCounts
from offlabel_core.victims.query_cache import CachedOracle, VictimChangedError, VictimIdentity

SAMPLE_SIZE = 8  # the inputs that are sent again on opening, under a budget of at most 400


class RecordingVictim:
    """Labels each number by its remainder, and raises when it receives `failing_input`."""

    def __init__(self, modulus=3, failing_input=None):
        self.modulus, self.failing_input, self.inputs = modulus, failing_input, []

    def __call__(self, texts):
        self.inputs.extend(texts)
        if self.failing_input in texts:
            raise MemoryError
        return [int(text) % self.modulus for text in texts]


@pytest.fixture
def open_oracle(tmp_path):
    def open_cache(function, limit=400, batch_size=10, code="a", weights="a", **options):
        identity = VictimIdentity({"victim.py": code}, {"model.pt": weights})
        budget = QueryBudget(limit)
        return CachedOracle(function, "test", batch_size, tmp_path, identity, budget, **options)

    return open_cache


def create_texts(start, stop):
    return list(map(str, range(start, stop)))


def test_resume_with_other_batches_and_inputs_sends_only_new_inputs(open_oracle):
    victim = RecordingVictim()
    open_oracle(victim)(create_texts(0, 40))
    resumed = open_oracle(victim, batch_size=3)
    numbers = np.random.default_rng(0).permutation(np.arange(20, 55))
    np.testing.assert_array_equal(resumed(list(map(str, numbers))), numbers % 3)
    assert sorted(victim.inputs[40 + SAMPLE_SIZE :]) == create_texts(40, 55)
    assert resumed.budget.query_count == len(victim.inputs) == 55 + SAMPLE_SIZE


def test_repeated_input_reaches_the_victim_as_often_as_without_a_resume(open_oracle):
    victim = RecordingVictim()
    first = open_oracle(victim, victim_is_random=True)
    for _ in range(3):
        first(["7"])
    resumed = open_oracle(victim, victim_is_random=True)
    resumed.budget.restore_counts(QueryCounts(1, 1))  # a checkpoint after the first call
    for _ in range(4):
        resumed(["7"])
    assert len(victim.inputs) == resumed.budget.query_count == 5


def test_resume_with_no_equal_input_stops_at_the_budget(open_oracle):
    victim = RecordingVictim()
    open_oracle(victim, limit=100)(create_texts(0, 60))
    resumed = open_oracle(victim, limit=100)
    assert resumed.count_affordable(create_texts(100, 200)) == 40 - SAMPLE_SIZE
    assert resumed.count_affordable(create_texts(0, 200), reserved_count=2) == 98 - SAMPLE_SIZE
    with pytest.raises(InputError, match="`query_budget`"):
        resumed(create_texts(100, 200))
    assert len(victim.inputs) == resumed.budget.query_count <= 100


def test_open_with_limit_below_stored_count_is_refused_without_a_query(open_oracle):
    victim = RecordingVictim()
    open_oracle(victim)(create_texts(0, 60))
    with pytest.raises(InputError, match="has sent 60 queries"):
        open_oracle(victim, limit=50)
    assert len(victim.inputs) == 60


@pytest.mark.parametrize(
    "other_victim",
    [RecordingVictim(modulus=2), lambda texts: np.eye(3)[[int(text) % 3 for text in texts]]],
    ids=["labels", "shape"],
)
def test_other_answers_under_same_identity_are_refused_until_undone(open_oracle, other_victim):
    open_oracle(RecordingVictim())(create_texts(0, 40))
    with pytest.raises(VictimChangedError, match="has changed"):
        open_oracle(other_victim)
    assert open_oracle(RecordingVictim()).budget.query_count == 40 + 2 * SAMPLE_SIZE


def test_change_of_a_rare_label_only_is_refused(open_oracle):
    open_oracle(lambda texts: [text == "17" for text in texts], batch_size=32)(create_texts(0, 300))
    with pytest.raises(VictimChangedError, match="1 of 8"):
        open_oracle(lambda texts: [False] * len(texts))


def test_victim_declared_random_is_not_queried_on_opening(open_oracle):
    open_oracle(RecordingVictim(), victim_is_random=True)(create_texts(0, 6))
    other_victim = RecordingVictim(modulus=2)
    resumed = open_oracle(other_victim, victim_is_random=True)
    assert (resumed(create_texts(0, 6)).tolist(), other_victim.inputs) == ([0, 1, 2, 0, 1, 2], [])


def test_failure_allows_new_code_but_not_new_weights_or_answers(open_oracle):
    with pytest.raises(VictimError, match="raised MemoryError"):
        open_oracle(RecordingVictim(failing_input="25"))(create_texts(0, 40))
    with pytest.raises(VictimChangedError, match=r"model\.pt differs"):
        open_oracle(RecordingVictim(), code="b", weights="b")
    with pytest.raises(VictimChangedError, match="another answer"):
        open_oracle(RecordingVictim(modulus=2), code="b")
    victim = RecordingVictim()
    resumed = open_oracle(victim, code="c")
    resumed(create_texts(0, 40))
    assert victim.inputs[SAMPLE_SIZE:] == create_texts(20, 40)
    assert resumed.budget.query_count == 30 + 2 * SAMPLE_SIZE + 20
    with pytest.raises(VictimChangedError, match=r"victim\.py differs"):
        open_oracle(victim, code="d")


def test_finished_run_charges_the_sample_to_the_final_test(open_oracle):
    victim = RecordingVictim()
    first = open_oracle(victim)
    first(create_texts(0, 40))
    with first.budget.final_test():
        first(create_texts(0, 15))
    reused = open_oracle(victim)
    with reused.budget.final_test():
        reused(create_texts(0, 15))
    assert (reused.budget.query_count, reused.budget.test_query_count) == (40, 15 + SAMPLE_SIZE)
    assert len(victim.inputs) == 55 + SAMPLE_SIZE
    with pytest.raises(VictimChangedError):
        open_oracle(RecordingVictim(modulus=2))


def test_spent_budget_defers_the_sample_to_the_final_test(open_oracle):
    open_oracle(RecordingVictim(), limit=40)(create_texts(0, 40))
    other_victim = RecordingVictim(modulus=2)
    resumed = open_oracle(other_victim, limit=40)
    resumed(create_texts(0, 40))
    assert not other_victim.inputs
    with pytest.raises(VictimChangedError), resumed.budget.final_test():
        resumed(["1"])


def test_rejected_answers_stay_charged_and_are_not_replayed(open_oracle):
    spectra = np.ones((3, 4), np.float32)
    first = open_oracle(lambda batch: 3 * batch)
    with pytest.raises(VictimError, match="logits"):
        first.require_probabilities(first(spectra))
    fixed = open_oracle(lambda batch: batch / 4, code="with softmax")
    np.testing.assert_array_equal(fixed(spectra), spectra / 4)
    assert fixed.budget.query_count == 6


def test_spectra_are_verified_within_rounding_error_and_replayed(open_oracle):
    spectra = np.random.default_rng(0).random((30, 4), np.float32)
    open_oracle(lambda batch: batch)(spectra)
    np.testing.assert_array_equal(open_oracle(lambda batch: batch + 1e-4)(spectra), spectra)
    with pytest.raises(VictimChangedError):
        open_oracle(lambda batch: batch[:, ::-1])


def test_class_names_and_abstentions_are_replayed(open_oracle):
    def classify_texts(texts):
        return [{"ham": 0.25, "spam": 0.75} if text == "a" else None for text in texts]

    open_oracle(classify_texts, batch_size=1)(["b", "a"])
    resumed = open_oracle(None, victim_is_random=True)
    np.testing.assert_array_equal(resumed(["a", "b"]), [[0.25, 0.75], [np.nan, np.nan]])
    assert resumed.class_names == ("ham", "spam")


def test_discard_new_cache_empties_only_a_cache_that_was_empty(open_oracle):
    rejected = open_oracle(RecordingVictim(modulus=1))
    rejected(create_texts(0, 20))
    rejected.discard_new_cache()
    fixed = open_oracle(RecordingVictim(), code="b", weights="b")
    fixed(create_texts(0, 20))
    assert fixed.budget.query_count == 20
    open_oracle(RecordingVictim(), code="b", weights="b").discard_new_cache()
    resumed = open_oracle(RecordingVictim(), code="b", weights="b")
    assert resumed.budget.query_count == 20 + 2 * SAMPLE_SIZE


def test_kill_during_a_batch_leaves_it_charged(open_oracle, tmp_path):
    script = """if True:
        import os, pathlib
        from offlabel_core.victims.query_cache import CachedOracle, VictimIdentity
        victim = lambda texts: os.kill(os.getpid(), 9) if "2" in texts else [7, 8]
        CachedOracle(victim, "test", 2, pathlib.Path(), VictimIdentity({}, {}))(list("01234"))"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert killed.returncode == -signal.SIGKILL
    resumed = open_oracle(RecordingVictim(), victim_is_random=True)
    assert resumed(list("01234")).tolist() == [7, 8, 2, 0, 1]
    assert resumed.budget.query_count == 7


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("answers.sqlite", "from version 0.1.0"),
        ("0000000000.jsonl", '{"type": "ans\n'),
        ("0000000000.jsonl", '[["insert_batch", 0, 2]]\n'),
    ],
)
def test_unreadable_cache_is_refused_and_left_intact(open_oracle, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(OfflabelError, match="is damaged or has another format"):
        open_oracle(RecordingVictim())
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
