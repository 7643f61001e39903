"""Ours at other thresholds than 0.95."""

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.trial import run_trial
from benchmarks.workloads import HEADLINE

_THRESHOLDS = (0.8, 0.9, 0.99)


def run(options: Options) -> Report:
    """Explain the same rows at each threshold."""
    workloads = list(options.workloads(HEADLINE))
    tables, details = [], []
    for threshold in _THRESHOLDS:
        trials = [run_trial(Ours, w, options.own_rows, threshold=threshold) for w in workloads]
        tables.append(figures.by_workload(f"Threshold {threshold}", trials))
        details += trials
    return Report(tables, details)
