"""Raw frames, with strings and empty cells, against the coded arrays that the peers need."""

from dataclasses import replace

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Column, Report, Table
from benchmarks.trial import run_trial
from benchmarks.workloads import build

_WORKLOADS = ("adult-boosting", "adult-logistic", "adult-forest", "recidivism-boosting")


def run(options: Options) -> Report:
    """Explain the same rows of the same model in both forms."""
    trials = []
    for coded in options.workloads(_WORKLOADS):
        raw = build(coded.name, options.data, raw=True)
        if raw.pick(options.own_rows) != coded.pick(options.own_rows):
            raise RuntimeError(f"The raw and coded models of {coded.name} predict differently.")
        for form, workload in (("coded array", coded), ("raw frame", raw)):
            trials.append(replace(run_trial(Ours, workload, options.own_rows), contender=form))
    columns = [figures.WORKLOAD, Column("contender", "Input"), *figures.COST, *figures.QUALITY]
    records = [figures.summarize(trial) for trial in trials]
    return Report([Table("Frames and arrays", columns, records, figures.NOTE)], trials)
