"""Every row of the table of estimators is tested here and in test_train_step.py."""

import re
import sys
from pathlib import Path

import jax
import pytest

from offlabel_core.errors import InputError
from offlabel_core.training.loop import get_last_state
from reprogramming import ESTIMATORS, ProgramSettings, Trainer, reprogram
from reprogramming.training import context
from reprogramming.training.registry import find_method


@pytest.fixture
def write_estimator(tmp_path, monkeypatch):
    """Returns a function that writes the source of the module `my_estimator`."""
    monkeypatch.syspath_prepend(tmp_path)
    yield (tmp_path / "my_estimator.py").write_text
    sys.modules.pop("my_estimator", None)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator_learns_with_one_trace_for_each_shape_and_lowers_for_accelerators(
    name, voting_victim, letters_task, monkeypatch, compiled_functions
):
    traced_shapes, train_step = [], context.train_step

    def record_trace(config, key, state, batch, *arguments):
        traced_shapes.append(batch.ids.shape)
        return train_step(config, key, state, batch, *arguments)

    monkeypatch.setattr(context, "train_step", record_trace)
    method = ESTIMATORS[name]
    budget = 1000 if method.strategy else None
    settings = ProgramSettings(
        name, steps=53, query_budget=budget, use_scores=method.needs == "scores"
    )
    trainer = Trainer(voting_victim, letters_task, settings)
    (program,) = trainer.programs(get_last_state(trainer.train()))
    assert program.accuracy(voting_victim, letters_task.test) >= 0.95
    assert traced_shapes == [(64, 4)]
    for jitted, arguments in compiled_functions.values():  # export refuses host callbacks
        jax.export.export(jitted, platforms=["tpu", "cuda"])(*arguments)


def test_estimator_in_the_docs_learns_from_outside_the_package(
    voting_victim, letters_task, write_estimator
):
    page = (Path(__file__).parents[3] / "docs" / "estimators.md").read_text(encoding="utf-8")
    write_estimator(re.findall(r"```python\n(.*?)```", page, re.S)[0])
    program = reprogram(
        voting_victim, letters_task, ProgramSettings("my_estimator:METHOD", steps=100)
    )
    assert program.accuracy(voting_victim, letters_task.test) >= 0.95


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("METHOD = (", "Cannot load"),
        ("OTHER = 1", "Cannot load"),
        ("METHOD = 1", "is not a reprogramming.Method"),
        ("METHOD = Method(None, 'label')", "choose from labels"),
        ("METHOD = Method(None, 'labels', {'step': 1})", r"unknown settings \['step'\]"),
    ],
)
def test_find_method_with_invalid_module_names_the_cause(write_estimator, definition, message):
    write_estimator(f"from reprogramming import Method\n{definition}\n")
    with pytest.raises(InputError, match=message):
        find_method("my_estimator:METHOD")


def test_find_method_with_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match="choose from gumbel"):
        find_method("gumble")
