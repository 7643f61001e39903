"""How well error slices are found, beside sliceline and pysubgroup."""

import tracemalloc
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import anchors_widget as aw
from benchmarks import datasets, figures
from benchmarks.options import Options
from benchmarks.referee import Array
from benchmarks.report import OURS, Column, Record, Report, Table, notice

Matcher: TypeAlias = Callable[[pd.DataFrame], Array]
Contender: TypeAlias = Callable[[pd.DataFrame, Array], list[Matcher]]

_PLANTED = {
    datasets.adult: (
        "age > 52 and sex == 'Female'",
        "hours_per_week > 47 and occupation == 'Sales'",
    ),
    datasets.lending: (
        "int_rate > 16.3 and term == 'term_60'",
        "annual_inc <= 41000 and revol_util > 55",
    ),
}
_SPOILT = "occupation == 'Exec-managerial' and age > 50"
_ROWS, _SLICES, _BASE_RATE, _PLANTED_RATE = 8000, 5, 0.08, 0.45
_PLANTED_COLUMNS = [
    Column("contender", "Contender"),
    Column("overlap", "Overlap", ".2f"),
    Column("rate_gap", "Rate less that on new rows", "+.1%"),
    Column("rate_distance", "Mean distance of the two", ".1%"),
    Column("in_noise", "In noise", ".1%"),
    Column("noise_runs", "Runs in noise"),
    Column("seconds", "Seconds", ".2f"),
]
_NOTE = (
    "Neither peer runs a significance test, and the planted slices have the form of our own "
    "conditions. Overlap is each planted slice's best Jaccard index on rows that were held out."
)
_MODEL_COLUMNS = [
    Column("case", "Case"),
    Column("seed", "Seed"),
    Column("overlap", "Overlap", ".2f"),
]
_SCALE_COLUMNS = [
    Column("rows", "Rows", ","),
    Column("seconds", "Seconds", ".1f"),
    Column("megabytes", "Peak MB", ".0f"),
    Column("slices", "Slices"),
]


def run(options: Options) -> Report:
    """Find planted slices, a segment that a real model has wrong, and slices of a long table."""
    seeds = range(1 if options.quick else 3)
    try:
        tables = [(load(options.data)[0], planted) for load, planted in _PLANTED.items()]
    except datasets.UnavailableError as error:
        notice(f"Skipping slices: {error}.")
        return Report([])
    contenders = {OURS: _ours, "sliceline": _sliceline, "pysubgroup": _pysubgroup}
    planted = []
    for name, contender in contenders.items():
        noise_seeds = range(50) if name == OURS and not options.quick else seeds
        planted.append({"contender": name} | _planted(contender, tables, seeds, noise_seeds))
    real = [record for seed in seeds for record in _real_models(options, seed)]
    scale = map(_scale, (10_000,) if options.quick else (100_000, 1_000_000))
    return Report(
        [
            Table("Planted error slices", _PLANTED_COLUMNS, planted, _NOTE),
            Table("Boosting on Adult, with one segment's labels spoilt", _MODEL_COLUMNS, real),
            Table("A synthetic table of 50 columns", _SCALE_COLUMNS, list(scale)),
        ]
    )


def _planted(
    contender: Contender,
    tables: list[tuple[pd.DataFrame, tuple[str, str]]],
    seeds: range,
    noise_seeds: range,
) -> Record:
    overlaps, gaps, seconds, alarms = [], [], [], []
    for table, queries in tables:
        for seed in noise_seeds:
            rng = np.random.default_rng(seed)
            rows = table.sample(min(_ROWS, len(table)), random_state=seed).reset_index(drop=True)
            half, draws = len(rows) // 2, rng.random(len(rows))
            seen, new = rows[:half], rows[half:]
            alarms.append(bool(contender(seen, draws[:half] < _BASE_RATE)))
            if seed not in seeds:
                continue
            inside = np.array([rows.eval(query) for query in queries])
            wrong = draws < np.where(inside.any(axis=0), _PLANTED_RATE, _BASE_RATE)
            start = perf_counter()
            found = contender(seen, wrong[:half])[:_SLICES]
            seconds.append(perf_counter() - start)
            masks = [matches(new) for matches in found]
            overlaps += [max((_jaccard(m, p) for m in masks), default=0) for p in inside[:, half:]]
            for matches, mask in zip(found, masks, strict=True):
                if mask.any():
                    gaps.append(wrong[:half][matches(seen)].mean() - wrong[half:][mask].mean())
    return {
        "overlap": figures.mean(overlaps),
        "rate_gap": figures.mean(gaps),
        "rate_distance": figures.mean(map(abs, gaps)),
        "in_noise": figures.mean(alarms),
        "noise_runs": len(alarms),
        "seconds": figures.mean(seconds),
    }


def _real_models(options: Options, seed: int) -> Iterator[Record]:
    frame, labels = datasets.adult(options.data)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    inside = np.asarray(frame.eval(_SPOILT))
    test = np.random.default_rng(seed).random(len(frame)) < 0.25
    sound, spoilt = (
        HistGradientBoostingClassifier(random_state=seed).fit(frame[~test], y[~test])
        for y in (labels, np.where(inside, 0, labels))
    )
    cases = {
        "find_errors": aw.find_errors(spoilt, frame[test], labels[test]),
        "compare, the sound model first": aw.compare(sound, spoilt, frame[test]),
        "compare, the spoilt model first": aw.compare(spoilt, sound, frame[test]),
    }
    for case, slices in cases.items():
        overlap = _jaccard(slices[0].rule.matches(frame[test]), inside[test]) if slices else 0.0
        yield {"case": case, "seed": seed, "overlap": overlap}


def _scale(size: int) -> Record:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(size, 50))).add_prefix("x")
    chance = 1 / (1 + np.exp(-3 * frame["x0"]))
    y = (rng.random(size) < chance) ^ ((frame["x1"] > 1) & (frame["x2"] < -0.5))
    start = perf_counter()
    slices = aw.find_errors(chance, frame, y)
    seconds = perf_counter() - start
    tracemalloc.start()  # for a second pass, since tracing slows everything down
    aw.find_errors(chance, frame, y, n=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"rows": size, "seconds": seconds, "megabytes": peak / 1e6, "slices": len(slices)}


def _jaccard(first: Array, second: Array) -> float:
    return float((first & second).sum() / (first | second).sum())


def _ours(rows: pd.DataFrame, wrong: Array) -> list[Matcher]:
    y = np.arange(len(rows)) % 2
    return [each.rule.matches for each in aw.find_errors(y ^ wrong, rows, y, n=_SLICES)]


def _sliceline(rows: pd.DataFrame, wrong: Array) -> list[Matcher]:
    from sliceline.slicefinder import Slicefinder

    numbers = rows.select_dtypes("number")
    edges = {
        name: np.unique(cells.quantile([0.2, 0.4, 0.6, 0.8])) for name, cells in numbers.items()
    }

    def binned(frame: pd.DataFrame) -> Array:
        bins = {str(name): np.searchsorted(cuts, frame[name]) for name, cuts in edges.items()}
        return frame.assign(**bins).to_numpy(dtype=str).astype(object)

    def matcher(values: Array) -> Matcher:
        used = pd.notna(values)
        return lambda frame: (binned(frame)[:, used] == values[used].astype(str)).all(axis=1)

    finder = Slicefinder(alpha=0.95, k=_SLICES, max_l=2, verbose=False)
    return list(map(matcher, finder.fit(binned(rows), wrong.astype(float)).top_slices_))


def _pysubgroup(rows: pd.DataFrame, wrong: Array) -> list[Matcher]:
    import pysubgroup as ps

    task = ps.SubgroupDiscoveryTask(
        rows.assign(wrong=wrong),
        ps.BinaryTarget("wrong", True),
        ps.create_selectors(rows),
        result_set_size=_SLICES,
        depth=3,
        qf=ps.StandardQF(0.5),
    )
    return [subgroup.covers for _, subgroup, *_ in ps.BeamSearch().execute(task).results]
