"""The table of estimators. A row gives one its `estimator` value, its tests and its comparisons."""

import pkgutil

from offlabel_core.errors import InputError, get_choice, require
from reprogramming.estimators import relaxations, score_function
from reprogramming.estimators.base import Estimator
from reprogramming.estimators.relaxations import pathwise
from reprogramming.settings import ProgramSettings, ResolvedProgramSettings
from reprogramming.training.method import Method
from reprogramming.training.surrogate import SurrogateStrategy
from reprogramming.victims.base import ACCESS

_UNIT_TEMPERATURE = {"temperature": 1.0, "final_temperature": 1.0}


def _create_leave_one_out(settings: ResolvedProgramSettings) -> Estimator:
    require(
        settings.samples >= 2,
        f"The estimator leave_one_out needs `samples` of at least 2, not {settings.samples}.",
    )
    return score_function.create_leave_one_out_estimator(
        sample_count=settings.samples, entropy_weight=settings.entropy
    )


ESTIMATORS: dict[str, Method] = {
    "gumbel": Method(lambda _: pathwise(relaxations.gumbel_softmax), "gradients"),
    "straight_through": Method(
        lambda _: pathwise(relaxations.straight_through_gumbel), "gradients", _UNIT_TEMPERATURE
    ),
    "gumbel_rao": Method(
        lambda settings: relaxations.create_gumbel_rao_estimator(sample_count=settings.samples),
        "gradients",
        _UNIT_TEMPERATURE,
    ),
    "reinmax": Method(lambda _: pathwise(relaxations.reinmax), "gradients", _UNIT_TEMPERATURE),
    "reinforce": Method(
        lambda _: score_function.create_reinforce_estimator(),
        "labels",
        {"steps": 3000, "rank": 0, "rare_dropout": 0.0, "splice": 0.0, "max_tokens": 64},
        unbiased=True,
    ),
    "leave_one_out": Method(_create_leave_one_out, "labels", {"max_tokens": 64}, unbiased=True),
    "surrogate": Method(
        lambda _: pathwise(relaxations.gumbel_softmax),
        "labels",
        {"steps": 80, "learning_rate": 0.015},
        strategy=SurrogateStrategy,
    ),
}

DEFAULT_ESTIMATOR_BY_ACCESS = {"labels": "surrogate", "scores": "surrogate", "gradients": "gumbel"}


def find_method(name: str) -> Method:
    """Returns the `Method` for a key of `ESTIMATORS`, or imports the one at `MODULE:NAME`.

    Raises:
      InputError: if `name` is unknown, cannot be imported, or does not refer to a valid `Method`.
    """
    if ":" not in name:
        return get_choice(ESTIMATORS, name, "estimator")
    try:
        method = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot load the estimator {name} ({error}); check its module and PYTHONPATH."
        ) from error
    require(isinstance(method, Method), f"{name} is not a reprogramming.Method.")
    require(
        method.needs in ACCESS,
        f"{name} has needs={method.needs!r}; choose from {', '.join(ACCESS)}.",
    )
    unknown_names = method.defaults.keys() - ProgramSettings.__dataclass_fields__.keys()
    require(
        not unknown_names,
        f"The defaults of {name} have the unknown settings {sorted(unknown_names)}; correct them.",
    )
    return method
