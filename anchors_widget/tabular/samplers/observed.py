"""The observed sampler: real rows only, split once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anchors_widget.explain.case import Measurement, Target
from anchors_widget.explain.run import Finding
from anchors_widget.records.evidence import Notice, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search.observed import search_observed
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.background import RealRows, whole_rows
from anchors_widget.tabular.case import TabularCase

_MOST_SEARCHED = 6_144
_MANY_COPIES = 0.6
_ENOUGH_TO_SPARE = 3_000  # held-out rows


@dataclass(frozen=True)
class Split:
    search: RealRows
    certify: RealRows
    measure: RealRows  # the same rows as `certify` where there are too few to set some aside


def split(case: TabularCase, real: RealRows) -> Split:
    searched = min(len(real.rows) * 2 // 5, _MOST_SEARCHED)
    held_out = real[searched:]
    # The explained row shapes the rule, so if it is in the data it is no independent witness.
    same = np.arange(len(held_out.rows))
    for placed in case.placement.placed:
        same = same[placed.cells(held_out.rows[same]) == placed.own]
    if len(same):
        held_out = held_out[np.arange(len(held_out.rows)) != same[0]]
    if len(held_out.rows) < _ENOUGH_TO_SPARE:
        return Split(real[:searched], held_out, held_out)
    spared = len(held_out.rows) // 3
    return Split(real[:searched], held_out[spared:], held_out[:spared])


def search(case: TabularCase, target: Target, plan: Plan, parts: Split) -> Finding:
    if not len(parts.search.rows):
        return Finding(Rule(), "too_few_rows")

    def held_out(candidate: Candidate) -> Count:
        return case.real(case.rule_of(candidate), target, parts.certify)[-1]

    def real(candidate: Candidate) -> Count:
        return case.real(case.rule_of(candidate), target)[-1]

    space = case.space(target, parts.search)
    outcome = search_observed(space, plan, Budget(), len(parts.certify.rows), held_out, real)
    return Finding(case.rule_of(outcome.candidate), outcome.reason, outcome.certificate)


def measure(
    case: TabularCase, target: Target, rule: Rule, rows: RealRows, notices: tuple[Notice, ...] = ()
) -> Measurement:
    counts = case.real(rule, target, rows), case.real(rule, target), case.coverage(rule)
    steps = tuple(map(Step, (None, *rule), *counts))
    no_samples = whole_rows(case.placement.dataset, rows.rows[:0])
    return Measurement(steps, no_samples, rows.labels[:0], notices=notices)


def caveats(case: TabularCase, parts: Split) -> Iterator[Notice]:
    """What weakens a certificate that was earned on these rows."""
    if parts.measure is parts.certify:
        yield Notice(
            "reused_rows",
            "There are too few rows to measure precision apart from those that certified it, so it "
            "may read a little high: rely on the certified lower bound.",
        )
    # Rows of few distinct values repeat by chance too, but then so do rows put together at random.
    cells = case.placement.cells_of_rows(parts.certify.rows[:2000])
    unrelated = np.array([np.roll(column, shift) for shift, column in enumerate(cells)])
    distinct, by_chance = (len(set(map(bytes, table.T))) for table in (cells, unrelated))
    if distinct < _MANY_COPIES * by_chance and len(cells) > 1:
        yield Notice(
            "duplicate_rows",
            "Many rows of the data repeat. If they are copies, as after oversampling, the "
            "certificate counts each as a new witness and cannot be trusted: drop them.",
        )
