"""Flags of the experiments that can query a user's victim."""

import dataclasses

from offlabel_core.settings import Settings, define_setting


@dataclasses.dataclass(frozen=True)
class VictimSource(Settings):
    """How a py: or hf: victim is called, and how its answers are read."""

    victim_batch: int = define_setting(
        256,
        "The maximum number of inputs in one call to a py: or hf: victim.",
        at_least=1,
        affects_result=False,
    )
    victim_is_random: bool = define_setting(
        False,
        "Declares that the victim is random by design, so its answers need not repeat.",
        affects_result=False,
    )
    victim_abstention: str | None = define_setting(
        None,
        "A label that the victim returns when it declines to classify an input. None, or a string "
        "among numeric answers, always means that.",
    )
