"""The rows that people ask about, under each sampler, judged on real test rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks import datasets, figures
from benchmarks.contenders.ours import Ours
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.pairs import UnseenPairs
from benchmarks.referee import Array, Rows, matches, take
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.trial import THRESHOLD
from benchmarks.workloads import FLAGGED, NOISY, Workload, flagged

_SAMPLERS = ("perturbed", "realistic", "observed")
_FEW_ROWS = 300
_COLUMNS = [
    figures.WORKLOAD,
    Column("sampler", "Sampler"),
    figures.CERTIFIED,
    Column("conditions", "Conditions", ".2f"),
    Column("reach", "Reach", ".1%"),
    Column("reported", "Reported precision", ".1%"),
    Column("real", "On test rows", ".1%"),
    Column("covered", "Of so many", ",.0f"),
    Column("unseen", "Samples with an unseen pair", ".1%"),
    Column("thin", "Warned of thin support", ".0%"),
    figures.SECONDS,
    figures.CALLS,
    figures.SETUP,
]
_NOTE = (
    "Reach is the share of the other flagged test rows that a rule covers, and 0 for a row with no "
    "certified rule. Both precisions are pooled over the test rows that certified rules cover, the "
    "explained row left out."
)


def run(options: Options) -> Report:
    """Explain flagged test rows, then do so where real rows are a poor guide."""
    count, tables = options.count(full=20, quick=2), list(options.workloads(FLAGGED))
    records = [_measure(each, sampler, count) for sampler in _SAMPLERS for each in tables]
    for sampler in _SAMPLERS if tables else ():
        own = [record for record in records if record["sampler"] == sampler]
        means = {key: figures.mean(each[key] for each in own) for key in list(own[0])[2:]}
        records.append({"workload": "mean", "sampler": sampler, **means})
    hard = list(options.workloads(NOISY))
    for adult in (each for each in tables if each.name == "flagged-adult"):
        few = replace(adult, name=f"adult-{_FEW_ROWS}-rows", train=adult.train[:_FEW_ROWS])
        hard += [few, _memorising(options)]
    others = [_measure(each, sampler, count) for each in hard for sampler in _SAMPLERS]
    return Report(
        [
            Table("Flagged rows", _COLUMNS, records, _NOTE),
            Table("A noisy model, few rows, and a model that memorises", _COLUMNS, others),
        ]
    )


def _memorising(options: Options) -> Workload:
    encoder = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    labels = make_column_selector(dtype_include="category")
    columns = make_column_transformer((encoder, labels), remainder="passthrough")
    model = make_pipeline(columns, ExtraTreesClassifier(10, random_state=0))
    fitted = flagged("adult-extra-trees", *datasets.adult(options.data), model)
    scores = fitted.scores
    assert scores is not None
    # On its own training rows the scores are all but 0 or 1, so no quantile of them will do.
    return replace(fitted, predict=lambda rows: (scores(rows) > 0.5).astype(int))


def _measure(workload: Workload, sampler: str, count: int) -> Record:
    notice(f"{workload.name}: {sampler}, {count} flagged rows")
    batches: list[Rows] = []

    def predict(rows: Rows) -> Array:
        batches[:] = [*batches[-1:], rows]  # the last one holds the made-up examples
        return workload.predict(rows)

    meter, is_flagged = Meter(predict), workload.predict(workload.test) == 1
    ours, setup = meter.measure(lambda: Ours(workload, meter.predict, sampler=sampler))
    pairs, usages, rules = UnseenPairs(pd.DataFrame(workload.train)), [], []
    for position in workload.pick(count):
        anchor, usage = meter.measure(ours.explain, take(workload.test, [position]), THRESHOLD)
        usages.append(usage)
        if (claim := ours.read(anchor, THRESHOLD)).certified:
            covered = matches(claim.rule, workload.test)
            covered[position] = False
            samples = pd.DataFrame(batches[0][-anchor.evidence.precision.total :])
            rules.append(
                {
                    "conditions": len(claim.rule),
                    "covered": covered.sum(),
                    "hits": (covered & is_flagged).sum(),
                    "expected": covered.sum() * claim.precision,
                    "unseen": 0.0 if sampler == "observed" else pairs.share(samples),
                    "thin": any(each.code == "thin_support" for each in anchor.warnings),
                }
            )
    n_covered, hits, expected = (
        np.sum([each[key] for each in rules]) for key in ("covered", "hits", "expected")
    )
    return {
        "workload": workload.name,
        "sampler": sampler,
        "certified": len(rules) / len(usages),
        **{
            key: figures.mean(each[key] for each in rules)
            for key in ("conditions", "unseen", "thin")
        },
        "reach": hits / (len(usages) * (is_flagged.sum() - 1)),
        "covered": n_covered,
        "real": hits / n_covered if n_covered else None,
        "reported": expected / n_covered if n_covered else None,
        "seconds": figures.mean(usage.seconds for usage in usages),
        "calls": figures.mean(usage.calls for usage in usages),
        "setup_seconds": setup.seconds,
    }
