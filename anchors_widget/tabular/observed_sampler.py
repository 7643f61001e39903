"""The observed sampler: precision is about real rows, which are split once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from anchors_widget._utils.tasks import Task
from anchors_widget.explain.background import Background
from anchors_widget.explain.sampler import Measurement, Sampler
from anchors_widget.records.evidence import Notice, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search.observed import search_observed
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.table_background import RealRows, TableBackground

_MOST_SEARCHED = 6_144
_MANY_COPIES = 0.6
_ENOUGH_TO_SPARE = 3_000  # held-out rows


@dataclass(frozen=True)
class _RowSplit:
    search: RealRows
    certify: RealRows
    measure: RealRows  # the same rows as `certify` where there are too few to set some aside


class ObservedSampler(Sampler):
    _parts: _RowSplit | None = None

    def search(self) -> Task[SearchResult]:
        problem, parts = self.problem, (yield from self._split())
        if not len(parts.search.rows):
            return SearchResult((), "too_few_rows")
        space, label = problem.space, problem.initial.label

        def count(rows: Background, candidate: Candidate) -> Count:
            return rows.precision(space.rule_of(candidate), label)[-1]

        return search_observed(
            space.search_space(parts.search.rows, parts.search.labels == label),
            problem.plan,
            problem.budget,
            len(parts.certify.rows),
            partial(count, parts.certify),
            partial(count, problem.counted),
        )

    def measure(self, rule: Rule, is_certified: bool) -> Task[Measurement]:
        problem, label = self.problem, self.problem.initial.label
        counted = measured = problem.counted
        notices: tuple[Notice, ...] = ()
        if counted is problem.background:
            parts = yield from self._split()
            measured, notices = parts.measure, tuple(self._caveats(parts)) if is_certified else ()
        counts = measured.precision(rule, label), counted.precision(rule, label)
        steps = tuple(map(Step, (None, *rule), *counts, counted.coverage(rule)))
        return Measurement(
            steps, problem.space.instance()[:, :0], counted.labels[:0], None, notices
        )

    def _split(self) -> Task[_RowSplit]:
        if self._parts:
            return self._parts
        problem, background = self.problem, cast(TableBackground, self.problem.background)
        yield from problem.run.check()
        # Rows that set-up left unlabelled are charged even if an earlier run has labelled them, or
        # the result would depend on that.
        wanted = len(background.all_rows) - background.n_set_up
        granted = problem.budget.grant(wanted, least=0) if wanted else 0
        if granted < wanted:
            problem.budget.stopped_by = problem.budget.stopped_by or "max_samples"
        real = yield from background.extended(problem.run, background.n_set_up + granted)
        searched = min(len(real.rows) * 2 // 5, _MOST_SEARCHED)
        held_out = real[searched:]
        # The explained row shapes the rule, so if it is in the data it is no independent witness.
        same = np.arange(len(held_out.rows))
        for value in problem.space.binned_row.binned:
            same = same[value.bins(held_out.rows[same]) == value.bin]
        if len(same):
            held_out = held_out[np.arange(len(held_out.rows)) != same[0]]
        self._parts = _RowSplit(real[:searched], held_out, held_out)
        if len(held_out.rows) >= _ENOUGH_TO_SPARE:
            spared = len(held_out.rows) // 3
            self._parts = _RowSplit(real[:searched], held_out[spared:], held_out[:spared])
        return self._parts

    def _caveats(self, parts: _RowSplit) -> Iterator[Notice]:
        """What weakens a certificate that was earned on these rows."""
        if parts.measure is parts.certify:
            yield Notice(
                "reused_rows",
                "There are too few rows to measure precision apart from those that certified it, "
                "so it may read a little high: rely on the certified lower bound.",
            )
        # Rows of few distinct values repeat by chance, but then so do rows put together at random.
        bins = self.problem.space.binned_row.bins_of_rows(parts.certify.rows[:2000])
        unrelated = np.array([np.roll(column, shift) for shift, column in enumerate(bins)])
        distinct, by_chance = (len(set(map(bytes, table.T))) for table in (bins, unrelated))
        if distinct < _MANY_COPIES * by_chance and len(bins) > 1:
            yield Notice(
                "duplicate_rows",
                "Many rows of the data repeat. If they are copies, as after oversampling, the "
                "certificate counts each as a new witness and cannot be trusted: drop them.",
            )
