"""The top four reasons against exact Shapley values, beside shap's permutation explainer."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import shap
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier

import anchors_widget as aw
from benchmarks import figures
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Array
from benchmarks.report import OURS, Column, Record, Report, Table, notice
from benchmarks.workloads import FLAGGED_SHARE, Workload

_WORKLOADS = ("adult-boosting", "recidivism-boosting")
_DATA_ROWS, _JUDGED, _TOP = 2000, 100, 4
_BUDGETS = (250, 500, 1000, 2000, None)
_BACKGROUNDS = (100, 200, 400)
_COLUMNS = [
    figures.WORKLOAD,
    Column("contender", "Contender"),
    Column("setting", "Setting"),
    Column("agreement", "Exact top four found", ".1%"),
    Column("rows", "Rows scored for each", ",.0f"),
    Column("calls", "Calls", ",.0f"),
    Column("seconds", "Seconds", ".2f"),
]
_NOTE = (
    f"Boosted trees, fitted to the workload's predictions, with {_DATA_ROWS:,} rows of data. Exact "
    f"values are interventional TreeSHAP's for the first {_JUDGED} rows, against all the data that "
    "is not flagged. shap gets a sample of that data, and one order and its reverse. Our set-up "
    "counts in the seconds only."
)


def run(options: Options) -> Report:
    """Trace agreement against the rows sent, and then time many rows."""
    curve, many = [], []
    for workload in options.workloads(_WORKLOADS):
        notice(f"{workload.name}: reason codes")
        job = _Job(workload, options.count(full=500, quick=8))
        few, evaluations = min(len(job.rows), 40), 2 * job.data.shape[1] + 1
        for budget in _BUDGETS:
            curve.append(job.ours(few, budget))
            curve.append(job.shap(few, (budget or 3000) // evaluations))
        if not many:
            many = [job.ours(len(job.rows), None)]
            many += [job.shap(len(job.rows), size) for size in _BACKGROUNDS]
    return Report(
        [
            Table("Reasons against rows sent", _COLUMNS, curve, _NOTE),
            Table("Reason codes for many rows", _COLUMNS, many),
        ]
    )


class _Job:
    """Flagged rows under a model whose exact Shapley values can be computed."""

    def __init__(self, workload: Workload, count: int) -> None:
        # The workload's own model one-hot encodes, so its trees do not split on these columns.
        model = HistGradientBoostingClassifier(max_depth=4, random_state=0)
        model.fit(workload.train, workload.predict(workload.train))
        self.name, self.data = workload.name, workload.train[:_DATA_ROWS]
        self.scores = lambda rows: model.predict_proba(rows)[:, 1]
        self.cutoff = float(np.quantile(self.scores(self.data), 1 - FLAGGED_SHARE))
        self.compared = self.data[self.scores(self.data) <= self.cutoff]
        self.rows = workload.test[self.scores(workload.test) > self.cutoff][:count]
        masker = shap.maskers.Independent(self.compared, len(self.compared))
        self.exact = _top(shap.TreeExplainer(model, masker).shap_values(self.rows[:_JUDGED]))
        self.shap(1, 5)  # numba compiles shap's loops on first use

    def ours(self, count: int, budget: int | None) -> Record:
        meter = Meter(self.scores)
        build = partial(
            aw.TabularExplainer, output="probability", cutoffs=self.cutoff, budget=budget
        )
        explainer, set_up = meter.measure(build, meter.predict, self.data)
        codes = {f"x{column}": column for column in range(self.data.shape[1])}

        def find(rows: Array) -> list[Collection[int]]:
            frame = explainer.reason_codes(rows, codes=codes, progress=False)
            return list(frame.filter(like="reason_").to_numpy().tolist())

        record = self._record(OURS, f"budget={budget}", meter, find, count)
        return record | {"seconds": record["seconds"] + set_up.seconds}

    def shap(self, count: int, background: int) -> Record:
        meter = Meter(self.scores)

        def find(rows: Array) -> list[Collection[int]]:
            masker = shap.maskers.Independent(self.compared, background)
            explainer = shap.PermutationExplainer(lambda x: logit(meter.predict(x)), masker, seed=0)
            return _top(explainer(rows, max_evals=2 * rows.shape[1] + 1, silent=True).values)

        return self._record("shap", f"{background} background rows", meter, find, count)

    def _record(
        self,
        contender: str,
        setting: str,
        meter: Meter,
        find: Callable[[Array], Sequence[Collection[int]]],
        count: int,
    ) -> Record:
        found, usage = meter.measure(find, self.rows[:count])
        pairs = zip(found, self.exact, strict=False)
        return {
            "workload": self.name,
            "contender": contender,
            "setting": setting,
            "agreement": figures.mean(len({*own} & {*exact}) / len(exact) for own, exact in pairs),
            "rows": usage.rows / count,
            "calls": usage.calls,
            "seconds": usage.seconds,
        }


def _top(values: Array) -> list[Collection[int]]:
    """List each row's columns with the largest positive values."""
    return [[int(j) for j in np.argsort(-row)[:_TOP] if row[j] > 0] for row in values]
