"""The observed sampler: precision is about real rows, which are split once."""

from typing import cast

import numpy as np

from anchors_widget._utils.tasks import Task
from anchors_widget.explain.sampler import Measurement, Sampler
from anchors_widget.model.batches import Inputs
from anchors_widget.records.evidence import Notice, Step, StopReason
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config
from anchors_widget.search.certify import fewest_samples
from anchors_widget.search.observed import finalists, fixed_sequence, mixed_rows_disagree
from anchors_widget.search.perturbed import SearchResult, is_vetoed
from anchors_widget.tabular.row_split import RowSplit
from anchors_widget.tabular.table_background import RealRows, TableBackground


class ObservedSampler(Sampler):
    _split: RowSplit | None = None
    _certify: RealRows
    _measure: RealRows  # the same rows where there are too few to set some aside
    _notices: tuple[Notice, ...] = ()

    def search(self) -> Task[SearchResult]:
        problem, split = self.problem, (yield from self._split_rows())
        plan, label, rows = problem.plan, problem.initial.label, split.search
        if not len(rows.rows):
            return SearchResult((), "too_few_rows")
        self._space = problem.space.over(split.search_dataset)
        space = self._space.search_space(np.arange(len(rows.rows)), rows.labels == label)
        candidates = finalists(space, plan, problem.budget, len(self._certify.rows))
        for candidate in candidates:
            yield from self._mend_bounds(candidate)

        rules = list(map(self.rule_of, candidates))
        counts = [self._certify.precision(rule, label)[-1] for rule in rules]
        is_promising = counts[0].hits >= plan.threshold * counts[0].total
        is_promising |= len(self._certify.rows) < fewest_samples(
            plan.threshold, 1 - plan.confidence
        )
        reason: StopReason = "too_few_rows" if is_promising else "exhausted"
        # All that passed are certified together, so the broadest that nothing refutes will do.
        for index, certificate in reversed(list(enumerate(fixed_sequence(counts, plan)))):
            if is_vetoed(problem.counted.precision(rules[index], label)[-1], plan):
                reason = "real_rows_disagree"
            elif (yield from self._fails_on_new_rows(rules[index], counts[index], split)):
                reason = "memorised_rows"
            else:
                return SearchResult(candidates[index], "certified", certificate)
        return SearchResult(candidates[0], problem.budget.stopped_by or reason)

    def measure(self, rule: Rule, is_certified: bool) -> Task[Measurement]:
        problem, label = self.problem, self.problem.initial.label
        counted = measured = problem.counted
        notices = self._notices
        if counted is problem.background:
            notices += (yield from self._split_rows()).notices
            measured = self._measure
            notices += (_REUSED_ROWS,) * (is_certified and measured is self._certify)
        counts = measured.precision(rule, label), counted.precision(rule, label)
        steps = tuple(map(Step, (None, *rule), *counts, counted.coverage(rule)))
        return Measurement(
            steps, problem.space.instance()[:, :0], counted.labels[:0], None, notices
        )

    def _fails_on_new_rows(self, rule: Rule, real: Count, split: RowSplit) -> Task[bool]:
        """Try the rule on rows that the model cannot have seen, and warn if they disagree."""
        problem, plan, dataset = self.problem, self.problem.plan, split.search.dataset
        donors = split.mixed
        for predicate in rule:
            position = dataset.columns[dataset.index[predicate.feature]].positions[0]
            donors = donors[:, dataset.meets(predicate, donors[position])]
        donors = problem.space.valid_only(donors[:, : config.MIXED_SAMPLES])
        if not (size := int(min(donors.shape[1], problem.budget.samples))) > 0:
            return False
        problem.budget.samples -= size
        inputs = Inputs(dataset.table.build, donors[:, :size])
        labels = (yield from problem.run.predict(inputs, "certifying")).labels
        mixed = Count(int(np.count_nonzero(labels == problem.initial.label)), size)
        if not mixed_rows_disagree(real, mixed, plan):
            return False
        message = (
            f"A rule held for {real.hits:,} of {real.total:,} real rows, but for only "
            f"{mixed.hits:,} of {mixed.total:,} new ones mixed from them, as if the model had "
            "memorised the data. This sampler needs rows that the model was not fitted on: pass "
            "held-out rows as data."
        )
        self._notices = (Notice("memorised_rows", message),)
        return is_vetoed(mixed, plan)

    def _split_rows(self) -> Task[RowSplit]:
        if self._split:
            return self._split
        problem, background = self.problem, cast(TableBackground, self.problem.background)
        yield from problem.run.check()
        # Rows that set-up left unlabelled are charged even if an earlier run has labelled them, or
        # the result would depend on that.
        wanted = len(background.all_rows) - background.n_set_up
        granted = problem.budget.grant(wanted, least=0) if wanted else 0
        if granted < wanted:
            problem.budget.stopped_by = problem.budget.stopped_by or "max_samples"
        real = yield from background.extended(problem.run, background.n_set_up + granted)
        split = background.splits.get(len(real.rows)) or RowSplit(real, problem.random_state)
        self._split = background.splits.keep(len(real.rows), split)
        # The explained row shapes the rule, so if it is in the data it is no independent witness.
        held_out, same = split.held_out, np.arange(len(split.held_out.rows))
        for value in problem.space.binned_row.binned:
            same = same[value.bins(held_out.rows[same]) == value.bin]
        if len(same):
            held_out = held_out[np.arange(len(held_out.rows)) != same[0]]
        self._certify = self._measure = held_out
        if len(held_out.rows) >= config.ROWS_TO_SPARE:
            spared = int(len(held_out.rows) * config.SPARED_SHARE)
            self._certify, self._measure = held_out[spared:], held_out[:spared]
        return split


_REUSED_ROWS = Notice(
    "reused_rows",
    "There are too few rows to measure precision apart from those that certified it, "
    "so it may read a little high: rely on the certified lower bound.",
)
