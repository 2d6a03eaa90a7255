"""Flags of `--experiment=apply`."""

import dataclasses
from pathlib import Path

from experiments.options import Experiment, Group
from offlabel_core.settings import Settings, define_overwrite_setting, define_setting
from reprogramming.data.options import DataSettings


@dataclasses.dataclass(frozen=True)
class ApplyOptions(Settings):
    """The program, input and output of `apply`."""

    workdir: Path | None = define_setting(
        None, "The directory of a finished run, or a program's file."
    )
    input: Path | None = define_setting(
        None, "A file with one text per line, or a table with a text column."
    )
    output: Path | None = define_setting(
        None, "The file for the rewrites, one per line; by default, standard output."
    )
    overwrite: bool = define_overwrite_setting()


_UNUSED_DATA_SETTINGS = (
    "protocol",
    "data_dir",
    "label_column",
    "token_level",
    "max_text_length",
    "exact_labels",
)
APPLY_EXPERIMENT = Experiment(
    "Rewrite texts with a saved program.",
    "experiments.text.apply:run",
    {"options": Group(ApplyOptions), "data": Group(DataSettings, omit=_UNUSED_DATA_SETTINGS)},
)
