"""The search under the observed sampler, where precision is about real rows.

The real rows are split once. A few rules are chosen on one part, and tested on the other.
"""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from anchors_widget._utils.types import Task
from anchors_widget.explain.problem import TESTING, Measurement
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.results.evidence import Notice, Step, StopReason
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import Check
from anchors_widget.search import config
from anchors_widget.search.certify import fewest_samples
from anchors_widget.search.observed import finalists, fixed_sequence, mixed_rows_disagree
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.background import RowSplit, TableProblem
from anchors_widget.tabular.row_space import RowSpace

_PAIRS = 128  # many one-feature pairs, as real rows lie far from the decision boundary
_SEARCHES = 3  # each leaves out the features that the model was found to ignore
_LABELLING_SHARE = 0.75  # of max_samples, for more real rows; the checks need the rest
_FEW_HELD_OUT_ROWS = 3000  # with fewer, a rule that passed reads a little too precise
# A model that has memorised the real rows keeps its prediction on them, but not on mixtures.
_MIXED_SAMPLES = 800
_REUSED_ROWS = Notice(
    "reused_rows",
    "Precision is counted on the rows that certified it, and they are few, so it may read a little "
    "high: rely on the certified lower bound.",
)


def find_observed(problem: TableProblem) -> Task[Measurement | StopReason]:
    """Return a certified rule or the best one, or only a reason if the previous rule stays."""
    plan, budget, before = problem.plan, problem.budget, problem.before
    is_first, split = problem.state.n_real_rows is None, (yield from _split_rows(problem))
    if not len(split.search.rows) or (before and budget.is_out_of_time()):
        reason = budget.stopped_by or "too_few_rows"
        return reason if before else replace(_measurement(problem, split, Rule()), reason=reason)
    if is_first:
        yield from _start_checks(problem, split)
    checks, (*to_test, most_precise) = problem.state.checks, (yield from _choose(problem, split))
    if before and problem.is_broadening and not problem.has_fallback:
        # The rule that failed a stricter test may pass this one, where broader ones do not.
        to_test = [before.candidate, *filter(problem.admits, to_test)]
    to_test = list(dict.fromkeys(to_test))
    counts = [_held_out(problem, split, checks.rule_of(each))[-1] for each in to_test]
    is_promising = counts[0].hits >= plan.threshold * counts[0].total
    is_promising |= len(split.held_out.rows) < fewest_samples(plan.threshold, plan.alpha)
    reason = "too_few_rows" if is_promising else "exhausted"
    notices: tuple[Notice, ...] = ()
    # All rules that passed are certified together, so take the broadest that is not refuted.
    for candidate, certificate in [*zip(to_test, fixed_sequence(counts, plan), strict=False)][::-1]:
        rule = checks.rule_of(candidate)
        if plan.is_vetoed(problem.real_precision(candidate)):
            reason = "real_rows_disagree"
        elif problem.admits(candidate):
            upper_bound, notices = yield from _on_new_rows(problem, split, rule, certificate.count)
            if upper_bound >= plan.threshold:
                found = _measurement(problem, split, rule, notices, is_certified=True)
                found = replace(found, certificate=certificate, upper_bound=upper_bound)
                return replace(found, candidate=candidate, reason="certified")
            reason = "memorised_rows"

    def precision(candidate: Candidate) -> float:
        count = split.search.precision(checks.rule_of(candidate), problem.initial.label)[-1]
        return count.lower_bound(config.LAST_RESORT_ALPHA)

    seen = [rule for rule in (most_precise, *to_test) if len(rule) <= plan.readable]
    if before:
        seen = [before.candidate, *filter(problem.admits, [] if problem.is_broadening else seen)]
    best, reason = max(seen, key=precision), budget.stopped_by or reason
    if before and best == before.candidate:
        return reason
    found = _measurement(problem, split, checks.rule_of(best), notices)
    return replace(found, candidate=best, reason=reason)


def measure_observed(problem: TableProblem, rule: Rule) -> Task[Measurement]:
    """Measure a rule on the held-out rows, or on all the rows that the user gave to count on."""
    split = (yield from _split_rows(problem)) if problem.counted is problem.background else None
    return _measurement(problem, split, rule)


def _measurement(
    problem: TableProblem,
    split: RowSplit | None,
    rule: Rule,
    notices: tuple[Notice, ...] = (),
    is_certified: bool = False,
) -> Measurement:
    precision = real = problem.counted.precision(rule, problem.initial.label)
    if split:
        is_few = len(split.held_out.rows) < _FEW_HELD_OUT_ROWS
        precision = _held_out(problem, split, rule)
        notices += split.notices + (_REUSED_ROWS,) * (is_certified and is_few)
    steps = tuple(map(Step, (None, *rule), precision, real, problem.counted.coverage(rule)))
    no_samples = problem.space.instance()[:, :0]
    return Measurement(rule, steps, no_samples, problem.counted.labels[:0], notices)


def _held_out(problem: TableProblem, split: RowSplit, rule: Rule) -> list[Count]:
    """For each prefix of a rule, the lower of its held-out counts with and without copies.

    The explained row is left out. It shaped the rule, so it cannot test it.
    """
    own = split.held_out.rows
    for value in problem.space.binned_row.binned:
        own = own[value.bins(own) == value.bin]
    parts = (part[~np.isin(part.rows, own[:1])] for part in split.test_sets)
    counts = zip(*(part.precision(rule, problem.initial.label) for part in parts), strict=True)
    return [min(pair, key=lambda count: count.lower_bound(problem.plan.alpha)) for pair in counts]


def _start_checks(problem: TableProblem, split: RowSplit) -> Task[None]:
    """Replace the rule checks by ones that know the search rows only."""
    dataset, hits = split.search_dataset, split.search.labels == problem.initial.label
    checks = problem.state.checks = RuleChecks(problem.space.over(dataset))
    checks.remember(dataset.whole_rows(np.arange(len(hits))), hits)
    # One change seldom flips a real row, least of all one that the model has memorised.
    if size := problem.budget.take(problem.plan.initial_sample(len(dataset.columns))):
        drawn = checks.space.initial_sample(size, problem.rng)
        check = Check(drawn, partial(checks.remember, drawn), checks.space.build)
        yield from problem.run_checks([check], TESTING)


def _choose(problem: TableProblem, split: RowSplit) -> Task[list[Candidate]]:
    """Find the `finalists` on the search rows alone, and drop the features that are ignored."""
    checks, budget, before = problem.state.checks, problem.budget, problem.before
    hits = split.search.labels == problem.initial.label
    space = cast(RowSpace, checks.space).search_space(np.arange(len(hits)), hits)
    broadest = before.candidate if before and not problem.is_broadening else None
    for _ in range(_SEARCHES):
        found = finalists(space, problem.plan, budget, len(split.held_out.rows), broadest)
        offered = space.offered.copy()
        for rule in found:
            checked = None
            while checked != (checked := checks.rule_of(rule)):  # until no bound moves
                both = checks.both(rule, _PAIRS, budget, problem.rng)
                yield from problem.run_checks(both, TESTING)
            offered[[each.feature for each in rule if each.feature not in checks.used]] = False
        if (offered == space.offered).all() or budget.is_out_of_time():
            break
        space = replace(space, offered=offered)
    return list(map(checks.only_proven, found))


def _on_new_rows(
    problem: TableProblem, split: RowSplit, rule: Rule, real: Count
) -> Task[tuple[float, tuple[Notice, ...]]]:
    """Check for memorising. Returns a bound on the precision on new rows, and a warning."""
    dataset, source_rows = split.search.dataset, split.mixed
    for predicate in rule:
        position = dataset.column(predicate.feature).positions[0]
        source_rows = source_rows[:, dataset.meets(predicate, source_rows[position])]
    source_rows = source_rows[:, :_MIXED_SAMPLES]
    source_rows = source_rows[:, problem.space.are_valid(source_rows)]
    check = Check(source_rows[:, : problem.budget.take(source_rows.shape[1])])
    mixed = count_true((yield from problem.run_checks([check], TESTING)))
    if not mixed_rows_disagree(real, mixed, problem.plan):
        return 1.0, ()
    message = (
        f"A rule held for {real.hits:,} of {real.total:,} real rows, but for only "
        f"{mixed.hits:,} of {mixed.total:,} new ones mixed from them, as if the model had "
        "memorised the data. This sampler needs rows that the model was not fitted on: pass "
        "held-out rows as data."
    )
    return mixed.upper_bound(1 - problem.plan.confidence), (Notice("memorised_rows", message),)


def _split_rows(problem: TableProblem) -> Task[RowSplit]:
    """The first call decides how many rows are labelled, and later ones keep to that."""
    background, budget, state = problem.background, problem.budget, problem.state
    if state.n_real_rows is None:
        yield from problem.run.verify_model()
        # Rows that set-up left unlabelled are charged even if an earlier call has labelled
        # them, so that the result does not depend on earlier calls.
        wanted = len(background.all_rows) - background.n_set_up
        granted = budget.grant(int(min(wanted, budget.samples * _LABELLING_SHARE)), least=0)
        if granted < wanted:
            budget.stopped_by = budget.stopped_by or "max_samples"
        state.n_real_rows = background.n_set_up + granted
    return (yield from background.split(problem.run, problem.random_state, state.n_real_rows))
