from reprogramming.data import leaks
from reprogramming.data.task import WORDS, encode_task


def test_leaks_small_task_match_values_computed_on_paper():
    train = [("a b", "x"), ("a c", "x"), ("d e", "y")]
    test = [("d e", "y"), ("d f", "y"), ("g", "x"), ("a h", "y")]
    task = encode_task("task", [train, train, test], WORDS, max_length=9)
    assert leaks.overlap(task) == 0.25
    assert leaks.majority_accuracy(task) == 0.25
    assert leaks.lookup_accuracy(task) == 0.5
    assert leaks.first_token_accuracy(task) == 0.75
