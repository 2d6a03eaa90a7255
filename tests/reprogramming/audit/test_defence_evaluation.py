import numpy as np

from reprogramming import Tokeniser
from reprogramming.audit.defence_evaluation import evaluate_defences

TRAFFIC = [f"w{i % 11} w{i % 11 + 1} w{i % 11 + 2} n{i % 40}" for i in range(900)]
WORDS = Tokeniser("word")


def test_evaluate_defences_with_random_tokens_detects_attack():
    rng = np.random.default_rng(0)
    rewrites = [" ".join(f"w{i}" for i in rng.integers(13, size=9)) for _ in range(100)]
    result = evaluate_defences(TRAFFIC, WORDS, rewrites, TRAFFIC[:30] + rewrites)
    assert result.filter.rewrites_flagged.rate == 1
    assert (result.fitted_on, result.filter.false_alarms.of) == (600, 300)
    assert result.filter.false_alarms.rate < 0.04
    assert 1 <= result.monitor.queries_before_alarm <= 5
    assert 30 <= result.monitor.opening_queries_before_alarm <= 35


def test_evaluate_defences_with_normal_rewrites_reports_no_alarm():
    monitor = evaluate_defences(TRAFFIC, WORDS, TRAFFIC[:100], []).monitor
    assert monitor.attackers_stopped.rate == 0
    assert monitor.queries_before_alarm is monitor.opening_queries_before_alarm is None


def test_evaluate_defences_with_too_little_traffic_returns_none():
    assert evaluate_defences(TRAFFIC[:299], WORDS, TRAFFIC[:100], []) is None
