"""How often a stricter threshold gives a broader rule, which an exact search never would."""

from itertools import pairwise

from benchmarks.contenders.ours import CERTIFIED, Ours
from benchmarks.figures import mean
from benchmarks.referee import take
from benchmarks.report import Column, Record, Table, notice
from benchmarks.workloads import Workload

STOPS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99)
_STEPS = tuple(percent / 100 for percent in range(80, 100))
_LADDERS = {"Steps of 0.01 from 0.80 to 0.99": _STEPS, "The chart's eight stops": STOPS}
_COLUMNS = [
    Column("ladder", "Thresholds"),
    Column("explained", "Rows"),
    Column("pairs", "Neighbouring pairs"),
    Column("rises", "Coverage rises", ".1%"),
    Column("large_rises", "By more than a tenth of itself", ".1%"),
]
_NOTE = (
    "Target: seldom. Coverage is the figure that the widget shows, and a pair counts if both of "
    "its rules are certified."
)


def table(workload: Workload, count: int) -> Table:
    """Explain `count` rows at every threshold, with no browser."""
    ours, thresholds = Ours(workload, workload.predict), sorted({*_STEPS, *STOPS})
    notice(f"{workload.name}: {count} rows at {len(thresholds)} thresholds")
    curves = []
    for position in workload.pick(count):
        row = take(workload.test, [position])
        anchors = {threshold: ours.explain(row, threshold) for threshold in thresholds}
        curves.append({t: a.coverage for t, a in anchors.items() if a.status in CERTIFIED})
    records = [_count(curves, ladder) | {"ladder": name} for name, ladder in _LADDERS.items()]
    return Table("Coverage from one threshold to the next", _COLUMNS, records, _NOTE)


def _count(curves: list[dict[float, float]], ladder: tuple[float, ...]) -> Record:
    pairs = [
        (curve[lower], curve[higher])
        for curve in curves
        for lower, higher in pairwise(ladder)
        if lower in curve and higher in curve
    ]
    return {
        "explained": len(curves),
        "pairs": len(pairs),
        "rises": mean(after > before for before, after in pairs),
        "large_rises": mean(after > 1.1 * before for before, after in pairs),
    }
