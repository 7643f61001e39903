"""The observed sampler: precision is about real rows, which are split once."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from anchors_widget._utils.types import Ints, Task
from anchors_widget.explain.interfaces import Measurement, search_stream
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.results.evidence import Notice, Step, StopReason
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config
from anchors_widget.search.certify import Neighbour, fewest_samples
from anchors_widget.search.observed import Finalists, finalists, fixed_sequence, mixed_rows_disagree
from anchors_widget.search.perturbed import SearchResult, is_vetoed
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.background import RowSplit, TableProblem
from anchors_widget.tabular.row_space import RowSpace

_OBSERVED_PAIRS = 128  # many one-feature pairs, as real rows lie far from the decision boundary
_OBSERVED_SEARCHES = 3  # each leaves out the features that the model was found to ignore
_LABELLING_SHARE = 0.75  # of max_samples, for more real rows; the checks need the rest
_FEW_HELD_OUT_ROWS = 3000  # with fewer, a rule that passed reads a little too precise
# A model that has memorised the real rows keeps its prediction on them, but not on mixtures.
_MIXED_SAMPLES = 800


class ObservedSampler:
    """It chooses a few rules on one part of the real rows, and tests them on the other part."""

    def __init__(self, problem: TableProblem) -> None:
        self.problem, self._rng = problem, search_stream(problem)

    def find(self, neighbour: Neighbour | None) -> Task[tuple[SearchResult, Measurement | None]]:
        problem, is_first = self.problem, self.problem.state.n_real_rows is None
        plan, label, budget = problem.plan, problem.initial.label, problem.budget
        split = yield from self._split_rows()
        if not len(split.search.rows) or (neighbour and budget.is_out_of_time()):
            result = SearchResult(None if neighbour else (), budget.stopped_by or "too_few_rows")
            return result, None if neighbour else (yield from self.measure(Rule()))
        if is_first:
            problem.state.checks = yield from self._first_checks(split)
        checks, own_row = problem.state.checks, self._own_row(split)
        to_test, most_precise = yield from self._choose(split, checks, neighbour)

        def admits(candidate: Candidate) -> bool:
            covered = problem.counted.coverage(checks.rule_of(candidate))[-1].hits
            return neighbour is None or neighbour.admits(candidate, covered)

        if neighbour and neighbour.is_stricter and not neighbour.holds:
            # The rule that failed a stricter test may pass this one, where broader ones do not.
            to_test = list(dict.fromkeys([neighbour.candidate, *filter(admits, to_test)]))
        rules = list(map(checks.rule_of, to_test))
        counts = [split.precision(rule, label, own_row, plan.alpha)[-1] for rule in rules]
        is_promising = counts[0].hits >= plan.threshold * counts[0].total
        is_promising |= len(split.held_out.rows) < fewest_samples(plan.threshold, plan.alpha)
        reason: StopReason = "too_few_rows" if is_promising else "exhausted"
        notices: tuple[Notice, ...] = ()
        # All rules that passed are certified together, so take the broadest that is not refuted.
        for index, certificate in reversed(list(enumerate(fixed_sequence(counts, plan)))):
            rule = rules[index]
            if is_vetoed(problem.counted.precision(rule, label)[-1], plan):
                reason = "real_rows_disagree"
            elif admits(to_test[index]):
                upper_bound, notices = yield from self._on_new_rows(rule, counts[index], split)
                if upper_bound >= plan.threshold:
                    measured = yield from self.measure(rule, notices, is_certified=True)
                    result = SearchResult(to_test[index], "certified", certificate)
                    return result, replace(measured, upper_bound=upper_bound)
                reason = "memorised_rows"

        def precision(candidate: Candidate) -> float:
            count = split.search.precision(checks.rule_of(candidate), label)[-1]
            return count.lower_bound(config.LAST_RESORT_ALPHA)

        seen = [rule for rule in (most_precise, *to_test) if len(rule) <= plan.readable]
        if neighbour:
            seen = [neighbour.candidate, *filter(admits, [] if neighbour.is_stricter else seen)]
        best, reason = max(seen, key=precision), budget.stopped_by or reason
        if neighbour and best == neighbour.candidate:
            return SearchResult(None, reason), None
        return SearchResult(best, reason), (yield from self.measure(checks.rule_of(best), notices))

    def measure(
        self, rule: Rule, notices: tuple[Notice, ...] = (), is_certified: bool = False
    ) -> Task[Measurement]:
        problem, label = self.problem, self.problem.initial.label
        counted = problem.counted
        counts = [counted.precision(rule, label)] * 2
        if counted is problem.background:
            split = yield from self._split_rows()
            counts[0] = split.precision(rule, label, self._own_row(split), problem.plan.alpha)
            is_few = len(split.held_out.rows) < _FEW_HELD_OUT_ROWS
            notices += split.notices + (_REUSED_ROWS,) * (is_certified and is_few)
        steps = tuple(map(Step, (None, *rule), *counts, counted.coverage(rule)))
        no_samples = problem.space.instance()[:, :0]
        return Measurement(rule, steps, no_samples, counted.labels[:0], notices)

    def _first_checks(self, split: RowSplit) -> Task[RuleChecks]:
        dataset, rows = split.search_dataset, split.search
        checks = RuleChecks(self.problem.space.over(dataset))
        hits = rows.labels == self.problem.initial.label
        checks.remember(dataset.whole_rows(np.arange(len(hits))), hits)
        # One change seldom flips a real row, least of all one that the model has memorised.
        size = self.problem.budget.take(self.problem.plan.initial_sample(len(dataset.columns)))
        if size and (source_rows := checks.space.initial_sample(size, self._rng)).size:
            yield from self.problem.run_check(
                Check(source_rows, checks.space.build, partial(checks.remember, source_rows))
            )
        return checks

    def _choose(
        self, split: RowSplit, checks: RuleChecks, neighbour: Neighbour | None
    ) -> Task[Finalists]:
        """Choose the rules to test, on the search rows alone, and drop their ignored features."""
        problem, budget = self.problem, self.problem.budget
        hits = split.search.labels == problem.initial.label
        space = cast(RowSpace, checks.space).search_space(np.arange(len(hits)), hits)
        for _ in range(_OBSERVED_SEARCHES):
            found = finalists(space, problem.plan, budget, len(split.held_out.rows), neighbour)
            offered = space.offered.copy()
            for rule in (*found.to_test, found.most_precise):
                before = None
                while before != (before := checks.rule_of(rule)):
                    check = checks.check(rule, _OBSERVED_PAIRS, budget, self._rng)
                    yield from problem.run_check(check)
                offered[[c.feature for c in {*rule} - {*checks.only_proven(rule)}]] = False
            if (offered == space.offered).all() or budget.is_out_of_time():
                break
            space = replace(space, offered=offered)
        to_test = dict.fromkeys(map(checks.only_proven, found.to_test))
        return Finalists(list(to_test), checks.only_proven(found.most_precise))

    def _on_new_rows(
        self, rule: Rule, real: Count, split: RowSplit
    ) -> Task[tuple[float, tuple[Notice, ...]]]:
        """Check for memorising. Returns a bound on the precision on new rows, and a warning."""
        problem, plan, dataset = self.problem, self.problem.plan, split.search.dataset
        source_rows = split.mixed
        for predicate in rule:
            position = dataset.columns[dataset.index[predicate.feature]].positions[0]
            source_rows = source_rows[:, dataset.meets(predicate, source_rows[position])]
        source_rows = source_rows[:, :_MIXED_SAMPLES]
        source_rows = source_rows[:, problem.space.are_valid(source_rows)]
        if not (size := problem.budget.take(source_rows.shape[1])):
            return 1.0, ()
        labels = yield from problem.labels_of(
            source_rows[:, :size], "certifying", dataset.table.build
        )
        mixed = Count(int(np.count_nonzero(labels == problem.initial.label)), size)
        if not mixed_rows_disagree(real, mixed, plan):
            return 1.0, ()
        message = (
            f"A rule held for {real.hits:,} of {real.total:,} real rows, but for only "
            f"{mixed.hits:,} of {mixed.total:,} new ones mixed from them, as if the model had "
            "memorised the data. This sampler needs rows that the model was not fitted on: pass "
            "held-out rows as data."
        )
        return mixed.upper_bound(1 - plan.confidence), (Notice("memorised_rows", message),)

    def _split_rows(self) -> Task[RowSplit]:
        """The first call decides how many rows are labelled, and later ones keep to that."""
        problem, background, budget = self.problem, self.problem.background, self.problem.budget
        if problem.state.n_real_rows is None:
            yield from problem.run.verify_model()
            # Rows that set-up left unlabelled are charged even if an earlier call has labelled
            # them, so that the result does not depend on earlier calls.
            wanted = len(background.all_rows) - background.n_set_up
            granted = budget.grant(int(min(wanted, budget.samples * _LABELLING_SHARE)), least=0)
            if granted < wanted:
                budget.stopped_by = budget.stopped_by or "max_samples"
            problem.state.n_real_rows = background.n_set_up + granted
        size = problem.state.n_real_rows
        return (yield from background.split(problem.run, problem.random_state, size))

    def _own_row(self, split: RowSplit) -> Ints:
        """The explained row, if it is held out. It shaped the rule, so it cannot test it."""
        same = split.held_out.rows
        for value in self.problem.space.binned_row.binned:
            same = same[value.bins(same) == value.bin]
        return same[:1]


_REUSED_ROWS = Notice(
    "reused_rows",
    "Precision is counted on the rows that certified it, and they are few, so it may read a little "
    "high: rely on the certified lower bound.",
)
