"""Trains the audit's program, and keeps earlier versions of it for the accuracy curve."""

import logging
from collections.abc import Iterator

from offlabel_core.errors import InputError
from offlabel_core.training.algorithm import Info
from offlabel_core.training.restoring import NamedArrays
from offlabel_core.training.stages import StageRunner
from reprogramming.audit.preparation import PROGRAM_STAGE
from reprogramming.programs.program import Program
from reprogramming.training.state import TrainerState
from reprogramming.training.trainer import Trainer

PROGRESS_METRICS = ("accuracy", "validation_accuracy")
_SNAPSHOT_COUNT = 4

_logger = logging.getLogger(__name__)


def train_with_snapshots(stages: StageRunner, trainer: Trainer) -> dict[int, Program]:
    """Trains a program, and keeps the last version below each of the latest powers of two queries.

    Returns:
      The programs by query count, in ascending order. The last is the final program.
    """
    directory = stages.directory and stages.directory / "earlier"
    snapshots: dict[int, Program] = {}  # by the bit length of the query count

    def train(saved: NamedArrays | None) -> Iterator[tuple[TrainerState, Info]]:
        for state, info in trainer.train(saved):
            if info:
                bit_length = int(info["queries"]).bit_length()
                [program] = trainer.programs(state)
                if directory:
                    program.save(directory / f"{bit_length}.safetensors")
                else:
                    snapshots[bit_length] = program
            yield state, info

    state = stages.train(PROGRAM_STAGE, train, trainer.get_total_steps, PROGRESS_METRICS)
    counts = [row["queries"] for row in stages.get_metrics(PROGRAM_STAGE)]
    latest_counts = list({count.bit_length(): count for count in counts}.values())
    programs = {}
    for count in latest_counts[:-1][-_SNAPSHOT_COUNT:]:
        if not directory:
            programs[count] = snapshots[count.bit_length()]
            continue
        try:
            programs[count] = Program.load(directory / f"{count.bit_length()}.safetensors")
        except InputError:
            _logger.warning(
                "The curve omits the point at %d queries: its file in %s is missing or damaged.",
                count,
                directory,
            )
    return programs | {trainer.budget.query_count: trainer.programs(state)[0]}
