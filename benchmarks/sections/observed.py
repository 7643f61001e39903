"""The observed sampler, whose promise is about real rows and so is judged on the test rows."""

from functools import partial

from scipy.stats import binom

from benchmarks import figures
from benchmarks.contenders.explainiverse import Explainiverse
from benchmarks.contenders.ours import Ours
from benchmarks.options import Options
from benchmarks.report import Column, Record, Report, Table
from benchmarks.trial import Trial, run_trial

_WORKLOADS = ("adult-boosting", "adult-logistic", "adult-forest", "cancer-forest")
_COLUMNS = [
    figures.WORKLOAD,
    figures.CONTENDER,
    Column("explained", "Rows explained"),
    *figures.COST,
    figures.CERTIFIED,
    figures.TEST_PRECISION,
    Column("test_under", "Under the threshold", ".0%"),
    Column("test_refuted", "Significantly so", ".0%"),
    figures.COVERAGE,
    figures.CONDITIONS,
]
_NOTE = (
    "A rule may cover few test rows, so it can fall under the threshold by chance: "
    '"significantly" is an exact one-sided binomial test at 5%. explainiverse runs with '
    "batches of 100 rows, which is faster than its default of 1."
)


def run(options: Options) -> Report:
    """Run ours, and explainiverse on the same rows wherever every column is a number."""
    ours = partial(Ours, sampler="observed")
    trials = []
    for workload in options.workloads(_WORKLOADS):
        if not workload.categories and (count := options.peer_rows(workload)):
            trials += [run_trial(factory, workload, count) for factory in (Explainiverse, ours)]
        else:
            trials.append(run_trial(ours, workload, options.own_rows))
    records = [_summarize(trial) for trial in trials]
    return Report([Table("Certified on real rows", _COLUMNS, records, _NOTE)], trials)


def _summarize(trial: Trial) -> Record:
    scores = [outcome.score for outcome in trial.outcomes if outcome.certified and outcome.score]
    counts = [(score.test_agreeing, score.test_covered) for score in scores]
    return figures.summarize(trial) | {
        "test_under": figures.mean(k < trial.threshold * n for k, n in counts),
        "test_refuted": figures.mean(
            float(binom.cdf(k, n, trial.threshold) < 0.05) for k, n in counts
        ),
    }
