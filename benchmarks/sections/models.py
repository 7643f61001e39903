"""What each model costs, which decides whether calls or rows are the thing to save."""

from statistics import median

import numpy as np

from benchmarks.figures import WORKLOAD
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import take
from benchmarks.report import Column, Report, Table
from benchmarks.workloads import HEADLINE, Workload

_BATCH = 2_000


def run(options: Options) -> Report:
    """Time a call with one row and a call with many."""
    records = []
    for workload in options.workloads(HEADLINE):
        one, many = _seconds(workload, 1), _seconds(workload, _BATCH)
        row_us = 1e6 * (many - one) / (_BATCH - 1)
        records.append({"workload": workload.name, "call_ms": 1e3 * one, "row_us": row_us})
    columns = [
        WORKLOAD,
        Column("call_ms", "A call, ms", ".1f"),
        Column("row_us", "Each further row, µs", ".1f"),
    ]
    return Report([Table("The models' own cost", columns, records)])


def _seconds(workload: Workload, size: int) -> float:
    rows = take(workload.train, np.random.default_rng(0).integers(len(workload.train), size=size))
    meter = Meter(workload.predict)
    return median(meter.measure(meter.predict, rows)[1].model_seconds for _ in range(9))
