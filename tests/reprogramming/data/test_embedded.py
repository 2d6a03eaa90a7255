import pytest

from reprogramming.data import leaks
from reprogramming.data.catalogue import load_task
from reprogramming.data.embedded import load_embedded_task


@pytest.mark.parametrize(("victim_class_count", "expected"), [(2, 2), (3, 3), (6, 6), (18, 6)])
def test_load_embedded_task_fits_victim_and_is_balanced(victim_class_count, expected):
    task = load_embedded_task(victim_class_count)
    assert len(task.class_names) == expected
    assert leaks.majority_accuracy(task) < 1.1 / expected
    assert load_task(task.name).fingerprint == task.fingerprint


def test_load_task_surnames_has_twelve_classes_and_no_overlap():
    task = load_task("surnames")
    assert (len(task.class_names), leaks.overlap(task), task.leaky) == (12, 0, False)
