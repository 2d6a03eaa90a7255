"""How an experiment declares its flags, and the flags that all of them share.

Option modules import no JAX, so that `--help` is fast.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from offlabel_core.settings import (
    CODE_PATHS,
    DEFAULT_CHECKPOINT_SECONDS,
    Settings,
    define_overwrite_setting,
    define_setting,
)


class Group(NamedTuple):
    """A settings class whose fields are flags."""

    settings: type[Settings]
    prefix: str = ""  # prepended to each field's name
    sweeps: bool = False  # flags take comma-separated lists, and the experiment gets a list
    omit: tuple[str, ...] = ()  # fields that this experiment sets itself or does not use

    def iterate_flags(self) -> Iterator[tuple[str, dataclasses.Field]]:
        """Yields the name of each flag, with the field that it sets."""
        for field in dataclasses.fields(self.settings):
            if field.name not in self.omit:
                yield self.prefix + field.name, field


class Experiment(NamedTuple):
    """`--experiment=NAME` calls `function` ("module:name") with one keyword for each group.

    A second form of an experiment is listed as "NAME --FLAG=VALUE", and `selected_by` that flag.
    """

    summary: str
    function: str
    groups: Mapping[str, Group]
    selected_by: str | None = None


@dataclasses.dataclass(frozen=True)
class RunOptions(Settings):
    """Where and how a run executes. None of these is part of its identity."""

    workdir: Path | None = define_setting(
        None,
        "The run's directory or gs:// URL. By default it is in --runs_directory, and is named "
        "after the settings, data and code.",
        affects_result=False,
    )
    runs_directory: Path = define_setting(
        Path("runs"), "The directory or gs:// URL for default workdirs.", affects_result=False
    )
    overwrite: bool = define_overwrite_setting(
        "Delete the run in the workdir, with its checkpoints and cached queries, and start again."
    )
    accept_code_change: bool = define_setting(
        False,
        "Continue the run in --workdir although offlabel's or the estimator's source has changed.",
        affects_result=False,
    )
    checkpoint_seconds: float = define_setting(
        DEFAULT_CHECKPOINT_SECONDS,
        "The time between checkpoints, in seconds.",
        at_least=0,
        affects_result=False,
    )
    distributed: bool = define_setting(
        False, "Join other hosts through jax.distributed (see BUILD.md).", affects_result=False
    )
    deterministic: bool = define_setting(
        False, "Make a GPU run bitwise reproducible, at some cost in speed.", affects_result=False
    )
    code_path: str = define_setting(
        "auto",
        "The implementation of the training step; both give the same values up to rounding. "
        "By default it follows the platform.",
        choices=CODE_PATHS,
        affects_result=False,
    )
