"""Ours alone on the five workloads: the loop for tuning."""

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.trial import run_trial
from benchmarks.workloads import HEADLINE


def run(options: Options) -> Report:
    """Explain and judge, and look for conditions that could go."""
    trials = [
        run_trial(Ours, workload, options.own_rows, find_spare=True)
        for workload in options.workloads(HEADLINE)
    ]
    return Report([figures.by_workload("The five workloads", trials, figures.SPARE)], trials)
