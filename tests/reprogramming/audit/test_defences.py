import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming.audit.defences import NgramFilter, QueryMonitor

WORDS = np.array([f"w{index}" for index in range(200)])


def generate_traffic(count, seed):
    """Returns Markov chains in which each word has three successors, with 10% of rare words."""
    rng = np.random.default_rng(seed)
    texts = []
    for length in rng.integers(4, 20, count):
        words = WORDS[np.cumsum(rng.integers(1, 4, length)) * 7 % 200].tolist()
        texts.append(" ".join(w if rng.random() > 0.1 else f"r{rng.integers(1e9)}" for w in words))
    return texts


def generate_rewrites(count):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS[np.arange(1, 30) * 7 % 200], 7)) for _ in range(count)]


@pytest.fixture(scope="module")
def text_filter():
    return NgramFilter.fit(generate_traffic(6000, seed=0))


def test_filter_with_rewrites_of_frequent_words_flags_them_at_false_alarm_rate(text_filter):
    held_out, monitor = generate_traffic(4000, seed=1), QueryMonitor(text_filter)
    assert text_filter.flags(generate_rewrites(500)).mean() > 0.95
    assert 0.003 < text_filter.flags(held_out).mean() < 0.02
    assert monitor.observe(generate_rewrites(500))
    assert monitor.passed_query_count < 6
    assert not QueryMonitor(text_filter).observe(held_out[:1000])


def test_monitor_with_late_attack_raises_lasting_alarm(text_filter):
    stream = generate_traffic(300, seed=3) + generate_rewrites(20) + generate_traffic(50, seed=4)
    batch_monitor, stream_monitor = QueryMonitor(text_filter), QueryMonitor(text_filter)
    assert batch_monitor.observe(stream)
    alarms = [stream_monitor.observe([text]) for text in stream]
    assert 300 <= batch_monitor.passed_query_count == stream_monitor.passed_query_count < 306
    assert alarms == [index >= batch_monitor.passed_query_count for index in range(len(stream))]


def test_monitor_with_normal_clients_keeps_false_alarm_bound(text_filter):
    clients = np.reshape(generate_traffic(4000, seed=5), (200, 20)).tolist()
    assert np.mean([QueryMonitor(text_filter, 0.1, 20).observe(c) for c in clients]) <= 0.1


def test_filter_with_invalid_input_raises(text_filter):
    with pytest.raises(InputError, match="needs 200 normal inputs"):
        NgramFilter.fit(generate_traffic(150, seed=0))
    with pytest.raises(InputError, match="list of texts"):
        text_filter.flags("w7 w14")
    with pytest.raises(InputError, match="No token occurs 2"):
        NgramFilter.fit([f"a{index} b{index}" for index in range(300)])
