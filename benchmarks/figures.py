"""Reduce trials to figures, and name the columns that show them."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from benchmarks.referee import is_broken
from benchmarks.report import Column, Record, Table
from benchmarks.trial import Trial

WORKLOAD = Column("workload", "Workload")
CONTENDER = Column("contender", "Contender")
SECONDS = Column("seconds", "Seconds a row", ".3f")
OWN_TIME = Column("own_ms", "Own time, ms", ".0f")
SETUP = Column("setup_seconds", "Set-up, s", ".2f")
CALLS = Column("calls", "Calls", ".1f")
ROWS = Column("rows", "Rows scored", ",.0f")
CERTIFIED = Column("certified", "Claimed", ".0%")
BROKEN = Column("broken", "Of those, broken", ".0%")
COVERAGE = Column("coverage", "Coverage, claimed", ".1%")
CONDITIONS = Column("conditions", "Conditions", ".1f")
TEST_PRECISION = Column("test_precision", "Test-row precision", ".3f")
SPARE = Column("spare", "Has a spare condition", ".0%")

COST = [SECONDS, OWN_TIME, CALLS, ROWS, SETUP]
QUALITY = [
    CERTIFIED,
    BROKEN,
    Column("error", "Reported less referee", "+.4f"),
    Column("absolute_error", "Absolute", ".4f"),
    TEST_PRECISION,
    COVERAGE,
    CONDITIONS,
]
NOTE = (
    "Costs are means over all rows, set-up aside. Precision, coverage and conditions are means "
    "over the rules claimed to reach the threshold, unless the column says otherwise."
)


def mean(values: Iterable[float | None]) -> float | None:
    """Average the values that exist."""
    present = [value for value in values if value is not None and not math.isnan(value)]
    return fmean(present) if present else None


def summarize(trial: Trial) -> Record:
    """Give every figure of one trial."""
    every = trial.outcomes
    claimed = [outcome for outcome in every if outcome.certified]
    scored = [(outcome, outcome.score) for outcome in claimed if outcome.score]
    errors = [outcome.reported_precision - score.precision for outcome, score in scored]
    own = [o.own_sampler_precision for o in claimed if o.own_sampler_precision is not None]
    return {
        "workload": trial.workload,
        "contender": trial.contender,
        "threshold": trial.threshold,
        "explained": len(every),
        "seconds": mean(o.usage.seconds for o in every),
        "own_ms": mean(1000 * o.usage.own_seconds for o in every),
        "calls": mean(o.usage.calls for o in every),
        "rows": mean(o.usage.rows for o in every),
        "setup_seconds": trial.setup.seconds,
        "setup_calls": trial.setup.calls,
        "setup_rows": trial.setup.rows,
        "certified": len(claimed) / len(every),
        "certified_count": len(claimed),
        "broken": mean(o.broken for o, _ in scored),
        "broken_count": sum(o.broken for o in every),
        "precision": mean(score.precision for _, score in scored),
        "error": mean(errors),
        "absolute_error": mean(map(abs, errors)),
        "own_precision": mean(own),
        "own_broken": mean(
            is_broken(claimed=True, precision=value, threshold=trial.threshold) for value in own
        ),
        "test_precision": mean(
            s.test_agreeing / s.test_covered for _, s in scored if s.test_covered
        ),
        "coverage": mean(score.coverage for _, score in scored),
        "coverage_all": mean(o.score.coverage for o in every if o.score),
        "coverage_sound": mean(score.coverage for o, score in scored if not o.broken),
        "conditions": mean(len(o.rule) for o in claimed),
        "conditions_all": mean(len(o.rule) for o in every),
        "spare": mean(o.has_spare_condition for o in claimed),
    }


def overall(records: Sequence[Record]) -> Record:
    """Average over workloads, each counting once, but pool the shares of rules."""
    if not records:
        return {}
    figures = [key for key, value in records[0].items() if not isinstance(value, str)]
    result: Record = {key: mean(record[key] for record in records) for key in figures}
    for key in ("explained", "certified_count", "broken_count"):
        result[key] = sum(record[key] for record in records)
    claimed = result["certified_count"]
    result["certified"] = claimed / result["explained"]
    result["broken"] = result["broken_count"] / claimed if claimed else None
    return result | {"workload": "overall"}


def by_workload(title: str, trials: Sequence[Trial], *extra: Column) -> Table:
    """Tabulate one contender: a line for each workload, and one for all of them."""
    records = [summarize(trial) for trial in trials]
    if records:
        records.append(overall(records))
    return Table(title, [WORKLOAD, *COST, *QUALITY, *extra], records, NOTE)
