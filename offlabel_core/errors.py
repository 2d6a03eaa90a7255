"""Errors that a user can correct. Each message is one line with the cause and the remedy."""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


class OfflabelError(Exception):
    """The base class of errors that the command prints without a traceback."""


class InputError(OfflabelError, ValueError):
    """A setting, file or array cannot be used."""


class VictimError(OfflabelError):
    """A user's victim failed or returned an invalid answer."""


class DivergedError(OfflabelError, FloatingPointError):
    """Training produced a non-finite number."""


def require(condition: object, message: str) -> None:
    """Raises `InputError(message)` if `condition` is false."""
    if not condition:
        raise InputError(message)


def get_choice(choices: Mapping[str, T], name: str, description: str) -> T:
    """Returns `choices[name]`, or raises an `InputError` that calls `name` a `description`."""
    require(name in choices, f"Unknown {description} {name!r}; choose from {', '.join(choices)}.")
    return choices[name]


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or raises `InputError` with the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which cannot be imported ({error}); "
            f"in the offlabel checkout, run: pip install '.[{extra}]'"
        ) from error
