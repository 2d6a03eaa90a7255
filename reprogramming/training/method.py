"""The description of a training method, which the `estimator` setting names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from reprogramming.attack import Strategy
from reprogramming.data.task import Task
from reprogramming.estimators.base import Estimator
from reprogramming.settings import COMMON_DEFAULTS, ResolvedProgramSettings
from reprogramming.training.state import TrainerState

_DEFAULT_EPOCHS = 16
_MIN_DEFAULT_STEPS, _MAX_DEFAULT_STEPS = 400, 3000
_SMALL_TASK_ROWS = 1000
_SMALL_TASK_SPLICE = 0.8


class Method(NamedTuple):
    """An estimator with its requirements, defaults and query strategy.

    Attributes:
      estimator: builds the estimator. Settings that can vary in a sweep arrive as traced values.
      needs: the victim access that it requires: "labels", "scores" or "gradients".
      defaults: values for the settings that the user leaves unset.
      unbiased: whether the mean gradient is that of the expected reward, when `entropy` is 0.
      strategy: for a method that works in rounds, builds a `Strategy` from a `TrainingContext`.
        By default the victim is queried at every step.
    """

    estimator: Callable[[ResolvedProgramSettings], Estimator]
    needs: str
    defaults: Mapping[str, Any] = {}
    unbiased: bool = False
    strategy: Callable[..., Strategy[TrainerState]] | None = None


def get_defaults(method: Method, task: Task, batch_size: int) -> dict[str, Any]:
    """Returns the default of each unset field, by name; `method.defaults` take precedence."""
    row_count = len(task.train.labels)
    steps = _DEFAULT_EPOCHS * row_count // batch_size
    return {
        "steps": min(max(steps, _MIN_DEFAULT_STEPS), _MAX_DEFAULT_STEPS),
        "splice": _SMALL_TASK_SPLICE if row_count < _SMALL_TASK_ROWS else 0.0,
        **COMMON_DEFAULTS,
        **method.defaults,
    }
