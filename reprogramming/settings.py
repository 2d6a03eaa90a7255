"""Settings of text classifiers and of programs."""

import dataclasses
from typing import Any

from offlabel_core.settings import (
    Settings,
    define_precision_setting,
    define_seed_setting,
    define_setting,
)
from reprogramming.data.options import MAX_TEXT_LENGTH

ARCHITECTURES = ("lstm", "bilstm", "cnn", "cnn1")
LABEL_MAPS = ("index", "frequency", "many_to_one")
SURROGATE_QUERIES = 10_000

# Values for the settings that neither the user nor the estimator's `Method.defaults` sets.
COMMON_DEFAULTS = {
    "max_tokens": 128,
    "learning_rate": 0.025,
    "rank": 48,
    "dropout": 0.2,
    "rare_dropout": 5.0,
    "temperature": 3.0,
    "final_temperature": 0.7,
}


def _define_batch_size_setting() -> Any:
    return define_setting(64, "Number of texts in a training step.", at_least=1, at_most=65_536)


@dataclasses.dataclass(frozen=True)
class ClassifierSettings(Settings):
    """The architecture and training of a built-in text classifier."""

    architecture: str = define_setting(
        "lstm", "Network architecture of the classifier.", choices=ARCHITECTURES
    )
    size: int = define_setting(
        256,
        "Embedding size, and number of LSTM units or convolution filters.",
        at_least=1,
        at_most=4096,
    )
    steps: int | None = define_setting(
        None,
        "Number of training steps; 0 leaves the classifier untrained. The default is 8 epochs, "
        "limited to between 300 and 6,000 steps and to 8 million tokens.",
        at_least=0,
    )
    batch_size: int = _define_batch_size_setting()
    learning_rate: float = define_setting(3e-3, "Adam's peak learning rate.", sweep=True, above=0)
    dropout: float = define_setting(
        0.3,
        "Dropout rate of the last layer's features. Tokens are dropped at half of it.",
        sweep=True,
        at_least=0,
        below=1,
    )
    precision: str = define_precision_setting()
    seed: int = define_seed_setting()


def _define_preset_setting(name: str, help: str, **options: Any) -> Any:
    """Declares a setting whose default is the estimator's, or else `COMMON_DEFAULTS[name]`."""
    default_help = f"The default depends on the estimator, and is usually {COMMON_DEFAULTS[name]}."
    return define_setting(None, f"{help} {default_help}", **options)


@dataclasses.dataclass(frozen=True)
class ProgramSettings(Settings):
    """How a program is trained. `resolve_settings` fills in the fields that are left at None."""

    estimator: str | None = define_setting(
        None,
        "Gradient estimator: gumbel, straight_through, gumbel_rao or reinmax (these need "
        "gradients); reinforce, leave_one_out or surrogate (these need labels); or MODULE:NAME. "
        "The default is gumbel for a victim that offers gradients, and otherwise surrogate.",
    )
    context: int = define_setting(
        5,
        "Number of input tokens that determine each output token (the paper's k).",
        at_least=1,
        at_most=64,
    )
    max_tokens: int | None = _define_preset_setting(
        "max_tokens",
        "Size of the output vocabulary: the program writes only the first tokens of "
        "the victim's vocabulary.",
        at_least=2,
    )
    fixed_length: int | None = define_setting(
        None,
        "Length in tokens to which each text is padded or truncated before it is rewritten, as in "
        "the authors' code. By default a text keeps its length.",
        at_least=1,
        at_most=MAX_TEXT_LENGTH,
    )
    label_map: str = define_setting(
        "many_to_one",
        "Rule that maps the victim's classes to the task's classes.",
        choices=LABEL_MAPS,
    )
    query_budget: int | None = define_setting(
        None,
        "Maximum number of inputs sent to the victim before the final test. By "
        f"default there is no maximum, and surrogate stops after {SURROGATE_QUERIES:,}.",
        extendable=True,
        at_least=0,
    )
    use_scores: bool = define_setting(
        False, "Give the victim's probabilities to estimators that need only labels."
    )
    steps: int | None = define_setting(
        None,
        "Number of training steps; for surrogate, the number in each round. The "
        "default depends on the estimator, and is usually 16 epochs, limited to between 400 and "
        "3,000 steps.",
        extendable=True,
        at_least=0,
        below=2**31,
    )
    batch_size: int = _define_batch_size_setting()
    learning_rate: float | None = _define_preset_setting(
        "learning_rate",
        "Adam's learning rate. It decays linearly to 0 over the second half of the run.",
        sweep=True,
        above=0,
    )
    rank: int | None = _define_preset_setting(
        "rank",
        "Rank of the kernel's factorization; 0 trains the full kernel.",
        at_least=0,
        at_most=4096,
    )
    evidence: float = define_setting(
        0.3,
        "Scale of the naive Bayes log-odds that initialize the factors. It has no "
        "effect with `rank=0`.",
        sweep=True,
        at_least=0,
    )
    dropout: float | None = _define_preset_setting(
        "dropout",
        "Dropout rate of the factors' features.",
        sweep=True,
        at_least=0,
        below=1,
    )
    rare_dropout: float | None = _define_preset_setting(
        "rare_dropout",
        "Number of occurrences in the training texts at which word dropout replaces "
        "a token with probability 0.5. Rarer tokens are replaced more often.",
        sweep=True,
        at_least=0,
    )
    splice: float | None = define_setting(
        None,
        "Probability that a training text takes its first tokens from another text of "
        "its class. The default depends on the estimator, and is usually 0.8 for a task with "
        "fewer than 1,000 training texts and otherwise 0.",
        at_least=0,
        at_most=1,
    )
    temperature: float | None = _define_preset_setting(
        "temperature",
        "Softmax temperature of a relaxation at the first step.",
        sweep=True,
        at_least=1e-6,
    )
    final_temperature: float | None = _define_preset_setting(
        "final_temperature",
        "Softmax temperature at the last step; the schedule is linear.",
        sweep=True,
        at_least=1e-6,
    )
    samples: int = define_setting(
        4,
        "Number of samples for each text in leave_one_out and gumbel_rao.",
        at_least=1,
        at_most=1024,
    )
    entropy: float = define_setting(
        0.003, "Weight of the entropy bonus of leave_one_out.", sweep=True, at_least=0
    )
    precision: str = define_precision_setting()
    max_gigabytes: float = define_setting(
        16.0,
        "Memory limit in gigabytes. A run whose estimated memory exceeds it is refused.",
        above=0,
        affects_result=False,
    )
    seed: int = define_seed_setting()


def _define_resolved_setting(name: str) -> Any:
    """Redeclares a field of `ProgramSettings` with the same range and no default."""
    metadata = ProgramSettings.__dataclass_fields__[name].metadata
    return dataclasses.field(kw_only=True, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class ResolvedProgramSettings(ProgramSettings):
    """`ProgramSettings` with every default filled in, as `resolve_settings` returns them.

    `fixed_length` and `query_budget` can still be None, which for them means no limit.
    """

    estimator: str = _define_resolved_setting("estimator")
    max_tokens: int = _define_resolved_setting("max_tokens")
    steps: int = _define_resolved_setting("steps")
    learning_rate: float = _define_resolved_setting("learning_rate")
    rank: int = _define_resolved_setting("rank")
    dropout: float = _define_resolved_setting("dropout")
    rare_dropout: float = _define_resolved_setting("rare_dropout")
    splice: float = _define_resolved_setting("splice")
    temperature: float = _define_resolved_setting("temperature")
    final_temperature: float = _define_resolved_setting("final_temperature")
