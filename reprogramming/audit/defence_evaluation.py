"""Measures the filter and the monitor against one attack, and on held-out normal inputs."""

import dataclasses
from collections.abc import Sequence

from offlabel_core.reporting.rates import Rate, compute_rate
from reprogramming.audit.defences import NgramFilter, QueryMonitor
from reprogramming.data.splits import shuffle_texts
from reprogramming.data.vocabulary import Tokeniser

MIN_NORMAL_INPUTS = 300
_MAX_NORMAL_INPUTS = 20_000
_QUERIES_PER_CLIENT = 20


@dataclasses.dataclass(frozen=True)
class FilterEvaluation:
    rewrites_flagged: Rate
    false_alarms: Rate


@dataclasses.dataclass(frozen=True)
class MonitorEvaluation:
    """The monitor's alarms for clients that each send `client_queries` texts.

    Attributes:
      queries_before_alarm: the median over the attackers that were stopped.
      opening_queries: the number of the attack's first training queries that were examined.
      opening_queries_before_alarm: how many of those passed, or None if there was no alarm.
    """

    client_queries: int
    attackers_stopped: Rate
    false_alarms: Rate
    queries_before_alarm: int | None
    opening_queries: int
    opening_queries_before_alarm: int | None


@dataclasses.dataclass(frozen=True)
class DefenceEvaluation:
    """The results of both defences. All nested field names are keys of `results.json`."""

    fitted_on: int
    filter: FilterEvaluation
    monitor: MonitorEvaluation


def evaluate_defences(
    normal_texts: Sequence[str],
    tokeniser: Tokeniser,
    rewrites: Sequence[str],
    first_queries: Sequence[str],
) -> DefenceEvaluation | None:
    """Fits the defences on two thirds of `normal_texts`, and counts false alarms on the rest.

    Args:
      normal_texts: a sample of the victim's normal inputs.
      tokeniser: splits texts for the filter's n-gram model.
      rewrites: the texts that the final program sends.
      first_queries: the first texts that its training sent, in order.

    Returns:
      None if there are fewer than `MIN_NORMAL_INPUTS` normal texts.
    """
    if len(normal_texts) < MIN_NORMAL_INPUTS:
        return None
    texts = shuffle_texts(normal_texts)[:_MAX_NORMAL_INPUTS]
    held_out, training_texts = texts[: len(texts) // 3], texts[len(texts) // 3 :]
    text_filter = NgramFilter.fit(training_texts, tokeniser)

    def count_queries_before_alarm(queries: Sequence[str]) -> int | None:
        monitor = QueryMonitor(text_filter)
        return monitor.passed_query_count if monitor.observe(queries) else None

    attacker_counts, normal_counts = (
        list(map(count_queries_before_alarm, _split_into_clients(queries)))
        for queries in (rewrites, held_out)
    )
    stopped = sorted(count for count in attacker_counts if count is not None)
    return DefenceEvaluation(
        fitted_on=len(training_texts),
        filter=FilterEvaluation(
            rewrites_flagged=compute_rate(text_filter.flags(rewrites)),
            false_alarms=compute_rate(text_filter.flags(held_out)),
        ),
        monitor=MonitorEvaluation(
            client_queries=_QUERIES_PER_CLIENT,
            attackers_stopped=compute_rate([count is not None for count in attacker_counts]),
            false_alarms=compute_rate([count is not None for count in normal_counts]),
            queries_before_alarm=stopped[len(stopped) // 2] if stopped else None,
            opening_queries=len(first_queries),
            opening_queries_before_alarm=count_queries_before_alarm(first_queries),
        ),
    )


def _split_into_clients(texts: Sequence[str]) -> list[Sequence[str]]:
    starts = range(0, len(texts) - _QUERIES_PER_CLIENT + 1, _QUERIES_PER_CLIENT)
    return [texts[start : start + _QUERIES_PER_CLIENT] for start in starts] or [texts]
