"""A run whose result is a table. Each cell is cached, so a stopped run resumes cell by cell."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from experiments.options import RunOptions
from experiments.runs import Run, open_run
from experiments.text.table_output import Record, Table, format_markdown_table, write_csv
from offlabel_core.io import files
from offlabel_core.io.run_identity import SettingsGroups
from reprogramming.audit.verdict import LEAKY_NOTICE
from reprogramming.data.options import DataSettings
from reprogramming.settings import ClassifierSettings, ProgramSettings
from reprogramming.training.source_digest import compute_estimator_digest


@dataclasses.dataclass(frozen=True, eq=False)
class TableRun:
    """An open run, with the settings that all cells of its table share."""

    run: Run
    data: DataSettings
    classifier: ClassifierSettings
    program: ProgramSettings

    @property
    def is_leaky(self) -> bool:
        """Whether the run uses the paper's splits."""
        return self.data.protocol == "paper"

    @property
    def caption(self) -> str:
        """The sentence about the protocol that every table and figure shows."""
        return LEAKY_NOTICE if self.is_leaky else "Clean protocol."

    def get_cell(self, name: str) -> Any:
        """Returns the cached JSON value of a cell, or None if it has not been computed."""
        return self.run.cache.get_value(self._get_cache_key(name))

    def get_or_compute(self, name: str, compute: Callable[[], object]) -> Any:
        """Returns the JSON value of a cell, and deletes the checkpoints of the stage `name`."""
        value = self.run.cache.get_or_compute(self._get_cache_key(name), compute)
        self.run.remove_checkpoints(name)
        return value

    def save_results(self, table: Table, records: Sequence[Record], note: str) -> None:
        """Writes `note` and `table` to `table.md`, and `records` to `table.csv` and the results."""
        lines = [f"{note} {self.caption}", "", *format_markdown_table(table)]
        files.write_text(self.run.directory / "table.md", "\n".join(lines) + "\n")
        csv_records = [{**record, "leaky": self.is_leaky} for record in records]
        write_csv(self.run.directory / "table.csv", csv_records)
        self.run.save_results({"leaky": self.is_leaky, "rows": records}, lines)

    def _get_cache_key(self, name: str) -> str:
        # These two settings can increase within one run directory, and they change the result.
        limits = {"steps": self.program.steps, "budget": self.program.query_budget}
        suffixes = [f"{key}{limit}" for key, limit in limits.items() if limit is not None]
        return "-".join([name, *suffixes])


@contextlib.contextmanager
def open_table_run(
    experiment: str,
    options: RunOptions,
    data: DataSettings,
    classifier: ClassifierSettings = ClassifierSettings(),
    program: ProgramSettings = ProgramSettings(),
    groups: SettingsGroups | None = None,
    data_digests: Mapping[str, str] = {},
) -> Iterator[TableRun]:
    """Creates or reopens the run of a table.

    Args:
      experiment: the experiment's name.
      options, data, classifier, program: the settings of all cells.
      groups: further settings that are part of the run's identity.
      data_digests: the digests of data that is loaded before the run is opened.
    """
    all_groups = {"data": data, "victim_": classifier, "program": program, **(groups or {})}
    estimator_digest = compute_estimator_digest(program.estimator) if program.estimator else None
    with open_run(
        options, (experiment, data.protocol), all_groups, 0, estimator_digest, **data_digests
    ) as run:
        yield TableRun(run, data, classifier, program)
