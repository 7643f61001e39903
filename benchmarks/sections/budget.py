"""Coverage against the rows sent to the model, under each `budget`, and beside alibi."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import figures
from benchmarks.contenders.alibi import Alibi
from benchmarks.contenders.base import Factory
from benchmarks.contenders.ours import Ours
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Array, Predict, Referee, Rows, is_broken, take
from benchmarks.report import OURS, Column, Record, Report, Table, notice
from benchmarks.trial import THRESHOLD
from benchmarks.workloads import FLAGGED, Workload

_BUDGETS = (250, 500, 1000, 2000, None)
_SIDES = {"flagged": 1, "other": 0}
_BESIDE_ALIBI = "flagged-adult"
_COLUMNS = [
    figures.CONTENDER,
    Column("budget", "Budget"),
    Column("setup", "Set-up rows, most", ","),
    Column("rows", "Rows a rule", ",.0f"),
    Column("most", "Most", ","),
    *(Column(f"{side}_certified", f"Claimed, {side}", ".0%") for side in _SIDES),
    figures.BROKEN,
    *(Column(f"{side}_coverage", f"Coverage, {side}", ".2%") for side in _SIDES),
]
_NOTE = (
    "Rows are counted inside the model. Coverage is counted on test rows, and is 0 for a row whose "
    "rule is not claimed or is broken. Ours reads the model's probability, and alibi its label."
)


def run(options: Options) -> Report:
    """Explain as many flagged rows as others, under each budget."""
    count, few = options.count(full=4, quick=1), 1 if options.quick else 2
    tables = list(options.workloads(FLAGGED))
    curve, beside = [], []
    for budget in _BUDGETS if tables else ():
        rules = []
        for each in tables:
            assert each.scores is not None
            ours = partial(Ours, output="probability", cutoffs=each.cutoff, budget=budget)
            rules += _explain(ours, each, each.scores, count)
        curve.append(_summarize(OURS, budget, rules))
        if same := [r for r in rules if r["workload"] == _BESIDE_ALIBI and r["turn"] < few]:
            beside.append(_summarize(OURS, budget, same))
    for coded in (_coded(each) for each in tables if each.name == _BESIDE_ALIBI):
        beside.append(_summarize(Alibi.name, None, _explain(Alibi, coded, coded.predict, few)))
    return Report(
        [
            Table("Coverage against rows sent", _COLUMNS, curve, _NOTE),
            Table(f"Beside alibi, on the first {2 * few} rows of Adult", _COLUMNS, beside),
        ]
    )


def _explain(factory: Factory, workload: Workload, model: Predict, count: int) -> list[Record]:
    meter, labels, rules = Meter(model), workload.predict(workload.test), []
    contender, setup = meter.measure(factory, workload, meter.predict)
    notice(f"{workload.name}: {contender.name}, set up with {setup.rows:,} rows")
    referee = Referee(workload.predict, workload.train, workload.test)
    for side, label in _SIDES.items():
        for turn, position in enumerate(np.flatnonzero(labels == label)[:count]):
            row = take(workload.test, [position])
            result, usage = meter.measure(contender.explain, row, THRESHOLD)
            claim = contender.read(result, THRESHOLD)
            score = referee.score(claim.rule, row)
            broken = is_broken(
                claimed=claim.certified, precision=score.precision, threshold=THRESHOLD
            )
            rules.append(
                {
                    "workload": workload.name,
                    "side": side,
                    "turn": turn,
                    "setup": setup.rows,
                    "rows": usage.rows,
                    "certified": claim.certified,
                    "broken": broken,
                    "coverage": score.coverage * (claim.certified and not broken),
                }
            )
    return rules


def _summarize(contender: str, budget: int | None, rules: list[Record]) -> Record:
    return {
        "contender": contender,
        "budget": f"{budget:,}" if budget else "none",
        "setup": max(each["setup"] for each in rules),
        "rows": figures.mean(each["rows"] for each in rules),
        "most": max(each["rows"] for each in rules),
        "broken": figures.mean(each["broken"] for each in rules if each["certified"]),
        **{
            f"{side}_{key}": figures.mean(each[key] for each in rules if each["side"] == side)
            for side in _SIDES
            for key in ("certified", "coverage")
        },
    }


def _coded(workload: Workload) -> Workload:
    """Give the same model and rows as arrays of codes, which is all that alibi takes."""
    train, test = pd.DataFrame(workload.train), pd.DataFrame(workload.test)
    kinds = {name: cells.dtype for name, cells in train.items() if cells.dtype == "category"}

    def encode(frame: pd.DataFrame) -> Array:
        # A missing label has the code -1, so every code is raised by one.
        return frame.assign(**{str(n): frame[n].cat.codes + 1 for n in kinds}).to_numpy(float)

    def predict(rows: Rows) -> Array:
        frame = pd.DataFrame(rows, columns=train.columns)
        for name, kind in kinds.items():
            frame[name] = pd.Categorical.from_codes(frame[name].astype(int) - 1, dtype=kind)
        return workload.predict(frame)

    categories = {
        position: ["missing", *map(str, train[name].cat.categories)]
        for position, name in enumerate(train.columns)
        if name in kinds
    }
    coded = replace(workload, train=encode(train), test=encode(test))
    return replace(coded, predict=predict, categories=categories)
