"""Ours on a rare class, several classes, and models that are far from additive."""

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.trial import run_trial
from benchmarks.workloads import EXTRA


def run(options: Options) -> Report:
    """Check that what was tuned on the five holds elsewhere."""
    trials = [
        run_trial(Ours, workload, options.own_rows, find_spare=True)
        for workload in options.workloads(EXTRA)
    ]
    return Report([figures.by_workload("Other workloads", trials, figures.SPARE)], trials)
