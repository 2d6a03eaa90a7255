"""Loads a `py:` or `hf:` victim, and opens the run that holds its query cache."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments import cluster
from experiments.options import RunOptions
from experiments.runs import Run, open_run
from experiments.shared_oracle import share_oracle
from experiments.victim_options import VictimSource
from offlabel_core.errors import require
from offlabel_core.io import paths
from offlabel_core.io.run_identity import SettingsGroups
from offlabel_core.settings import Settings
from offlabel_core.victims.loading import load_python_victim
from offlabel_core.victims.opening import open_oracle
from offlabel_core.victims.oracle import Oracle
from offlabel_core.victims.query_cache import VictimChangedError, VictimIdentity
from reprogramming.data.vocabulary import Vocabulary
from reprogramming.victims import huggingface


def is_user_victim(spec: str) -> bool:
    """Returns whether `spec`, a value of `--victim`, is not the name of a built-in victim."""
    return spec.startswith(("py:", "hf:"))


def reject_reference_flags(spec: str, reference: Settings) -> None:
    """Raises `InputError` if a `--victim_*` training flag is given for the user's victim `spec`."""
    for field in dataclasses.fields(reference):
        require(
            getattr(reference, field.name) == field.default,
            f"--victim_{field.name} is for training a built-in victim, not {spec}; remove it.",
        )


def load_oracle(spec: str, source: VictimSource) -> Oracle:
    """Loads the victim `spec`, with no query cache and no query limit."""
    return _load_oracle_with_identity(spec, source)[0]


@contextlib.contextmanager
def open_victim_run(
    options: RunOptions,
    name: Sequence[object],
    groups: SettingsGroups,
    spec: str,
    source: VictimSource,
    query_budget: int | None = None,
    estimator_digest: str | None = None,
    /,
    **data_digests: str,
) -> Iterator[tuple[Run, Oracle]]:
    """Opens a run as `open_run` does, and yields it with the victim `spec` and its query cache.

    The query cache decides whether a stored run has the same victim. If it does not, the next
    default directory is tried, so that an edited victim gets a new run and the earlier one is kept.

    Raises:
      VictimChangedError: the victim has changed, and `--workdir` or `--distributed` is given.
    """
    load_once = functools.cache(lambda: _load_oracle_with_identity(spec, source))

    def open_cache(directory: Path) -> Oracle:
        oracle, identity = load_once()
        return open_oracle(oracle, directory, query_budget, source.victim_is_random, identity)

    is_distributed = cluster.get_process_count() > 1
    if not is_distributed:
        load_once()  # so that a victim that cannot be loaded creates or overwrites no run
    for revision in itertools.count():
        with open_run(options, name, groups, revision, estimator_digest, **data_digests) as run:
            try:
                oracle = share_oracle(
                    functools.partial(open_cache, run.directory), run.writer_index
                )
            except VictimChangedError:
                if options.workdir or is_distributed:
                    raise
                if not revision:
                    print(f"The victim has changed since {paths.format_path(run.directory)}.")
                continue
            yield run, oracle
            return


def load_default_vocabulary(spec: str) -> Vocabulary:
    """Returns the words that an `hf:` victim reads as single tokens, most useful first."""
    require(
        spec.startswith("hf:"),
        f"The tokens of {spec} are not known; give --victim_vocabulary=FILE, with one token on "
        "each line, or --victim_inputs=FILE, a sample of its normal inputs.",
    )
    _require_local_victim(spec)
    return huggingface.load_whole_words(spec.removeprefix("hf:"))


def _load_oracle_with_identity(spec: str, source: VictimSource) -> tuple[Oracle, VictimIdentity]:
    _require_local_victim(spec)
    if spec.startswith("py:"):
        function, identity = load_python_victim(spec)
    else:
        function = classifier = huggingface.HuggingFaceClassifier(spec.removeprefix("hf:"))
        identity = VictimIdentity({}, {"the model": classifier.hash_weights()})
    return Oracle(function, spec, source.victim_batch, source.victim_abstention), identity


def _require_local_victim(spec: str) -> None:
    require(
        not paths.is_url(spec.partition(":")[2]),
        f"The victim {spec} is a URL; copy it to this machine and give its path.",
    )
