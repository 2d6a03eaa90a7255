"""Gives a victim a query budget and, in a run directory, a query cache."""

from pathlib import Path

from offlabel_core.io.run_directory import QUERY_CACHE_DIRECTORY
from offlabel_core.victims.budget import QueryBudget
from offlabel_core.victims.oracle import Oracle
from offlabel_core.victims.query_cache import CachedOracle, VictimIdentity
from offlabel_core.victims.source_files import compute_estimator_identity


def open_oracle(
    oracle: Oracle,
    run_directory: Path | None,
    query_budget: int | None = None,
    victim_is_random: bool = False,
    identity: VictimIdentity | None = None,
) -> Oracle:
    """Returns a new oracle for the function of `oracle`, with its own budget.

    Args:
      oracle: supplies the function, and the settings for calling it.
      run_directory: the run that holds the query cache, or None for no cache.
      query_budget: the maximum number of queries before the final test, or None for no maximum.
      victim_is_random: whether the victim's answers need not match those in the cache.
      identity: the digests of the victim's files; by default, that of its estimator's weights.

    Raises:
      VictimChangedError: the cache holds the answers of a different victim.
    """
    function, name, batch_size = oracle.function, oracle.name, oracle.batch_size
    budget, abstention_label = QueryBudget(query_budget), oracle.abstention_label
    if run_directory is None:
        return Oracle(function, name, batch_size, abstention_label, budget)
    directory = run_directory / QUERY_CACHE_DIRECTORY
    identity = identity or compute_estimator_identity(function)
    return CachedOracle(
        function, name, batch_size, directory, identity, budget, victim_is_random, abstention_label
    )
