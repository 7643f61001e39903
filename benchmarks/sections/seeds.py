"""How much a row's rule depends on the seed."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.referee import Rows, matches
from benchmarks.report import Column, Report, Table
from benchmarks.trial import Outcome, run_trial
from benchmarks.workloads import HEADLINE

_SEEDS = 5


def run(options: Options) -> Report:
    """Compare the test rows that each seed's rule covers."""
    records, details = [], []
    for workload in options.workloads(HEADLINE):
        trials = [
            run_trial(partial(Ours, seed=seed), workload, options.own_rows, judge=False)
            for seed in range(_SEEDS)
        ]
        by_row = zip(*(trial.outcomes for trial in trials), strict=True)
        overlaps = [_overlap(outcomes, workload.test) for outcomes in by_row]
        records.append(
            {"workload": workload.name, "mean": figures.mean(overlaps), "least": min(overlaps)}
        )
        details += trials
    if records:
        mean, least = figures.mean(r["mean"] for r in records), min(r["least"] for r in records)
        records.append({"workload": "overall", "mean": mean, "least": least})
    columns = [
        figures.WORKLOAD,
        Column("mean", "Mean overlap", ".2f"),
        Column("least", "Least stable row", ".2f"),
    ]
    note = f"Jaccard overlap of the covered test rows, over every pair of {_SEEDS} seeds."
    return Report([Table("Stability across seeds", columns, records, note)], details)


def _overlap(outcomes: Sequence[Outcome], test: Rows) -> float:
    covered = [matches(outcome.rule, test) for outcome in outcomes]
    # No union is empty: the explained row is a test row, and satisfies its rule.
    pairs = [(a & b).sum() / (a | b).sum() for a, b in combinations(covered, 2)]
    return float(sum(pairs) / len(pairs))
