import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming import FunctionVictim, ProgramSettings, Trainer
from reprogramming.training.label_probing import probe_labels
from reprogramming.victims.base import decode_rows


def run_probes(victim, task, **settings):
    return probe_labels(Trainer(victim, task, ProgramSettings(**settings)).context)


@pytest.mark.parametrize(("budget", "expected"), [(None, 256), (1000, 100), (30, 8), (5, 5)])
def test_probe_count_is_a_tenth_of_the_budget_within_limits(
    record_queries, voting_function, letters_task, budget, expected
):
    victim, texts = record_queries(voting_function)
    trainer = Trainer(victim, letters_task, ProgramSettings(query_budget=budget))
    _, results = probe_labels(trainer.context)
    assert len(texts) == len(results.answers) == expected
    assert decode_rows(trainer.generate_first_queries(), victim.vocabulary)[:expected] == texts


def test_index_rule_with_known_classes_sends_no_probe(voting_victim, letters_task):
    label_map, results = run_probes(voting_victim, letters_task, label_map="index")
    assert (label_map.as_dict(), len(results.answers)) == ({"P": "early", "Q": "late"}, 0)


def test_probing_continues_until_a_rare_label_appears(record_queries, letters_task):
    victim, texts = record_queries(lambda batch: [int(len(texts) > 600)] * len(batch))
    label_map, _ = run_probes(victim, letters_task)
    assert (label_map.victim_classes, len(texts)) == (("0", "1"), 3 * 256)


@pytest.mark.parametrize("answers", [("ham", "spam"), ([0.9, 0.1], [0.2, 0.8])])
def test_abstentions_are_no_class(record_queries, letters_task, answers):
    answer_by_token = dict(zip("pq", answers, strict=True))
    victim, texts = record_queries(lambda batch: [answer_by_token.get(text[0]) for text in batch])
    label_map, results = run_probes(victim, letters_task)
    assert sorted(label_map.targets) == [0, 1]
    np.testing.assert_array_equal(results.answers[:, -1], [text[0] in "rst" for text in texts])


def test_victim_with_one_label_is_refused_after_the_last_probe(record_queries, letters_task):
    victim, _ = record_queries(lambda texts: ["ham"] * len(texts))
    with pytest.raises(InputError, match="only 1 different labels to 4,096"):
        run_probes(victim, letters_task)


def test_labels_outside_the_class_names_are_refused(letters_task):
    victim = FunctionVictim(lambda texts: ["ham"] * len(texts), list("pq"), ["x", "y"])
    with pytest.raises(InputError, match="not among its class names"):
        run_probes(victim, letters_task)
