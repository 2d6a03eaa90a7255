import pytest

from reprogramming import ProgramSettings
from reprogramming.training.presets import resolve_settings


@pytest.mark.parametrize(
    ("access", "estimator", "steps"), [("labels", "surrogate", 80), ("gradients", "gumbel", 400)]
)
def test_default_estimator_and_its_steps_follow_the_access(letters_task, access, estimator, steps):
    resolved = resolve_settings(ProgramSettings(), access, letters_task)
    assert (resolved.estimator, resolved.steps, resolved.splice) == (estimator, steps, 0.8)


def test_explicit_value_precedes_estimator_default_and_common_default(letters_task):
    resolved = resolve_settings(ProgramSettings("reinforce", steps=0), "labels", letters_task)
    assert (resolved.steps, resolved.max_tokens, resolved.learning_rate) == (0, 64, 0.025)
    assert resolve_settings(resolved, "gradients", letters_task) == resolved
