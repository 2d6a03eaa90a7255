"""The structure of the benchmark's results.json."""

from typing import NotRequired, TypedDict


class Measurement(TypedDict, total=False):
    """One implementation's figures in one row."""

    median: float  # of `samples`, in the row's unit
    spread: float  # half the range of `samples`, as a fraction of their median
    samples: list[float]
    variant: str  # the fastest of `variants`
    variants: dict[str, float]  # each variant's throughput in one trial
    compile_seconds: float
    peak_megabytes: float  # growth of resident host memory
    device_megabytes: float
    training_share: float  # of a command's wall time


class ScalingRecord(TypedDict):
    """A row's position in a series and, in the summary, its ratios to the row of size 1."""

    series: str
    axis: str
    size: int
    name: NotRequired[str]
    speedup: NotRequired[float]  # in throughput
    relative_time: NotRequired[float]  # for one step of all the row's runs


class Row(TypedDict, total=False):
    """One workload's figures."""

    name: str
    group: str
    unit: str
    note: str
    flops_per_item: float | None
    contenders: dict[str, Measurement]  # by implementation
    scaling: ScalingRecord
    ratios: dict[str, float]  # our throughput over each baseline's
    matrix_share: float | None  # useful FLOP/s over `matrix_flops`


class RatioSummary(TypedDict):
    """The ratios of one group's rows against one baseline."""

    mean: float  # geometric
    lowest: float
    rows: int


class BenchmarkResults(TypedDict):
    """The whole file."""

    machine: dict[str, str | int]
    matrix_flops: float
    rows: list[Row]
    geometric_means: dict[str, dict[str, RatioSummary]]  # by group, then by baseline
    scaling: list[ScalingRecord]
