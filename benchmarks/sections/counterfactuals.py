"""Counterfactuals beside DiCE and NICE, and beside exhaustive search."""

from collections.abc import Callable, Collection
from itertools import product

import numpy as np
from scipy.special import expit

import anchors_widget as aw
from benchmarks import figures
from benchmarks.contenders.counterfactuals import CONTENDERS
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Array
from benchmarks.report import OURS, Column, Record, Report, Table, notice
from benchmarks.workloads import Workload

_WORKLOADS = ("adult-boosting", "adult-logistic", "adult-forest", "recidivism-boosting")
_LABEL_DISTANCE = 0.5
_LEVELS, _FEATURES, _WANTED_SHARE = 4, 7, 0.02
_COLUMNS = [
    figures.WORKLOAD,
    Column("contender", "Contender"),
    Column("valid", "Valid", ".0%"),
    Column("changed", "Features changed", ".2f"),
    Column("distance", "Distance", ".3f"),
    Column("calls", "Calls", ".1f"),
    Column("rows", "Rows scored", ",.0f"),
    Column("seconds", "Seconds", ".3f"),
]
_NOTE = (
    "One counterfactual a row, with the classes in turn and set-up aside. Distance adds up "
    "percentile shifts, and 0.5 for each changed label. We minimize this very distance and the "
    "peers do not, so read the features changed first."
)
_RATIOS = [
    figures.WORKLOAD,
    Column("changed", "Features changed, of the better peer's", ".2f"),
    Column("floor", "The same with one change a row, the least possible", ".2f"),
    Column("distance", "Distance, of the better peer's", ".2f"),
    Column("seconds", "Time, of DiCE's", ".2f"),
]
_EXHAUSTIVE = [
    Column("model", "Synthetic model"),
    Column("explained", "Rows"),
    Column("fewest", "Fewest changes found", ".0%"),
    Column("best", "And the least distance", ".0%"),
    Column("needed", "Changes needed", ".1f"),
]


def run(options: Options) -> Report:
    """Compare on coded tables, and then on grids that are small enough to list."""
    records, ratios = [], []
    for workload in options.workloads(_WORKLOADS):
        each = {n: _trial(n, workload, options.count(full=20, quick=2)) for n in CONTENDERS}
        records += each.values()
        ours, peers = each[OURS], [each[name] for name in each if name != OURS]
        changed, distance = (min(peer[key] for peer in peers) for key in ("changed", "distance"))
        ratios.append(
            {
                "workload": workload.name,
                "changed": ours["changed"] / changed,
                "floor": 1 / changed,
                "distance": ours["distance"] / distance,
                "seconds": ours["seconds"] / each["DiCE"]["seconds"],
            }
        )
    note = f"{_FEATURES} features of {_LEVELS} values; {_WANTED_SHARE:.0%} of all rows are wanted."
    return Report(
        [
            Table("Counterfactuals beside peers", _COLUMNS, records, _NOTE),
            Table("Ratios", _RATIOS, ratios),
            Table("Against exhaustive search", _EXHAUSTIVE, _exhaustive(options.own_rows), note),
        ]
    )


def _trial(name: str, workload: Workload, count: int) -> Record:
    notice(f"{workload.name}: {name}")
    assert workload.probabilities is not None
    meter, rows = Meter(workload.probabilities), workload.test[workload.pick(count)]
    find = CONTENDERS[name](workload, meter.predict)
    done = [meter.measure(find, row) for row in rows]
    valid = [
        (row, new)
        for row, (new, _) in zip(rows, done, strict=True)
        if new is not None and len(set(workload.predict(np.array([row, new])))) == 2
    ]
    return {
        "workload": workload.name,
        "contender": name,
        "valid": len(valid) / len(rows),
        "changed": figures.mean(np.count_nonzero(row != new) for row, new in valid),
        "distance": figures.mean(
            _distance(workload.train, workload.categories, *pair) for pair in valid
        ),
        **{
            key: figures.mean(getattr(usage, key) for _, usage in done)
            for key in ("calls", "rows", "seconds")
        },
    }


def _distance(data: Array, labels: Collection[int], row: Array, new: Array) -> float:
    before, after = (((data < each).mean(0) + (data <= each).mean(0)) / 2 for each in (row, new))
    is_label = np.isin(np.arange(len(row)), list(labels))
    return float(np.where(is_label, _LABEL_DISTANCE * (row != new), abs(after - before)).sum())


def _exhaustive(count: int) -> list[Record]:
    rng = np.random.default_rng(0)
    grid = np.array(list(product(range(_LEVELS), repeat=_FEATURES)))
    additive = rng.normal(size=(_FEATURES, _LEVELS))[np.arange(_FEATURES), grid].sum(axis=1)
    pairs = rng.normal(size=(_FEATURES - 1, _LEVELS, _LEVELS))
    paired = pairs[np.arange(_FEATURES - 1), grid[:, :-1], grid[:, 1:]].sum(axis=1)
    models = {"additive": additive, "interactions": paired, "random": rng.normal(size=len(grid))}
    records = []
    for name, raw in models.items():
        scores = expit(raw - np.quantile(raw, 1 - _WANTED_SHARE))
        rows = rng.choice(grid[scores < 0.5], count)
        for form, outputs in (("probabilities", scores), ("labels", scores > 0.5)):
            figure = _against_all(_looking_up(outputs), grid, grid[scores > 0.5], rows)
            records.append({"model": f"{name}, {form}", "explained": count, **figure})
    return records


def _looking_up(outputs: Array) -> Callable[[Array], Array]:
    return lambda rows: outputs[np.ravel_multi_index(tuple(rows.T), [_LEVELS] * _FEATURES)]


def _against_all(
    model: Callable[[Array], Array], grid: Array, wanted: Array, rows: Array
) -> Record:
    explainer, best, ours = aw.TabularExplainer(model, grid), [], []
    for row in rows:
        best.append(min(map(_cost, wanted - row)))
        found = explainer.counterfactuals(row, n=1, progress=False)
        ours.append(_cost(found[0].instance.to_numpy(int) - row) if found else (0, 0))
    is_equal = np.equal(best, ours)
    return {
        "fewest": is_equal[:, 0].mean(),
        "best": is_equal.all(axis=1).mean(),
        "needed": np.mean(best, axis=0)[0],
    }


def _cost(steps: Array) -> tuple[int, int]:
    return int(np.count_nonzero(steps)), int(np.abs(steps).sum())
