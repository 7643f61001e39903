"""Many Adult rows at once: throughput on one and two workers, and working memory."""

import gc
import tracemalloc
from collections.abc import Callable
from typing import Any, TypeVar

import joblib
import numpy as np

from benchmarks.contenders.alibi import Alibi
from benchmarks.contenders.ours import Ours
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Rows, take
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.trial import THRESHOLD
from benchmarks.workloads import Workload

T = TypeVar("T")

_SPEED_COLUMNS = [
    Column("way", "Way"),
    Column("explained", "Rows", ","),
    Column("seconds", "Seconds", ".1f"),
    Column("rate", "Rows a second", ".2f"),
    Column("calls", "Calls a row", ".1f"),
]
_SPEED_NOTE = (
    "The first test rows, and evenly spaced samples of them. Every process computes on one "
    "thread. Building the explainer is left out; starting the workers and sending them the model "
    "is included."
)
_RATIO_COLUMNS = [Column("figure", "Figure"), Column("value", "Is")]
_MEMORY_COLUMNS = [
    Column("explained", "Rows"),
    Column("kept_mb", "Results, MB", ".1f"),
    Column("working_mb", "Peak beyond the results, MB", ".1f"),
]
_MEMORY_NOTE = "From tracemalloc, on one worker."


def run(options: Options) -> Report:
    """Time every way of explaining the rows, then trace the memory."""
    tables = []
    for workload in options.workloads(["adult-boosting"]):
        rows = workload.test[: options.count(full=1000, quick=16)]
        counts = (8, 16) if options.quick else (32, 128)
        tables += _speed(workload, rows, *((2, 8) if options.quick else (50, 64)))
        memory = [_memory(workload, workload.test[:count]) for count in counts]
        tables.append(Table("Working memory", _MEMORY_COLUMNS, memory, _MEMORY_NOTE))
    return Report(tables)


def _speed(workload: Workload, rows: Rows, peer_rows: int, loop_rows: int) -> list[Table]:
    meter, sample = Meter(workload.predict), _spaced(rows, loop_rows)
    alibi, ours = Alibi(workload, meter.predict), Ours(workload, meter.predict)
    for contender in (alibi, ours):
        contender.explain(workload.test[-1:], THRESHOLD)

    def in_a_loop(contender: Alibi | Ours) -> Callable[[Rows], list[Any]]:
        return lambda some: [contender.explain(row[None], THRESHOLD) for row in some]

    def at_once(n_jobs: int) -> Callable[[Rows], Any]:
        # A fresh explainer, so that nothing remembered from another way can answer.
        explainer = Ours(workload, meter.predict).explainer
        return lambda some: explainer.explain_many(some, n_jobs=n_jobs, progress=False)

    _, peer = _time("alibi, a sample", in_a_loop(alibi), _spaced(rows, peer_rows), meter)
    singly, loop = _time("explain in a loop, a sample", in_a_loop(ours), sample, meter)
    together, shared = _time("explain_many, that sample", at_once(1), sample, meter)
    on_one, one = _time("explain_many, one worker", at_once(1), rows, meter)
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        on_two, two = _time("explain_many, two workers", at_once(2), rows, meter)

    lines = [
        ("Two workers over alibi", f"{two['rate'] / peer['rate']:.1f}"),
        ("Two workers over one", f"{two['rate'] / one['rate']:.2f}"),
        ("Shared calls over the loop", f"{shared['rate'] / loop['rate']:.2f}"),
        ("Equal anchors, two workers and one", _equal(on_one, on_two)),
        ("Equal anchors, shared calls and the loop", _equal(singly, together)),
    ]
    ratios = [{"figure": figure, "value": value} for figure, value in lines]
    return [
        Table("Adult under boosting", _SPEED_COLUMNS, [peer, loop, shared, one, two], _SPEED_NOTE),
        Table("Ratios", _RATIO_COLUMNS, ratios),
    ]


def _time(way: str, work: Callable[[Rows], T], rows: Rows, meter: Meter) -> tuple[T, Record]:
    notice(f"{way}: {len(rows)} rows")
    result, usage = meter.measure(work, rows)
    return result, {
        "way": way,
        "explained": len(rows),
        "seconds": usage.seconds,
        "rate": len(rows) / usage.seconds,
        # Workers call their own copies of the meter.
        "calls": usage.calls / len(rows) or None,
    }


def _spaced(rows: Rows, count: int) -> Rows:
    return take(rows, np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=int))


def _equal(first: Any, second: Any) -> str:
    same = sum(a is not None and a == b for a, b in zip(first, second, strict=True))
    return f"{same:,} of {len(first):,}"


def _memory(workload: Workload, rows: Rows) -> Record:
    explainer = Ours(workload, workload.predict).explainer
    tracemalloc.start()
    anchors = explainer.explain_many(rows, n_jobs=1, progress=False)
    gc.collect()
    with_results, peak = tracemalloc.get_traced_memory()
    del anchors
    gc.collect()
    # What the explainer still holds is working memory too.
    kept = with_results - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return {"explained": len(rows), "kept_mb": kept / 1e6, "working_mb": (peak - kept) / 1e6}
