"""The headline: every contender on the same rows of the five workloads."""

from benchmarks import chart, figures, headline
from benchmarks.contenders.alibi import Alibi
from benchmarks.contenders.anchor_exp import AnchorExp
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Column, Report, Table, notice
from benchmarks.trial import Trial, run_trial
from benchmarks.workloads import HEADLINE

CONTENDERS = (Alibi, AnchorExp, Ours)

_NAMES = [figures.WORKLOAD, figures.CONTENDER]
_COST = [
    Column("explained", "Rows explained"),
    *figures.COST,
    Column("setup_calls", "Set-up calls"),
    Column("setup_rows", "Set-up rows", ","),
]
_QUALITY = [
    *figures.QUALITY,
    Column("coverage_sound", "Coverage, unbroken", ".1%"),
    Column("coverage_all", "Coverage, every rule", ".1%"),
]
_OWN_SAMPLER = [
    Column("precision", "Precision, referee's sampler", ".3f"),
    Column("own_precision", "Precision, its own", ".3f"),
    Column("broken", "Broken, referee's sampler", ".0%"),
    Column("own_broken", "Broken, its own", ".0%"),
]


def run(options: Options) -> Report:
    """Run the contenders in turn on each workload, so that drift in the machine hits all."""
    trials: list[Trial] = []
    for workload in options.workloads(HEADLINE):
        if count := options.peer_rows(workload):
            trials += [run_trial(contender, workload, count) for contender in CONTENDERS]
        else:
            notice(f"Skipping {workload.name}: the peers are too slow on it for a quick run.")
    if not trials:
        return Report([])
    records = [figures.summarize(trial) for trial in trials]
    chart.draw(records, options.output / "peers.png")
    own_sampler = [record for record in records if record["own_precision"] is not None]
    tables = [
        Table("Cost", _NAMES + _COST, records),
        Table("Rules", _NAMES + _QUALITY, records, figures.NOTE),
        Table("Under the peer's own sampler", _NAMES + _OWN_SAMPLER, own_sampler),
        headline.speed(records),
        headline.summary(records),
    ]
    return Report(tables, trials)
