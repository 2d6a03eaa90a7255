"""Converts settings classes to absl flags, and parsed flags to settings."""

import contextlib
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from experiments.options import Experiment, Group
from offlabel_core.errors import InputError, OfflabelError, require
from offlabel_core.io import paths
from offlabel_core.settings import Settings, build_grid

_TYPE_DESCRIPTIONS = {int: "an integer", float: "a number"}


class _BooleanFlag(flags.BooleanFlag):
    """A boolean flag with a readable error. absl's message is the `repr` of a tuple."""

    def parse(self, argument: Any) -> None:
        try:
            super().parse(argument)
        except flags.IllegalFlagValueError as error:
            raise InputError(f"--{self.name} must be true or false, not {argument!r}.") from error


def parse_flags(
    experiments: Mapping[str, Experiment], arguments: Sequence[str]
) -> flags.FlagValues:
    """Parses `arguments` against the flags of all `experiments`.

    A flag that is not given has the value None, because its default depends on the experiment.
    """
    values = flags.FlagValues()
    flags.DEFINE_string("experiment", None, "The experiment to run.", flag_values=values)
    flags.DEFINE_flag(_BooleanFlag("help", False, "Show the help.", short_name="h"), values)
    for experiment in experiments.values():
        for group in experiment.groups.values():
            for name, field in group.iterate_flags():
                if name in values:
                    continue
                if field.type in (bool, bool | None):
                    flags.DEFINE_flag(_BooleanFlag(name, None, field.metadata["help"]), values)
                else:
                    flags.DEFINE_string(name, None, field.metadata["help"], flag_values=values)
    try:
        _, *positional_arguments = values(["offlabel", *arguments])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip(' ')}; see --help.") from error
    require(
        not positional_arguments,
        f"Unexpected argument {' '.join(positional_arguments)!r}; write flags as --name=value.",
    )
    return values


def read_settings(
    values: flags.FlagValues, name: str, experiment: Experiment
) -> dict[str, Settings | list[Settings]]:
    """Returns the keyword arguments of the experiment `name`.

    Raises:
      InputError: if a value is invalid, or the experiment would ignore a given flag.
    """
    valid_flags = {"experiment", "help", "h", *_list_flags(experiment)}
    for flag in values:
        require(
            flag in valid_flags or not values[flag].present,
            f"--{flag} does not apply to --experiment={name}; see --experiment={name} --help.",
        )
    return {keyword: _read_group(values, group) for keyword, group in experiment.groups.items()}


def spell_flags(message: str, experiment: Experiment) -> str:
    """Rewrites each `setting` or `setting=value` in a library's `message` as the flag for it."""
    return _replace_setting_names(message, {flag: flag for flag in _list_flags(experiment)})


@contextlib.contextmanager
def spell_errors(experiment: Experiment) -> Iterator[None]:
    """Applies `spell_flags` to the message of any `OfflabelError` that the block raises."""
    try:
        yield
    except OfflabelError as error:
        error.args = (spell_flags(str(error), experiment),)
        raise


def _list_flags(experiment: Experiment) -> list[str]:
    return [flag for group in experiment.groups.values() for flag, _ in group.iterate_flags()]


def _replace_setting_names(message: str, flag_by_setting: Mapping[str, str]) -> str:
    def replace_match(match: re.Match[str]) -> str:
        flag = flag_by_setting.get(match[1])
        return f"--{flag}{match[2] or ''}" if flag else match[0]

    return re.sub(r"`(\w+)(=[^`]*)?`", replace_match, message)


def _read_group(values: flags.FlagValues, group: Group) -> Settings | list[Settings]:
    fixed_values, swept_values = {}, {}
    for flag, field in group.iterate_flags():
        value = values[flag].value
        if value is None and isinstance(field.default, Path):
            value = str(field.default)  # to be made absolute
        if isinstance(value, bool):
            fixed_values[field.name] = value
        elif value is not None and group.sweeps and field.metadata["sweep"]:
            swept_values[field.name] = [
                _parse_value(flag, field.type, item) for item in value.split(",")
            ]
        elif value is not None:
            fixed_values[field.name] = _parse_value(flag, field.type, value)
    first_values = {name: items[0] for name, items in swept_values.items()}
    try:
        settings = group.settings(**fixed_values, **first_values)
        return build_grid(settings, **swept_values) if group.sweeps else settings
    except InputError as error:
        flag_by_setting = {field.name: flag for flag, field in group.iterate_flags()}
        raise InputError(_replace_setting_names(str(error), flag_by_setting)) from error


def _parse_value(flag: str, value_type: Any, text: str) -> Any:
    """Parses `text` as `value_type`. For a union, the first type that accepts it is used."""
    origin, type_arguments = typing.get_origin(value_type), typing.get_args(value_type)
    if origin is tuple:
        return tuple(_parse_value(flag, type_arguments[0], item) for item in text.split(","))
    if origin in (types.UnionType, typing.Union):
        *earlier_types, last_type = (item for item in type_arguments if item is not types.NoneType)
        for earlier_type in earlier_types:
            with contextlib.suppress(InputError):
                return _parse_value(flag, earlier_type, text)
        return _parse_value(flag, last_type, text)
    require(text != "", f"--{flag} needs a value.")
    if value_type is Path:
        try:
            # Absolute, because importing a user's victim may change the working directory.
            return paths.make_absolute(paths.to_path(text))
        except InputError as error:
            raise InputError(f"--{flag}: {error}") from error
    try:
        return text if origin is typing.Literal else value_type(text)
    except ValueError as error:
        raise InputError(
            f"--{flag} must be {_TYPE_DESCRIPTIONS[value_type]}, not {text!r}."
        ) from error
