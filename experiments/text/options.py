"""Flags of the text experiments."""

import dataclasses
from pathlib import Path

from experiments.options import Experiment, Group, RunOptions
from experiments.text.apply_options import APPLY_EXPERIMENT
from experiments.text.published import TABLE_1
from experiments.victim_options import VictimSource
from offlabel_core.errors import get_choice
from offlabel_core.settings import Settings, define_setting
from reprogramming.data.options import USER_FILE_SETTINGS, DataSettings
from reprogramming.settings import ARCHITECTURES, ClassifierSettings, ProgramSettings


@dataclasses.dataclass(frozen=True)
class TextAttackConfig(VictimSource):
    """The victim, and the task that it is reprogrammed for."""

    victim: str = define_setting(
        "cnn",
        f"The classifier to attack: {', '.join(ARCHITECTURES)}, py:FILE.py:FUNCTION or "
        "hf:NAME_OR_DIRECTORY.",
    )
    original_task: str = define_setting(
        "surnames",
        "The task that a built-in victim is trained for: names18, names5, questions, arabic, imdb, "
        "surnames, words, a path, or tfds:NAME.",
    )
    adversarial_task: str | None = define_setting(
        None,
        "The task that the victim is reprogrammed for, named as --original_task is. The default "
        "is to identify the language of a word.",
    )
    # The digest of the vocabulary identifies a run, so these two paths need not.
    victim_vocabulary: Path | None = define_setting(
        None,
        "A file of the tokens that a program may send to a py: or hf: victim, one on each line, "
        "most useful first.",
        affects_result=False,
    )
    victim_inputs: Path | None = define_setting(
        None,
        "A file of the victim's normal inputs, with or without labels. It is used to validate the "
        "victim, to fit the audit's defences, and for a py: victim's default tokens.",
        affects_result=False,
    )
    victim_classes: tuple[str, ...] | None = define_setting(
        None,
        "The label in --victim_inputs for each of the victim's classes, in the order of its "
        "columns or sorted labels. It is used only to measure the victim's accuracy.",
        affects_result=False,
    )


@dataclasses.dataclass(frozen=True)
class Selection(Settings):
    """The cells of a table to compute. A later command with the same workdir adds to them."""

    victims: tuple[str, ...] = define_setting(
        ARCHITECTURES, "The architectures to include.", affects_result=False
    )
    tasks: tuple[str, ...] = define_setting(
        tuple(TABLE_1),
        "The data sets to include. A cell that needs any other is skipped.",
        affects_result=False,
    )

    def __post_init__(self) -> None:
        for name in self.victims:
            get_choice(dict.fromkeys(ARCHITECTURES), name, "network")
        for name in self.tasks:
            get_choice(TABLE_1, name, "data set")

    def includes_cell(self, *tasks: str, victim: str | None = None) -> bool:
        """Returns whether all of `tasks`, and `victim` if it is given, are selected."""
        return set(tasks) <= set(self.tasks) and victim in (None, *self.victims)


@dataclasses.dataclass(frozen=True)
class Repeats(Settings):
    """The repetitions of each cell."""

    seeds: tuple[int, ...] = define_setting(
        (0, 1, 2), "The random seeds. One program is trained for each."
    )


@dataclasses.dataclass(frozen=True)
class Contexts(Settings):
    """The horizontal axis of the paper's Figure 4."""

    contexts: tuple[int, ...] = define_setting(
        (1, 3, 5, 7, 9), "The context sizes k to compare, in tokens.", affects_result=False
    )


_PAPER_DATA_GROUPS = {
    "data": Group(DataSettings, omit=USER_FILE_SETTINGS),
    "options": Group(RunOptions),
}
_CLASSIFIER_GROUPS = {"classifier": Group(ClassifierSettings, "victim_", omit=("architecture",))}
_TABLE_GROUPS = {**_PAPER_DATA_GROUPS, **_CLASSIFIER_GROUPS, "selection": Group(Selection)}
ATTACK_GROUPS = {
    "attack": Group(TextAttackConfig),
    "data": Group(DataSettings),
    **_CLASSIFIER_GROUPS,
}


def _create_program_groups(*omit: str) -> dict[str, Group]:
    return {"repeats": Group(Repeats), "program": Group(ProgramSettings, omit=("seed", *omit))}


EXPERIMENTS: dict[str, Experiment] = {
    "reprogram": Experiment(
        "Train a program that makes a frozen text classifier do another task.",
        "experiments.text.reprogram:run_reprogram",
        {
            **ATTACK_GROUPS,
            "programs": Group(ProgramSettings, sweeps=True),
            "options": Group(RunOptions),
        },
    ),
    "apply": APPLY_EXPERIMENT,
    "estimators": Experiment(
        "Compare every estimator: bias, variance, and accuracy against queries and seconds.",
        "experiments.text.comparison:run",
        {**ATTACK_GROUPS, **_create_program_groups("estimator"), "options": Group(RunOptions)},
    ),
    "text_table1": Experiment(
        "The text paper's Table 1 (data sets), and how much each leaks.",
        "experiments.text.table1:run",
        {**_PAPER_DATA_GROUPS, "selection": Group(Selection, omit=("victims",))},
    ),
    "text_table2": Experiment(
        "The text paper's Table 2 (classifiers).",
        "experiments.text.table2:run",
        _TABLE_GROUPS,
    ),
    "text_table3": Experiment(
        "The text paper's Table 3 (programs), with surrogate beside it.",
        "experiments.text.table3:run",
        {**_TABLE_GROUPS, **_create_program_groups("estimator")},
    ),
    "text_figure3": Experiment(
        "The text paper's Figure 3 (example rewrites).",
        "experiments.text.figure3:run",
        {**_PAPER_DATA_GROUPS, **_CLASSIFIER_GROUPS, "program": Group(ProgramSettings)},
    ),
    "text_figure4": Experiment(
        "The text paper's Figure 4 (accuracy against k).",
        "experiments.text.figure4:run",
        {**_TABLE_GROUPS, **_create_program_groups("context"), "sizes": Group(Contexts)},
    ),
}
