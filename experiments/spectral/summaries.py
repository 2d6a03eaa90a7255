"""The tables and messages that a spectral run prints when it finishes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from tabulate import tabulate

from spectral_gan.evaluation.measures import Entry, get_defined_values
from spectral_gan.victims.queried_scene import MIN_ERRORS

MEASURE_HEADINGS = {
    "victim_accuracy": "victim",
    "fooling_rate": "fools",
    "valid_fooling_rate": "valid",
    "novelty": "novelty",
    "diversity": "diversity",
    "realism_auc": "AUC",
    "coverage": "coverage",
    "judge_accuracy": "SVM",
}

_MAX_CELL_LENGTH = 40


def group_entries(
    entries: Sequence[Entry], keys: Sequence[str]
) -> dict[tuple[object, ...], list[Entry]]:
    """Groups `entries` by their values of `keys`, in order of first appearance."""
    groups: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        groups.setdefault(tuple(entry[key] for key in keys), []).append(entry)
    return groups


def format_table(
    entries: Sequence[Entry],
    keys: Sequence[str],
    columns: Mapping[str, str] = MEASURE_HEADINGS,
    digits: int = 2,
) -> list[str]:
    """Returns the lines of a table of means and standard deviations.

    Args:
      keys: entries with equal values of these keys share a row.
      columns: the heading of each measure to show, by its key.
      digits: the number of decimals.
    """

    def format_cell(group: Sequence[Entry], key: str) -> str:
        if not (values := get_defined_values(group, key)):
            return "-"
        deviation = f"±{np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
        return f"{np.mean(values):.{digits}f}{deviation}"

    headings = [key.removeprefix("target_").replace("_", " ") for key in keys]
    rows = [[*headings, *columns.values()]]
    for values, group in group_entries(entries, keys).items():
        rows.append([*map(_to_printable, values), *(format_cell(group, key) for key in columns)])
    return tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()


def format_error_shortages(entries: Sequence[Entry]) -> Iterator[str]:
    """Yields one line for each class that has too few real errors to have a result."""
    unrated_entries = [entry for entry in entries if not entry["enough_errors"]]
    for entry, *_ in group_entries(unrated_entries, ["target_class"]).values():
        yield (
            f"No result for class {entry['target_class']} ({_to_printable(entry['class_name'])}): "
            f"the victim gets {entry['training_errors']} of its training spectra wrong, fewer than "
            f"{MIN_ERRORS} (effective sample size {entry['effective_sample_size']:.1f})."
        )


def _to_printable(value: object) -> str:
    text = str(value)[:_MAX_CELL_LENGTH]
    return "".join(character if character.isprintable() else "?" for character in text)
