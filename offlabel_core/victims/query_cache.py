"""A victim whose answers and query count are stored, so that a resumed run continues with both."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offlabel_core.errors import OfflabelError, VictimError
from offlabel_core.victims.answers import concatenate_answers, find_changed_answers, get_top_labels
from offlabel_core.victims.budget import QueryBudget, QueryCounts
from offlabel_core.victims.normalization import AnswerError
from offlabel_core.victims.oracle import Inputs, Oracle, VictimFunction, select_inputs
from offlabel_core.victims.query_log import QueryLog, Record
from offlabel_core.victims.replay import ReplayIndex, StoredBatch, compute_input_digests

_MIN_VERIFICATION_INPUTS, _MAX_VERIFICATION_INPUTS = 8, 32
_VERIFICATION_BUDGET_FRACTION = 0.02


class VictimIdentity(NamedTuple):
    """Digests of a victim's source files and of its weights, by name."""

    code: Mapping[str, str]
    weights: Mapping[str, str]


class VictimChangedError(VictimError):
    """The victim is not the one whose answers are stored in the query cache."""


class _Sample(NamedTuple):
    inputs: Inputs
    answers: np.ndarray


@dataclasses.dataclass
class _CacheContents:
    """The result of applying a log's records in order."""

    identity: VictimIdentity = VictimIdentity({}, {})
    counts: QueryCounts = QueryCounts()
    has_reached_final_test: bool = False
    column_names: tuple[str, ...] | None = None
    batches: dict[int, StoredBatch] = dataclasses.field(default_factory=dict)
    next_batch_id: int = 0

    def apply_record(self, record: Record) -> None:
        match record["type"]:
            case "identity":
                self.identity = VictimIdentity(record["code"], record["weights"])
            case "request":
                self.counts = QueryCounts(record["query_count"], 0, record["test_query_count"])
                self.has_reached_final_test = record["is_final_test"]
            case "answers":
                batch = StoredBatch(**record["batch"])
                self.batches[batch.batch_id], self.next_batch_id = batch, batch.batch_id + 1
                self.column_names = tuple(record["column_names"]) or None
            case "failure":
                self.identity = self.identity._replace(code={})
                for batch_id in record["batch_ids"]:
                    self.batches.pop(batch_id, None)
            case other:
                raise ValueError(f"unknown record type {other!r}")


class CachedOracle(Oracle):
    """An `Oracle` that logs the query count before each batch, and the answers after it.

    Every input that is sent stays charged to `budget`, across processes. A resumed run gets an
    earlier process's answer for each input that it repeats, in any batch, and pays for the others.

    The cache belongs to one victim. Opening it compares `identity`, and sends a sample of the
    stored inputs again. After a failure the victim's code may change, so that it can be fixed, but
    its weights and its answers may not.

    Args:
      function: see `Oracle`, also for `name`, `batch_size` and `abstention_label`.
      directory: where the cache is stored; a local path or a `gs://` URL.
      identity: the digests to compare with those of the stored victim.
      budget: the run's budget, into which the stored counts are restored.
      victim_is_random: whether answers vary by design, so that no sample can be compared.

    Raises:
      VictimChangedError: if the identity or the sample's answers differ from the stored ones.
      OfflabelError: if the cache is damaged, or holds more queries than `budget` allows.
    """

    def __init__(
        self,
        function: VictimFunction,
        name: str,
        batch_size: int,
        directory: Path,
        identity: VictimIdentity,
        budget: QueryBudget | None = None,
        victim_is_random: bool = False,
        abstention_label: str | None = None,
    ) -> None:
        super().__init__(function, name, batch_size, abstention_label, budget)
        self._log = QueryLog(directory)
        contents = _read_contents(self._log)
        batches = list(contents.batches.values())
        self._is_new = not batches
        self._next_batch_id = contents.next_batch_id
        self._last_call_batch_ids: list[int] = []
        self._replay_indices = {
            is_final_test: ReplayIndex([b for b in batches if b.is_final_test == is_final_test])
            for is_final_test in (False, True)
        }
        if batches:
            self._require_same_identity(contents.identity, identity)
            self._normalizer.column_names = contents.column_names
            self.record_answer_shape(concatenate_answers([b.answers[:1] for b in batches]))
        self.budget.restore_counts(contents.counts)
        self._identity = identity
        self._unverified_sample: _Sample | None = None
        if victim_is_random or not batches:
            self._accept_victim()
        else:
            self._unverified_sample = _select_sample(batches, self.budget)
        if contents.has_reached_final_test:
            with self.budget.final_test():
                self._verify_answers()
        else:
            self._verify_answers()

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Returns the answers to `inputs`, and sends only those that cannot be replayed."""
        self._last_call_batch_ids = []
        self._verify_answers()
        digests, position = compute_input_digests(inputs), self._get_position()
        matches = self._replay_indices[self.budget.is_final_test].take_matches(digests, position)
        answer_parts = [match.batch.answers[match.batch_rows] for match in matches]
        index_parts = [match.input_indices for match in matches]
        batch_ids = [match.batch.batch_id for match in matches]
        is_missing = np.ones(len(inputs), bool)
        for indices in index_parts:
            is_missing[indices] = False
            self.budget.record_replay(len(indices))
        for indices in self.split_batches(np.flatnonzero(is_missing)):
            batch = self._send_batch(
                select_inputs(inputs, indices), digests[indices], position + indices
            )
            answer_parts.append(batch.answers)
            index_parts.append(indices)
            batch_ids.append(batch.batch_id)
        self._last_call_batch_ids = batch_ids
        return concatenate_answers(answer_parts)[np.argsort(np.concatenate(index_parts))]

    def count_affordable(self, inputs: Inputs, reserved_count: int = 0) -> int:
        """Like `Oracle.count_affordable`, but an input that can be replayed costs nothing."""
        replay_index = self._replay_indices[self.budget.is_final_test]
        is_stored = replay_index.find_stored(compute_input_digests(inputs), self._get_position())
        return int(np.sum(np.cumsum(~is_stored) <= self.budget.get_spendable_count(reserved_count)))

    def create_error(self, cause: str, remedy: str) -> VictimError:
        """Also discards the answers of the last call, which the fixed victim must give again."""
        self._log.append_record({"type": "failure", "batch_ids": self._last_call_batch_ids})
        return super().create_error(cause, remedy)

    def discard_new_cache(self) -> None:
        """Empties the cache, with its query count, if it held no answers when it was opened."""
        if self._is_new:
            self._log.append_record({"type": "reset"})

    def _get_position(self) -> int:
        return 0 if self.budget.is_final_test else self.budget.answer_count

    def _send_batch(
        self, inputs: Inputs, digests: np.ndarray, positions: np.ndarray
    ) -> StoredBatch:
        answers = self.query_batch(inputs)
        # Early batches store more inputs, so that a short run also has a full sample.
        sample_size = max(_MAX_VERIFICATION_INPUTS // (self._next_batch_id + 1), 1)
        rows = np.arange(0, len(inputs), max(len(inputs) // sample_size, 1))
        batch = StoredBatch(
            self._next_batch_id,
            self.budget.is_final_test,
            digests,
            positions,
            answers,
            sample_rows=rows,
            sample_inputs=select_inputs(inputs, rows),
        )
        column_names = self._normalizer.column_names or ()
        self._log.append_record(
            {"type": "answers", "batch": batch._asdict(), "column_names": column_names}
        )
        self._next_batch_id += 1
        return batch

    def _call_function(self, batch: Inputs) -> np.ndarray:
        budget = self.budget
        request = {
            "type": "request",
            "query_count": budget.query_count,
            "test_query_count": budget.test_query_count,
            "is_final_test": budget.is_final_test,
        }
        # Waiting for the disk would lengthen the interval in which a batch is logged but not sent.
        self._log.append_record(request, sync=False)
        return super()._call_function(batch)

    def _require_same_identity(self, stored: VictimIdentity, current: VictimIdentity) -> None:
        digests = {**current.code, **current.weights}
        for name, stored_digest in {**stored.code, **stored.weights}.items():
            if digests.get(name, stored_digest) != stored_digest:
                raise self._create_changed_error(f"{name} differs")

    def _verify_answers(self) -> None:
        """Sends the sample again. If the budget is too small, that waits for the final test."""
        sample = self._unverified_sample
        if sample is None or len(sample.inputs) > self.budget.remaining:
            return
        answer_parts = []
        for batch in self.split_batches(sample.inputs):
            self.budget.charge_overhead(len(batch))
            try:
                answer_parts.append(self._call_function(batch))
            except AnswerError as error:
                raise self._create_changed_error(f"it {error.args[0]}") from None
        is_changed = find_changed_answers(sample.answers, concatenate_answers(answer_parts))
        if is_changed.any():
            raise self._create_changed_error(
                f"{is_changed.sum()} of {len(is_changed)} stored inputs now get another answer"
            )
        self._accept_victim()

    def _accept_victim(self) -> None:
        self._unverified_sample = None
        self._log.append_record({"type": "identity", **self._identity._asdict()}, sync=False)

    def _create_changed_error(self, evidence: str) -> VictimChangedError:
        return VictimChangedError(
            f"The victim {self.name} has changed since it gave the answers in "
            f"{self._log.directory}: {evidence}. Undo the change, or give another `workdir`, "
            "or `overwrite` to start again."
        )


def _read_contents(log: QueryLog) -> _CacheContents:
    contents = _CacheContents()
    try:
        for record in log.read_records():
            if record["type"] == "reset":
                contents = _CacheContents()
            else:
                contents.apply_record(record)
    except (ValueError, KeyError, TypeError, EOFError) as error:
        raise OfflabelError(
            f"The query cache in {log.directory} is damaged or has another format ({error}); "
            "restore it, or give another `workdir`, or `overwrite` to start again."
        ) from error
    return contents


def _select_sample(batches: list[StoredBatch], budget: QueryBudget) -> _Sample:
    """Draws stored inputs evenly from each label, so that a rare label is compared too."""
    size = _MAX_VERIFICATION_INPUTS
    if budget.limit is not None:
        affordable_size = int(_VERIFICATION_BUDGET_FRACTION * budget.limit)
        size = min(size, max(affordable_size, _MIN_VERIFICATION_INPUTS))
    # A run that made no progress may be repeated with spectra that have other bands.
    input_shape = np.shape(batches[-1].sample_inputs[0])
    batches = [batch for batch in batches if np.shape(batch.sample_inputs[0]) == input_shape]
    inputs = [item for batch in batches for item in batch.sample_inputs]
    answers = concatenate_answers([batch.answers[batch.sample_rows] for batch in batches])
    labels = get_top_labels(answers)
    rng = np.random.default_rng(budget.counts)  # another sample on each resume
    ranks = np.zeros(len(labels), int)
    for label in np.unique(labels):
        ranks[labels == label] = rng.permutation(np.sum(labels == label))
    indices = np.argsort(ranks, kind="stable")[:size]
    selected = [inputs[index] for index in indices]
    return _Sample(np.stack(selected) if input_shape else selected, answers[indices])
