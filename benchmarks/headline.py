"""Gather the headline figures over all workloads."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean

from benchmarks import figures
from benchmarks.report import OURS, Column, Record, Table

# Each way to charge for a row, in seconds.
_CHARGES: dict[str, Callable[[Record], float]] = {
    "set-up aside": lambda r: r["seconds"],
    "set-up spread over the rows": lambda r: r["seconds"] + r["setup_seconds"] / r["explained"],
    "set-up and one row": lambda r: r["seconds"] + r["setup_seconds"],
}
_LINES = [
    Column("calls", "Model calls a row, set-up aside", ".1f"),
    Column("rows", "Rows scored a row", ",.0f"),
    Column("own_ms", "Own time a row, ms", ".0f"),
    Column("certified", "Rows with a rule claimed to reach the threshold", ".1%"),
    Column("broken", "Broken rules among those", ".1%"),
    Column("error", "Reported precision less the referee's", "+.4f"),
    Column("absolute_error", "The same, absolute", ".4f"),
    Column("coverage", "Coverage on test rows, claimed rules", ".1%"),
    Column("coverage_sound", "The same, broken rules left out", ".1%"),
    Column("coverage_all", "The same, every rule returned", ".1%"),
    Column("conditions", "Conditions a claimed rule", ".1f"),
    Column("conditions_all", "The same, every rule returned", ".1f"),
]


def speed(records: Sequence[Record]) -> Table:
    """Tabulate how many times faster we are than the faster peer, by workload."""
    columns = [Column(name, name.capitalize(), ".1f") for name in _CHARGES]
    return Table("Speed over the faster peer", [figures.WORKLOAD, *columns], _ratios(records, OURS))


def summary(records: Sequence[Record]) -> Table:
    """Tabulate each figure for each contender, over all the workloads that ran."""
    names = list(dict.fromkeys(record["contender"] for record in records))
    ratios = {name: _ratios(records, name) for name in names}
    totals = {
        name: figures.overall([record for record in records if record["contender"] == name])
        for name in names
    }
    lines = []
    for charge in _CHARGES:
        for label, reduce in (("geometric mean", geometric_mean), ("least", min)):
            cells = {name: f"{reduce([r[charge] for r in ratios[name]]):.2f}" for name in names}
            lines.append({"figure": f"Speed, {charge}: {label}", **cells})
    for column in _LINES:
        cells = {name: column.show(totals[name]) for name in names}
        lines.append({"figure": column.heading, **cells})
    columns = [Column("figure", "Figure"), *(Column(name, name) for name in names)]
    note = (
        f"Over {len(records) // len(names)} workloads, each counting once; shares of rules are "
        "pooled, and a workload with no rule of some kind is left out of that kind's mean. "
        "Speed is the faster peer's time over the contender's."
    )
    return Table("Summary", columns, lines, note)


def _ratios(records: Sequence[Record], contender: str) -> list[Record]:
    lines = []
    for record in (r for r in records if r["contender"] == contender):
        peers = [r for r in records if r["workload"] == record["workload"]]
        peers = [r for r in peers if r["contender"] != OURS]
        ratios = {name: min(map(cost, peers)) / cost(record) for name, cost in _CHARGES.items()}
        lines.append({"workload": record["workload"], **ratios})
    return lines
