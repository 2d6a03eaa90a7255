"""Settings as frozen dataclasses, which hold the only copy of each default, help text and range.

This module does not import JAX, so that listing the settings is fast.
"""

import dataclasses
import itertools
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from offlabel_core.errors import require

CODE_PATHS = ("auto", "cpu", "accelerator")
PRECISIONS = ("default", "float32", "bfloat16")
DEFAULT_CHECKPOINT_SECONDS = 30.0

_BOUND_OPERATORS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


def define_setting(
    default: object,
    help: str,
    *,
    sweep: bool = False,
    extendable: bool = False,
    affects_result: bool = True,
    choices: Sequence[str] | None = None,
    **bounds: float,
) -> Any:
    """Declares a field of a `Settings` class.

    Args:
      help: sentences that give the meaning and unit. Displayed help adds `choices` and `bounds`.
      sweep: the value is traced, so runs that differ in it can share one vmapped program.
      extendable: a stored run may be continued with a larger value.
      affects_result: if false, the value may differ when a run is resumed.
      choices: the valid values.
      bounds: any of `above`, `at_least`, `below` and `at_most`. They apply to each item of a tuple.
    """
    metadata = {
        "help": help,
        "sweep": sweep,
        "extendable": extendable,
        "affects_result": affects_result,
        "choices": choices,
        "bounds": bounds,
    }
    return dataclasses.field(default=default, metadata=metadata)


def define_seed_setting() -> Any:
    """Declares the `seed` field."""
    return define_setting(
        0, "The seed of all random number generators.", sweep=True, at_least=0, below=2**31
    )


def define_overwrite_setting(help: str = "Replace the output file if it exists.") -> Any:
    """Declares the `overwrite` field, whose value goes to `files.require_replaceable`."""
    return define_setting(False, help, affects_result=False)


def define_precision_setting() -> Any:
    """Declares the `precision` field."""
    return define_setting(
        "default",
        "The precision of the operands of matrix products in training. The platform's default is "
        "float32 on a CPU, TensorFloat-32 on a recent NVIDIA GPU, and bfloat16 on a TPU.",
        choices=PRECISIONS,
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """Validates each field against its choices and bounds. Traced values are not validated."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            for item in value if isinstance(value, tuple) else (value,):
                _validate_value(field, item)


S = TypeVar("S", bound=Settings)


def format_bound(name: str, bound: float) -> str:
    """Returns a bound as words, such as "at least 1,000" for `at_least=1000`."""
    return f"{name.replace('_', ' ')} {bound:,}"


def get_sweepable_fields(settings: Settings) -> list[str]:
    """Returns the names of the fields that may vary within a sweep."""
    return [field.name for field in dataclasses.fields(settings) if field.metadata.get("sweep")]


def get_varying_fields(configs: Sequence[Settings]) -> list[str]:
    """Returns the names of the fields whose values differ among a sweep's `configs`."""
    return [
        field.name
        for field in dataclasses.fields(configs[0])
        if any(getattr(config, field.name) != getattr(configs[0], field.name) for config in configs)
    ]


def build_grid(settings: S, **values: Sequence[object]) -> list[S]:
    """Returns a copy of `settings` for each combination of `values`, such as `seed=[0, 1, 2]`."""
    changes: list[dict[str, Any]] = [
        dict(zip(values, combination, strict=True))
        for combination in itertools.product(*values.values())
    ]
    return [dataclasses.replace(settings, **change) for change in changes]


def _validate_value(field: dataclasses.Field, value: object) -> None:
    if (choices := field.metadata.get("choices")) and value is not None:
        require(
            value in choices, f"Unknown `{field.name}` {value!r}; choose from {', '.join(choices)}."
        )
    if isinstance(value, numbers.Real):
        require(math.isfinite(value), f"`{field.name}` must be finite, not {value}.")
        for name, bound in field.metadata.get("bounds", {}).items():
            require(
                _BOUND_OPERATORS[name](value, bound),
                f"`{field.name}` must be {format_bound(name, bound)}, not {value}.",
            )
