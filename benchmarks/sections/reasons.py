"""Whether a row's reasons repeat between seeds and under a budget, and have the right sign."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import anchors_widget as aw
from benchmarks import figures
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Array, Predict, take
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.workloads import FLAGGED, NOISY, Workload

_SEEDS, _REFEREE_MULTIPLE, _BUDGET = 3, 10, 500
_WIDE_COLUMNS, _WIDE_DRIVERS = 500, 20
_COST = [
    Column("calls", "Calls", ".1f"),
    Column("rows", "Rows scored", ",.0f"),
    Column("own_seconds", "Own time, s", ".3f"),
]
_COLUMNS = [
    figures.WORKLOAD,
    Column("explained", "Rows"),
    Column("reasons", "Reasons a row", ".1f"),
    Column("shared", "Shared between seeds", ".1%"),
    Column("wrong", "Wrong sign", ".1%"),
    *_COST,
]
_NOTE = (
    f"The top four, over every pair of {_SEEDS} seeds, as a share of the longer list. "
    f"The first seed's signs are judged by plain Shapley sampling against the rows that are not "
    f"flagged, with {_REFEREE_MULTIPLE} times the orders. Set-up is left out."
)
_ON_A_BUDGET = [
    figures.WORKLOAD,
    Column("kind", "Rows"),
    Column("same", "Top four as with no budget", ".1%"),
    Column("found", "With a counterfactual", ".0%"),
    Column("most", "Most rows in one step"),
]
_WIDE_NOTE = "A synthetic logistic model, whose exact effects are known."


def run(options: Options) -> Report:
    """Measure the flagged workloads, and one very wide table."""
    count = options.count(full=10, quick=2)
    records = [_flagged(workload, count) for workload in options.workloads(FLAGGED | NOISY)]
    thrifty = [r for w in options.workloads(FLAGGED | NOISY) for r in _on_a_budget(w, count)]
    wide = [Column("columns", "Columns"), Column("right", "True top four found", ".0%"), *_COST]
    return Report(
        [
            Table("Reasons for flagged rows", _COLUMNS, records, _NOTE),
            Table(f"With budget={_BUDGET}", _ON_A_BUDGET, thrifty),
            Table("Reasons on a wide table", wide, [_wide(min(count, 5))], _WIDE_NOTE),
        ]
    )


def _flagged(workload: Workload, count: int) -> Record:
    notice(f"{workload.name}: reasons for {count} rows")
    assert workload.scores is not None
    rows = [take(workload.test, [position]) for position in workload.pick(count)]
    runs = [
        _measure(workload.scores, workload.train, rows, cutoffs=workload.cutoff, random_state=seed)
        for seed in range(_SEEDS)
    ]
    compared = workload.train[workload.predict(workload.train) == 0]
    shared, wrong, rng = [], [], np.random.default_rng(0)
    for row, *by_seed in zip(rows, *(found for found, _ in runs), strict=True):
        tops = [{reason.feature for reason in found} for found in by_seed]
        shared += [len(a & b) / max(len(a), len(b), 1) for a, b in combinations(tops, 2)]
        orders = _REFEREE_MULTIPLE * by_seed[0].orders
        wrong += [
            _effect(workload.scores, compared, row, reason.feature, orders, rng) <= 0
            for reason in by_seed[0]
        ]
    return {
        "workload": workload.name,
        "explained": len(rows),
        "reasons": len(wrong) / len(rows),
        "shared": figures.mean(shared),
        "wrong": figures.mean(wrong),
        **runs[0][1],
    }


def _on_a_budget(workload: Workload, count: int) -> Iterator[Record]:
    assert workload.scores is not None
    meter = Meter(workload.scores)
    build = partial(aw.TabularExplainer, output="probability", cutoffs=workload.cutoff)
    free, thrifty = (build(meter.predict, workload.train, budget=b) for b in (None, _BUDGET))
    for label, kind in ((1, "flagged"), (0, "others")):
        same, found, sent = [], [], []
        for position in np.flatnonzero(workload.predict(workload.test) == label)[:count]:
            row = take(workload.test, [position])
            reasons, first = meter.measure(partial(thrifty.reasons, progress=False), row)
            changes, second = meter.measure(partial(thrifty.counterfactuals, progress=False), row)
            a, b = (
                {r.feature for r in each} for each in (reasons, free.reasons(row, progress=False))
            )
            same.append(len(a & b) / max(len(a), len(b), 1))
            found.append(bool(changes))
            sent += [first.rows, second.rows]
        shares = {"same": figures.mean(same), "found": figures.mean(found)}
        yield {"workload": workload.name, "kind": kind, "most": max(sent), **shares}


def _measure(scores: Predict, data: Any, rows: Any, **options: Any) -> tuple[list[Any], Record]:
    meter = Meter(scores)
    explainer = aw.TabularExplainer(meter.predict, data, output="probability", **options)
    done = [meter.measure(lambda row: explainer.reasons(row, progress=False), row) for row in rows]
    cost = {c.key: figures.mean(getattr(usage, c.key) for _, usage in done) for c in _COST}
    return [found for found, _ in done], cost


def _effect(
    scores: Predict, data: Any, row: Any, feature: str, orders: int, rng: np.random.Generator
) -> float:
    """Estimate one Shapley value in log odds, sharing no code with the package."""
    pool, column = pd.concat([data, row]), data.columns.get_loc(feature)
    turns, starts = rng.random((data.shape[1], orders)), rng.integers(len(data), size=orders)

    def log_odds(is_own: Array) -> Array:
        sources = zip(data.columns, np.where(is_own, len(data), starts), strict=True)
        return np.asarray(logit(scores(pd.DataFrame({n: pool[n].array[s] for n, s in sources}))))

    return float(np.mean(log_odds(turns <= turns[column]) - log_odds(turns < turns[column])))


def _wide(count: int) -> Record:
    rng = np.random.default_rng(0)
    data, weights = rng.normal(size=(5000, _WIDE_COLUMNS)), rng.normal(0, 0.02, _WIDE_COLUMNS)
    weights[rng.choice(_WIDE_COLUMNS, _WIDE_DRIVERS, replace=False)] *= 25
    frame = pd.DataFrame(data).add_prefix("x")
    rows = [frame.iloc[[position]] for position in np.flatnonzero(data @ weights > 0)[:count]]
    results, cost = _measure(lambda some: expit(np.asarray(some) @ weights), frame, rows)
    compared_mean = frame[data @ weights <= 0].mean()
    exact = [((row.iloc[0] - compared_mean) * weights).nlargest(4).index for row in rows]
    right = [
        top.isin([reason.feature for reason in found]).mean()
        for top, found in zip(exact, results, strict=True)
    ]
    return {"columns": _WIDE_COLUMNS, "right": figures.mean(right), **cost}
