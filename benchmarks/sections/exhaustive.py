"""How near the search comes to the best rule, on synthetic problems small enough to know it."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.enumeration import Enumeration
from benchmarks.options import Options
from benchmarks.referee import Array, Predict
from benchmarks.report import Column, Record, Report, Table
from benchmarks.trial import Trial, run_trial
from benchmarks.workloads import Workload

# Two ordered columns, then four categories.
_LEVELS = (5, 4, 4, 3, 2, 2)
_ORDERED = 2
_COLUMNS = [
    Column("workload", "Synthetic model"),
    figures.CERTIFIED,
    Column("under", "Of those, truly under", ".0%"),
    Column("best", "Best coverage", ".1%"),
    Column("share", "Share of it reached", ".1%"),
    Column("least", "On the worst row", ".1%"),
    Column("optimal", "Rows at the best", ".0%"),
    figures.CONDITIONS,
]
_NOTE = (
    "The best rule has any length and may sit exactly at the threshold, where no sample could "
    "certify it. A rule of ours counts as zero unless it is certified and truly precise enough."
)


def run(options: Options) -> Report:
    """Compare each rule with the best of all rules for its row."""
    rows = _table(np.random.default_rng(0), 5_000)
    names = [f"x{column}" for column in range(len(_LEVELS))]
    categories = {
        column: [str(value) for value in range(count)]
        for column, count in enumerate(_LEVELS)
        if column >= _ORDERED
    }
    records, trials = [], []
    for name, predict in _models(rows).items():
        workload = Workload(name, predict, rows[:4_000], rows[4_000:], names, categories)
        trials.append(run_trial(Ours, workload, options.own_rows, judge=False))
        records.append(_compare(trials[-1], workload))
    total = figures.overall(records) | {"least": min(record["least"] for record in records)}
    return Report([Table("Against exhaustive search", _COLUMNS, [*records, total], _NOTE)], trials)


def _table(rng: np.random.Generator, size: int) -> Array:
    """Make correlated columns with uneven values."""
    latent = rng.normal(size=(size, len(_LEVELS))) + 0.6 * rng.normal(size=(size, 1))
    cuts = [np.linspace(-2, 2.4, count + 1)[1:-1] for count in _LEVELS]
    return np.column_stack(list(map(np.searchsorted, cuts, latent.T))).astype(float)


def _models(rows: Array) -> dict[str, Predict]:
    noise = np.random.default_rng(1).integers(2, size=60)
    tree = DecisionTreeClassifier(random_state=0).fit(rows[: len(noise)], noise)
    return {
        "weighted vote": lambda x: (x @ [1.0, 0.8, 0.5, -0.7, 1.2, 0.4] > 3.9).astype(int),
        "either of two rules": lambda x: (
            ((x[:, 0] >= 3) & (x[:, 4] == 1)) | ((x[:, 2] % 2 == 0) & (x[:, 1] <= 1))
        ).astype(int),
        "exclusive-or": lambda x: (x[:, 4] != x[:, 5]).astype(int),
        "three-way parity": lambda x: ((x[:, 4] + x[:, 5] + (x[:, 0] >= 2)) % 2).astype(int),
        "diagonal band": lambda x: (np.abs(x[:, 0] - x[:, 1] - 0.5) < 1).astype(int),
        "deep tree": tree.predict,
    }


def _compare(trial: Trial, workload: Workload) -> Record:
    exact = Enumeration(workload)
    bests, shares, under = [], [], []
    for outcome in trial.outcomes:
        row = workload.test[outcome.position]
        best = exact.best_coverage(row, trial.threshold)
        precision, coverage = exact.measure(outcome.rule, row)
        if outcome.certified:
            under.append(precision < trial.threshold)
        bests.append(best)
        # Where no precise rule covers any training row, there is nothing to reach.
        reached = coverage / best if best else 1.0
        shares.append(reached if outcome.certified and precision >= trial.threshold else 0.0)
    return figures.summarize(trial) | {
        "under": figures.mean(under),
        "best": figures.mean(bests),
        "share": figures.mean(shares),
        "least": min(shares),
        "optimal": figures.mean(share > 1 - 1e-9 for share in shares),
    }
