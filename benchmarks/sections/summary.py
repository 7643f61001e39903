"""How much of a model ten rules describe, on class-balanced Adult."""

import numpy as np

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import matches
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.trial import THRESHOLD
from benchmarks.workloads import Workload, build

_WORKLOAD = "adult-boosting"
_RULES = 10
_COLUMNS = [
    Column("sampler", "Sampler"),
    Column("split", "Split"),
    Column("rules", "Rules", ".3g"),
    Column("coverage", "Joint coverage", ".1%"),
    Column("precision", "Joint precision", ".1%"),
    Column("reported_coverage", "Reported coverage", ".1%"),
    Column("reported_precision", "Reported precision", ".1%"),
    Column("disputed", "Rules disagree", ".1%"),
    figures.CONDITIONS,
    Column("explained", "Rows explained", ".0f"),
    Column("rows", "Rows scored", ",.0f"),
    Column("seconds", "Seconds", ".1f"),
]
_NOTE = (
    "Ten rules are picked from the anchors of training rows. The referee counts on the test rows, "
    "and where several rules meet a row, the first one listed speaks for it."
)


def run(options: Options) -> Report:
    """Summarize the model of each split."""
    if not list(options.workloads([_WORKLOAD])):
        return Report([])
    candidates = options.rows or (16 if options.quick else None)
    records = []
    for sampler in ("perturbed", "realistic"):
        own = []
        for split in range(1 if options.quick else 3):
            notice(f"{sampler}, split {split}")
            workload = build(_WORKLOAD, options.data, raw=True, balanced=True, split=split)
            own.append(_measure(workload, sampler, candidates))
        means = {key: figures.mean(record[key] for record in own) for key in own[0]}
        named = [*enumerate(own), ("mean", means)]
        records += [record | {"sampler": sampler, "split": str(name)} for name, record in named]
    return Report([Table("Class-balanced raw Adult under boosting", _COLUMNS, records, _NOTE)])


def _measure(workload: Workload, sampler: str, candidates: int | None) -> Record:
    ours = Ours(workload, workload.predict, sampler=sampler)
    summary, usage = Meter(workload.predict).measure(
        lambda: ours.explainer.summarize(
            workload.train, n_rules=_RULES, data=workload.test, max_rows=candidates, progress=False
        )
    )
    rules = [ours.read(anchor, THRESHOLD).rule for anchor in summary.anchors]
    meets = np.array([matches(rule, workload.test) for rule in rules])
    says = np.array([anchor.prediction for anchor in summary.anchors])
    covered, verdicts = meets.any(axis=0), says[meets.argmax(axis=0)]
    return {
        "rules": len(rules),
        "coverage": covered.mean(),
        "precision": (verdicts == workload.predict(workload.test))[covered].mean(),
        "reported_coverage": summary.coverage,
        "reported_precision": summary.precision,
        "disputed": (meets & (says[:, None] != verdicts)).any(axis=0).mean(),
        "conditions": figures.mean(map(len, rules)),
        "explained": summary.certified.total,
        "rows": ours.explainer.rows_scored,
        "seconds": usage.seconds,
    }
