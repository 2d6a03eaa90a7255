"""Ratios between the benchmark's measurements."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from experiments.benchmark.results import RatioSummary, Row, ScalingRecord
from experiments.benchmark.workload import FASTEST, OURS


def add_ratios(row: Row, matrix_flops: float) -> Row:
    """Returns `row` with our speed over each baseline's, and our fraction of `matrix_flops`."""
    medians = {name: measurement["median"] for name, measurement in row["contenders"].items()}
    ours, flops = medians.pop(OURS), row.get("flops_per_item")
    if medians:
        medians = {FASTEST: max(medians.values()), **medians}
    return {
        **row,
        "ratios": {name: ours / median for name, median in medians.items()},
        "matrix_share": ours * flops / matrix_flops if flops else None,
    }


def compute_geometric_means(rows: Sequence[Row]) -> dict[str, dict[str, RatioSummary]]:
    """Summarises the ratios of each group against each baseline."""
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for baseline, ratio in row["ratios"].items():
            ratios[row["group"]][baseline].append(ratio)
    return {
        group: {
            baseline: {
                "mean": statistics.geometric_mean(values),
                "lowest": min(values),
                "rows": len(values),
            }
            for baseline, values in by_baseline.items()
        }
        for group, by_baseline in ratios.items()
    }


def compute_scaling(rows: Sequence[Row]) -> list[ScalingRecord]:
    """Compares each row of a scaling series with the series' row of size 1, if that was run."""
    scaled_rows = [(row, row["scaling"]) for row in rows if "scaling" in row]
    reference_rates = {
        scaling["series"]: row["contenders"][OURS]["median"]
        for row, scaling in scaled_rows
        if scaling["size"] == 1
    }
    records: list[ScalingRecord] = []
    for row, scaling in scaled_rows:
        if scaling["series"] in reference_rates:
            speedup = row["contenders"][OURS]["median"] / reference_rates[scaling["series"]]
            relative_work = scaling["size"] if scaling["axis"] == "runs" else 1
            relative_time = relative_work / speedup
            records.append(
                {**scaling, "name": row["name"], "speedup": speedup, "relative_time": relative_time}
            )
    return sorted(records, key=lambda record: (record["series"], record["size"]))
