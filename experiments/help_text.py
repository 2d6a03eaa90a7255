"""The output of `--help`."""

import dataclasses
import textwrap
from collections.abc import Mapping

from experiments.options import Experiment, Group
from offlabel_core.settings import format_bound

_USAGE = "usage: offlabel [--experiment=NAME] [--FLAG=VALUE ...] [--help]"
_LINE_WIDTH = 100
_TERM_WIDTH = 34


def format_overview(experiments: Mapping[str, Experiment]) -> str:
    """Returns the usage line and each experiment's summary."""
    entries = [
        _format_entry(f"--experiment={name}", experiment.summary)
        for name, experiment in experiments.items()
    ]
    footer = "The default is demo. For an experiment's flags, give --experiment=NAME --help."
    return "\n".join([_USAGE, "", *entries, "", footer])


def format_flags(experiments: Mapping[str, Experiment]) -> str:
    """Returns the usage line and every flag of `experiments`, with its default and range."""
    lines = [_USAGE]
    for name, experiment in experiments.items():
        lines += ["", textwrap.fill(f"--experiment={name}: {experiment.summary}", _LINE_WIDTH)]
        for group in experiment.groups.values():
            lines += [_format_flag(group, flag, field) for flag, field in group.iterate_flags()]
    return "\n".join(lines)


def _format_flag(group: Group, flag: str, field: dataclasses.Field) -> str:
    sentences = [field.metadata["help"]]
    if choices := field.metadata["choices"]:
        sentences.append(f"One of: {', '.join(choices)}.")
    if bounds := field.metadata["bounds"]:
        sentences.append(f"Range: {' and '.join(format_bound(*item) for item in bounds.items())}.")
    if group.sweeps and field.metadata["sweep"]:
        sentences.append("A comma-separated list runs a sweep.")
    default = field.default
    if isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    term = f"--{flag}" if default is None else f"--{flag}={default}"
    return _format_entry(term, " ".join(sentences))


def _format_entry(term: str, description: str) -> str:
    return textwrap.fill(
        f"  {term:<{_TERM_WIDTH - 3}} {description}",
        _LINE_WIDTH,
        subsequent_indent=" " * _TERM_WIDTH,
        break_on_hyphens=False,
    )
