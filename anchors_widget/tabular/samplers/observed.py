"""The observed sampler: precision is about real rows, which are split once."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Ints, Task
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.explain.sampler import Finding, Measurement, Sampler
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.evidence import Notice, Step, StopReason
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import SourceRows
from anchors_widget.search import config
from anchors_widget.search.certify import Neighbour, fewest_samples
from anchors_widget.search.observed import Finalists, finalists, fixed_sequence, mixed_rows_disagree
from anchors_widget.search.perturbed import SearchResult, is_vetoed
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.background import RealRows, TableBackground
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.rows import table_like
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.samplers.joint import mixed_rows

_OBSERVED_PAIRS = 128  # real rows lie further from the boundary
_OBSERVED_SEARCHES = 3  # each without the features that the last wrongly named
_SEARCH_SHARE = 0.4  # of the rows; the test needs more of them than the search does
_LABELLING_SHARE = 0.75  # of max_samples, for more real rows; the checks need the rest
_MAX_SEARCH_ROWS = 6144
_FEW_HELD_OUT_ROWS = 3000  # with fewer, passing the test inflates a precision enough to say so
# A model that memorises its training rows flips on rows mixed from them, and not on them.
_MIXED_SAMPLES = 800

_MANY_COPIES = 0.2  # of the rows; real tables have a few
_FEW_DISTINCT = 0.6  # of those that chance would leave
_MIXED_FROM, _MIXED_ROWS, _MIXED_CELLS = 8192, 32_768, 4_000_000


class RowSplit:
    """`search` has all the say in choosing a rule, and `held_out` none.

    Copies of a row may be natural, and then each counts, or come from oversampling, and then they
    count once. The data does not say which, so a rule is tested both ways.
    """

    def __init__(self, real: RealRows, random_state: int) -> None:
        self._real, self._random_state = real, random_state
        codes = np.array([column.value_codes(real.rows) for column in real.dataset.columns])
        codes = codes.reshape(-1, len(real.rows))
        self._is_kept = ~_copies(codes, real.rows)
        self._codes, distinct = codes[:, self._is_kept], real[self._is_kept]
        size = min(int(len(distinct.rows) * _SEARCH_SHARE), _MAX_SEARCH_ROWS)
        # A random part of the rows, copies and all. It leaves out the distinct rows for the search.
        places = np.arange(len(real.rows))
        is_searched, is_early = (
            np.isin(real.rows, distinct.rows[:size]),
            places < size * len(places) / len(distinct.rows),
        )
        self.held_out = distinct[size:]
        with_copies = real[np.where(self._is_kept, ~is_searched, ~is_early)]
        self.test_sets = (self.held_out,) if self._is_kept.all() else (self.held_out, with_copies)
        # Copies of a held-out row would give its label away to the search.
        same = _row_codes(codes)
        self.search = real[
            is_searched | (~self._is_kept & is_early & np.isin(same, same[is_searched]))
        ]

    def precision(self, rule: Rule, label: Any, left_out: Ints, alpha: float) -> list[Count]:
        """For each prefix of a rule, the lower of its held-out counts with and without copies."""
        parts = (part[~np.isin(part.rows, left_out)] for part in self.test_sets)
        counts = (part.precision(rule, label) for part in parts)
        return [
            min(pair, key=lambda count: count.lower_bound(alpha))
            for pair in zip(*counts, strict=True)
        ]

    @cached_property
    def search_dataset(self) -> Dataset:
        """The search rows as a table of their own, so that even the cuts come from them alone."""
        dataset = self.search.dataset
        table = table_like(dataset.table, dataset.table.build(dataset.whole_rows(self.search.rows)))
        return dataset.over(table, np.random.default_rng(self._random_state))

    @cached_property
    def mixed(self) -> SourceRows:
        """Stand-ins for rows that the model has not seen."""
        dataset, rng = self.search.dataset, np.random.default_rng(self._random_state)
        size = min(_MIXED_ROWS, _MIXED_CELLS // len(dataset.table.names))
        return mixed_rows(dataset, self._real[self._is_kept].rows[:_MIXED_FROM], size, rng)

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        total, kept = len(self._is_kept), self._codes.shape[1]
        if total - kept > _MANY_COPIES * total:
            message = (
                f"{total - kept:,} of {total:,} rows are copies of others, as after oversampling, "
                "so a rule must also hold with each distinct row counted once. "
                "Coverage counts them all."
            )
            return (Notice("duplicate_rows", message),)
        # Rows of few distinct values repeat by chance, but then so do rows put together at random.
        unrelated = np.array([np.roll(column, shift) for shift, column in enumerate(self._codes)])
        if kept and _row_codes(self._codes).max() < _FEW_DISTINCT * _row_codes(unrelated).max():
            message = (
                "Many rows of the data repeat, as so few columns can by chance, so each counts. "
                "If they are copies, as after oversampling, drop them to trust the certificate."
            )
            return (Notice("duplicate_rows", message),)
        return ()


def _row_codes(codes: Ints) -> Ints:
    """Equal for equal rows."""
    if not codes.size:
        return np.zeros(max(codes.shape[-1], 1), dtype=int)
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(codes.T), index=False))[0]


def _copies(codes: Ints, rows: Ints) -> Bools:
    """The repeats of each row whose values are together too rare to recur by chance."""
    log_chance = sum(np.log(np.bincount(column)[column] / len(rows)) for column in codes)
    # The earliest in the table stays. The earliest drawn would put all copied rows in one part.
    is_repeat = pd.Series(_row_codes(codes), rows).sort_index().duplicated()[rows].to_numpy()
    return np.asarray(is_repeat & (log_chance < -np.log(len(rows))))


class _WarmStart(NamedTuple):
    split: RowSplit
    checks: RuleChecks


class ObservedSampler(Sampler):
    _split: RowSplit | None = None
    _own_row: Ints  # among the held-out ones, if it is there

    def find(self, neighbour: Neighbour | None, warm_start: _WarmStart | None) -> Task[Finding]:
        problem, split = (
            self.problem,
            (yield from self._split_rows(warm_start and warm_start.split)),
        )
        plan, label, budget = problem.plan, problem.initial.label, problem.budget
        if not len(split.search.rows) or (neighbour and budget.is_out_of_time()):
            result = SearchResult(None if neighbour else (), budget.stopped_by or "too_few_rows")
            return Finding(result, Rule(), None if neighbour else (yield from self.measure(Rule())))
        checks = warm_start.checks.copy() if warm_start else (yield from self._first_checks(split))
        warm_start = _WarmStart(split, checks)
        to_test, most_precise = yield from self._choose(split, checks, neighbour)

        def admits(candidate: Candidate) -> bool:
            covered = problem.counted.coverage(checks.rule_of(candidate))[-1].hits
            return neighbour is None or neighbour.admits(candidate, covered)

        if neighbour and neighbour.is_stricter and not neighbour.holds:
            # The rule that failed a stricter test may pass this one, where broader ones do not.
            to_test = list(dict.fromkeys([neighbour.candidate, *filter(admits, to_test)]))
        rules = list(map(checks.rule_of, to_test))
        counts = [split.precision(rule, label, self._own_row, plan.alpha)[-1] for rule in rules]
        is_promising = counts[0].hits >= plan.threshold * counts[0].total
        is_promising |= len(split.held_out.rows) < fewest_samples(plan.threshold, plan.alpha)
        reason: StopReason = "too_few_rows" if is_promising else "exhausted"
        notices: tuple[Notice, ...] = ()
        # All that passed are certified together, so the broadest that nothing refutes will do.
        for index, certificate in reversed(list(enumerate(fixed_sequence(counts, plan)))):
            rule = rules[index]
            if is_vetoed(problem.counted.precision(rule, label)[-1], plan):
                reason = "real_rows_disagree"
            elif admits(to_test[index]):
                ceiling, notices = yield from self._on_new_rows(rule, counts[index], split)
                if ceiling >= plan.threshold:
                    measured = yield from self.measure(rule, notices, is_certified=True)
                    result = SearchResult(to_test[index], "certified", certificate)
                    return Finding(result, rule, measured, ceiling, warm_start=warm_start)
                reason = "memorised_rows"

        def precision(candidate: Candidate) -> float:
            count = split.search.precision(checks.rule_of(candidate), label)[-1]
            return count.lower_bound(config.LAST_RESORT_ALPHA)

        seen = [rule for rule in (most_precise, *to_test) if len(rule) <= plan.readable]
        if neighbour:
            seen = [neighbour.candidate, *filter(admits, [] if neighbour.is_stricter else seen)]
        best, reason = max(seen, key=precision), budget.stopped_by or reason
        if neighbour and best == neighbour.candidate:
            return Finding(SearchResult(None, reason), warm_start=warm_start)
        measured = yield from self.measure(rule := checks.rule_of(best), notices)
        return Finding(SearchResult(best, reason), rule, measured, warm_start=warm_start)

    def measure(
        self, rule: Rule, notices: tuple[Notice, ...] = (), is_certified: bool = False
    ) -> Task[Measurement]:
        problem, label = self.problem, self.problem.initial.label
        counted = problem.counted
        counts = [counted.precision(rule, label)] * 2
        if counted is problem.background:
            split = yield from self._split_rows()
            counts[0] = split.precision(rule, label, self._own_row, problem.plan.alpha)
            is_few = len(split.held_out.rows) < _FEW_HELD_OUT_ROWS
            notices += split.notices + (_REUSED_ROWS,) * (is_certified and is_few)
        steps = tuple(map(Step, (None, *rule), *counts, counted.coverage(rule)))
        return Measurement(
            steps, problem.space.instance()[:, :0], counted.labels[:0], None, notices
        )

    def _first_checks(self, split: RowSplit) -> Task[RuleChecks]:
        dataset, rows = split.search_dataset, split.search
        checks = RuleChecks(self.problem.space.over(dataset))
        hits = rows.labels == self.problem.initial.label
        checks.remember(dataset.whole_rows(np.arange(len(hits))), hits)
        # One change seldom flips a real row, least of all one that the model has memorised.
        size = self.problem.budget.take(self.problem.plan.initial_sample(len(dataset.columns)))
        if size and (source_rows := checks.space.initial_sample(size, self._rng)).size:
            yield from self._ask_about(
                Check(source_rows, checks.space.build, partial(checks.remember, source_rows))
            )
        return checks

    def _choose(
        self, split: RowSplit, checks: RuleChecks, neighbour: Neighbour | None
    ) -> Task[Finalists]:
        """Search and check, on the search rows alone."""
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
                    yield from self._ask_about(check)
                offered[[c.feature for c in {*rule} - {*checks.without_ignored(rule)}]] = False
            if (offered == space.offered).all() or budget.is_out_of_time():
                break
            space = replace(space, offered=offered)
        to_test = dict.fromkeys(map(checks.without_ignored, found.to_test))
        return Finalists(list(to_test), checks.without_ignored(found.most_precise))

    def _on_new_rows(
        self, rule: Rule, real: Count, split: RowSplit
    ) -> Task[tuple[float, tuple[Notice, ...]]]:
        """The highest precision that rows the model cannot have seen allow, if they disagree."""
        problem, plan, dataset = self.problem, self.problem.plan, split.search.dataset
        source_rows = split.mixed
        for predicate in rule:
            position = dataset.columns[dataset.index[predicate.feature]].positions[0]
            source_rows = source_rows[:, dataset.meets(predicate, source_rows[position])]
        source_rows = source_rows[:, :_MIXED_SAMPLES]
        source_rows = source_rows[:, problem.space.are_valid(source_rows)]
        if not (size := problem.budget.take(source_rows.shape[1])):
            return 1.0, ()
        inputs = Inputs(dataset.table.build, source_rows[:, :size])
        labels = (yield from problem.run.predict(inputs, "certifying")).labels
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

    def _label_rows(self) -> Task[RowSplit]:
        problem, background = self.problem, cast(TableBackground, self.problem.background)
        yield from problem.run.check()
        # Rows that set-up left unlabelled are charged even if an earlier run has labelled them, or
        # the result would depend on that.
        budget, wanted = problem.budget, len(background.all_rows) - background.n_set_up
        granted = budget.grant(int(min(wanted, budget.samples * _LABELLING_SHARE)), least=0)
        if granted < wanted:
            budget.stopped_by = budget.stopped_by or "max_samples"
        real = yield from background.extended(problem.run, background.n_set_up + granted)
        split: RowSplit = background.splits.get(len(real.rows)) or RowSplit(
            real, problem.random_state
        )
        background.splits.keep(len(real.rows), split)
        return split

    def _split_rows(self, known: RowSplit | None = None) -> Task[RowSplit]:
        if self._split:
            return self._split
        problem = self.problem
        self._split = split = known or (yield from self._label_rows())
        # The explained row shapes the rule, so if it is in the data it is no independent witness.
        held_out, same = split.held_out, np.arange(len(split.held_out.rows))
        for value in problem.space.binned_row.binned:
            same = same[value.bins(held_out.rows[same]) == value.bin]
        self._own_row = held_out.rows[same[:1]]
        return split


_REUSED_ROWS = Notice(
    "reused_rows",
    "Precision is counted on the rows that certified it, and they are few, so it may read a little "
    "high: rely on the certified lower bound.",
)
