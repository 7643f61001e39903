"""Whether rules that were certified on a small or repetitive table hold on new rows."""

import numpy as np

import anchors_widget as aw
from benchmarks import figures
from benchmarks.options import Options
from benchmarks.referee import Array, is_broken
from benchmarks.report import Column, Record, Report, Table, notice

_WEIGHTS = np.array([1, 0.8, 0.6, 0.4, 0, 0, 0, 0])
_NEW_ROWS, _ROWS_A_TABLE, _THRESHOLD = 200_000, 6, 0.95
_SPREAD = 0.1  # of one customer's rows
# People, rows of each, and the sampler.
_TABLES = [
    *(
        (size, 1, sampler)
        for sampler in ("perturbed", "realistic")
        for size in (30, 100, 500, 5000)
    ),
    (300, 12, "perturbed"),
    (300, 12, "realistic"),
]
_COLUMNS = [
    Column("people", "People", ",d"),
    Column("copies", "Rows of each"),
    Column("sampler", "Sampler"),
    Column("explained", "Explained"),
    Column("certified", "Certified"),
    Column("false", "Of those, false"),
    Column("precision", "Precision on new rows", ".1%"),
    Column("coverage", "Coverage", ".1%"),
]
_NOTE = (
    "Synthetic: eight independent normal columns, of which a linear model reads four. Six rows are "
    "explained from each table. A rule is false if it scores under 0.947 on 200,000 new rows."
)


def model(rows: Array) -> Array:
    """Decide by four of the eight columns."""
    return np.asarray(rows @ _WEIGHTS > 0.8)


def draw(people: int, copies: int, rng: np.random.Generator) -> Array:
    """Draw a table in which each person has some similar rows."""
    rows = rng.normal(size=(people, len(_WEIGHTS))).repeat(copies, axis=0)
    return rng.permutation(rows + _SPREAD * (copies > 1) * rng.normal(size=rows.shape))


def run(options: Options) -> Report:
    """Explain rows of several tables of each kind."""
    records = [measure(*each, tables=1 if options.quick else 6) for each in _TABLES]
    return Report([Table("Certified rules on new rows", _COLUMNS, records, _NOTE)])


def measure(people: int, copies: int, sampler: str, tables: int) -> Record:
    """Count the certified rules that fail on new people."""
    notice(f"{people} people with {copies} rows each, {sampler}")
    new = draw(_NEW_ROWS // copies, copies, np.random.default_rng(2018))
    labels, precisions, coverages = model(new), [], []
    for seed in range(tables):
        data = draw(people, copies, np.random.default_rng(seed))
        explainer = aw.TabularExplainer(model, data, sampler=sampler)
        for anchor in explainer.explain_many(data[:_ROWS_A_TABLE], progress=False):
            if anchor.evidence.certification:
                covered = anchor.rule.matches(new)
                precisions.append(float((labels[covered] == anchor.prediction).mean()))
                coverages.append(covered.mean())
    return {
        "people": people,
        "copies": copies,
        "sampler": sampler,
        "explained": tables * _ROWS_A_TABLE,
        "certified": len(precisions),
        "false": sum(
            is_broken(claimed=True, precision=p, threshold=_THRESHOLD) for p in precisions
        ),
        "precision": figures.mean(precisions),
        "coverage": figures.mean(coverages),
    }
