"""Runs the paper's tables and figures, with one small generated task in place of each data set."""

import json
from pathlib import Path

import numpy as np
import pytest

from experiments.text import paper_cells
from offlabel_core.errors import InputError
from reprogramming import make_task

SMALL_VICTIM = {"victim_size": 4, "victim_steps": 10, "workdir": "run"}


def create_task(seed):
    rng = np.random.default_rng(seed)
    letters = {"early": list("abcde"), "late": list("fghij")}
    labels = ["early", "late"] * 150
    return make_task(["".join(rng.choice(letters[label], 4)) for label in labels], labels)


def read_rows():
    return json.loads(Path("run/results.json").read_text())["rows"]


@pytest.fixture(autouse=True)
def task(monkeypatch):
    task = create_task(seed=0)
    monkeypatch.setattr(paper_cells, "load_task", lambda *_: task)
    return task


@pytest.fixture
def training_results(monkeypatch):
    """Collects the result of each cell that trains programs."""
    results, train_and_test = [], paper_cells.train_and_test

    def record_result(*arguments):
        programs, result = train_and_test(*arguments)
        results.append(result)
        return programs, result

    monkeypatch.setattr(paper_cells, "train_and_test", record_result)
    return results


def test_table2_second_selection_adds_to_cached_cells(offlabel):
    for task in "arabic", "names5":
        offlabel(experiment="text_table2", **SMALL_VICTIM, victims="cnn", tasks=task)
    assert [(row["row"], row["paper"]) for row in read_rows()] == [
        ("names5", 99.77),
        ("arabic", 88),
    ]
    assert "(93.9)" in Path("run/table.md").read_text().splitlines()[-1]


def test_table2_changed_data_is_refused(offlabel, monkeypatch):
    flags = {"experiment": "text_table2", **SMALL_VICTIM, "victims": "cnn", "tasks": "arabic"}
    offlabel(**flags)
    monkeypatch.setattr(paper_cells, "load_task", lambda *_: create_task(seed=1))
    with pytest.raises(InputError, match="data of arabic has changed"):
        offlabel(**flags)


def test_table3_missing_cell_trains_only_that_cell_and_marks_leak(offlabel, training_results):
    flags = {"experiment": "text_table3", "protocol": "paper", **SMALL_VICTIM, "victims": "cnn"}
    flags |= {"tasks": "names18,questions", "steps": 5, "query_budget": 700, "seeds": "0,1"}
    offlabel(**flags)
    Path("run/cache/cnn-names18-questions-gumbel-k5-steps5-budget700.json").unlink()
    offlabel(**flags)
    assert len(training_results) == 5
    assert [row["paper"] for row in read_rows()] == [71.03, None, 97.61, 33.45]
    percentages = 100 * np.array(training_results[-1].test_accuracy)
    table = Path("run/table.md").read_text()
    assert f"{percentages.mean():.1f} ± {percentages.std(ddof=1):.1f} (97.6)" in table
    assert "Leaky" in table


def test_figure3_two_classes_shows_three_test_texts_of_each(offlabel, task):
    offlabel(experiment="text_figure3", **SMALL_VICTIM, steps=5)
    rows = read_rows()
    assert [row["class"] for row in rows] == ["early"] * 3 + ["late"] * 3
    assert all(row["text"] in task.test.texts and len(row["rewrite"]) == 4 for row in rows)


def test_figure4_unselected_tasks_reports_only_cached_cell(offlabel, training_results):
    flags = {"experiment": "text_figure4", **SMALL_VICTIM, "steps": 5, "victims": "cnn"}
    offlabel(**flags, seeds="0,1", tasks="questions,names5", contexts=5)
    offlabel(**flags, seeds="0,1", tasks="imdb", contexts="1,5")
    (row,), (result,) = read_rows(), training_results
    assert (row["row"], row["k"]) == ("cnn questions ← names5", 5)
    assert row["mean"] == pytest.approx(100 * np.mean(result.test_accuracy))
