"""The benchmark's Markdown tables and its plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from experiments.benchmark.results import BenchmarkResults, RatioSummary, Row, ScalingRecord
from experiments.benchmark.workload import BASELINES, FASTEST, OURS
from offlabel_core.reporting.figures import create_figure


def format_tables(results: BenchmarkResults) -> list[str]:
    """Returns the tables and their caption as lines of Markdown."""
    rows = results["rows"]
    means = [
        {"group": group}
        | {f"vs {name}": _format_ratio_summary(summary) for name, summary in summaries.items()}
        for group, summaries in results["geometric_means"].items()
    ]
    tables = {
        "Throughput": [_format_cells(row) for row in rows if row["unit"] != "s"],
        "Geometric means": means,
        "Device memory": [cells for row in rows if len(cells := _format_memory_cells(row)) > 1],
        "Scaling": [_format_scaling_cells(record) for record in results["scaling"]],
        "Wall time": [_format_cells(row) for row in rows if row["unit"] == "s"],
    }
    lines = []
    for title, table_rows in tables.items():
        if table_rows:
            lines += [f"{title}:", "", _format_table(table_rows), ""]
    return [
        *lines,
        "Medians, ± half the range of the samples. Memory is the growth of resident host memory.",
        f"Matrix rate: {results['matrix_flops'] / 1e9:,.0f} GFLOP/s. {_format_machine(results)}.",
    ]


def plot_ratios(path: Path, results: BenchmarkResults) -> None:
    """Plots our speed over each baseline's or, without baselines, our own figures."""
    rows = [row for row in results["rows"] if row["ratios"]] or results["rows"]
    with create_figure(path, panel=(8.5, 1.6 + 0.22 * len(rows))) as (axis,):
        if rows[0]["ratios"]:
            for baseline, marker in zip(BASELINES, "^oDs", strict=True):
                points = [(row["ratios"].get(baseline), i) for i, row in enumerate(rows)]
                if points := [point for point in points if point[0]]:
                    axis.plot(*zip(*points, strict=True), marker, label=baseline)
            axis.axvline(1, color="black", linewidth=0.8)
            axis.figure.legend(loc="outside upper right", ncols=len(BASELINES))
            axis.set_xlabel("times as fast as PyTorch")
            names = [row["name"] for row in rows]
        else:
            axis.plot([row["contenders"][OURS]["median"] for row in rows], range(len(rows)), "o")
            names = [f"{row['name']} ({row['unit']})" for row in rows]
        axis.set(xscale="log", yticks=range(len(rows)), yticklabels=names, ylim=(len(rows), -1))
        axis.xaxis.set_major_formatter("{x:,g}")
        axis.xaxis.set_minor_formatter(lambda x, _: f"{x:,g}" if f"{x:e}"[0] in "25" else "")
        axis.grid(axis="y", alpha=0.3)
        axis.figure.supxlabel(_format_machine(results), fontsize=6, wrap=True)


def _format_cells(row: Row) -> dict[str, str]:
    ours = row["contenders"][OURS]
    median = f"{ours['median']:,.0f}" if ours["median"] >= 100 else f"{ours['median']:.3g}"
    spread = f" ±{ours['spread']:.0%}" if len(ours["samples"]) > 1 else ""
    cells = {"workload": row["name"], OURS: f"{median} {row['unit']}{spread}"}
    for name in (FASTEST, *BASELINES):
        cells[f"vs {name}"] = _format_ratio(row["ratios"][name]) if name in row["ratios"] else ""
    return cells | {
        "compile": f"{ours['compile_seconds']:.1f} s" if "compile_seconds" in ours else "",
        "training share": f"{ours['training_share']:.0%}" if "training_share" in ours else "",
        "memory": f"{ours['peak_megabytes']:,.0f} MB" if "peak_megabytes" in ours else "",
        "matrix rate": f"{row['matrix_share']:.0%}" if row["matrix_share"] else "",
        "note": row.get("note", ""),
    }


def _format_memory_cells(row: Row) -> dict[str, str]:
    return {"workload": row["name"]} | {
        name: f"{measurement['device_megabytes']:,.0f} MB"
        for name, measurement in row["contenders"].items()
        if "device_megabytes" in measurement
    }


def _format_scaling_cells(record: ScalingRecord) -> dict[str, str]:
    return {
        "series": record["series"],
        "size": f"{record['size']} {record['axis']}".removesuffix("s" * (record["size"] == 1)),
        "time vs size 1": f"{record['relative_time']:.2f}",
        "throughput vs size 1": f"{record['speedup']:.2f}x",
    }


def _format_ratio_summary(summary: RatioSummary) -> str:
    return f"{_format_ratio(summary['mean'])} (lowest {_format_ratio(summary['lowest'])})"


def _format_ratio(ratio: float) -> str:
    """Keeps two decimals below 1, so that a narrow loss is not rounded to a tie."""
    return f"{ratio:.2f}x" if ratio < 1 else f"{ratio:.1f}x"


def _format_table(rows: Sequence[Mapping[str, str]]) -> str:
    nonempty_columns = {column for row in rows for column, cell in row.items() if cell}
    rows = [
        {column: cell for column, cell in row.items() if column in nonempty_columns} for row in rows
    ]
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)


def _format_machine(results: BenchmarkResults) -> str:
    return "; ".join(f"{name} {value}" for name, value in results["machine"].items())
