"""The search for a rule at one grid threshold: propose rules, race them, and certify the best.

It works in rounds. The proposer suggests a few rules from a surrogate of the model, with no model
call. The race draws samples under each, and the surrogate is refitted on them. Once the leading
rule is likely to pass, it is tested on fresh samples. A *flip* is a sample that gets another
prediction than the explained input, so a rule's flip rate is 1 - precision.

Real rows have a *veto*: a rule is not certified if those that meet it clearly flip too often.
"""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np

from anchors_widget._utils.types import Floats, Task
from anchors_widget.explain.problem import COMPARING, Measurement, Problem, split_like
from anchors_widget.explain.trial import Trial
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.sampling import Check
from anchors_widget.search import config
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import Certificate, Certifier
from anchors_widget.search.proposer import Proposal, Proposals, Proposer
from anchors_widget.search.race import MIN_CHANCE_TO_TEST, Race
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples
from anchors_widget.search.surrogate import InitialFit

# Rounds. A later grid threshold starts from a fitted surrogate, and so needs fewer.
_MAX_ROUNDS, _MAX_LATER_ROUNDS = 12, 4
_SHORT_ROUNDS = 3  # to find the best readable rule, if only a long one would pass
_MAX_UNCONDITIONAL_RATE = 0.9  # of the maximum error rate; above it, the empty rule is not tested
# Testing waits for up to this many rounds, while each round raises the objective by this much.
_PATIENT_ROUNDS, _MIN_ROUND_GAIN = 6, 0.28

# Proposing. The target error rate lies this many standard errors under the rate that just passes.
_TARGET_RATE_Z = 1.5
# The surrogate may err either way, so three targets are raced: (factor, share of samples).
_BEAM = ((1.0, 0.5), (1.7, 0.2), (0.55, 0.15))
_MAX_SHORTER = 6  # rules with one condition dropped, in case the surrogate imagines an effect
# From this round on, the tightest rule gets this share of the samples, as a last resort.
_TIGHTEST_FROM_ROUND, _TIGHTEST_SHARE = 6, 0.25

# Testing. The leader was picked for looking good, so its test is sized for a higher flip rate.
_GUESS_INFLATION = 1.15
_RACE_PAIRS_DIVISOR = 4  # a race carries only a few of the one-feature pairs that a test would
_LATE_MEASURE_SHARE = 0.25  # of the usual samples, once max_seconds is up

# Narrowing a rule that real rows refute. Keeping under this share of them only hides the evidence.
_SQUEEZED_SHARE = 1 / 3
_NARROWING_ALPHA = 0.001  # strict, since the best of many narrower rules looks good by chance

# Swap moves, which replace several conditions by one. Each costs a model call and a round.
_MAX_SWAPS, _MIN_CONDITIONS_TO_SWAP = 2, 4
_SWAP_MAX_RATE = 3  # times the maximum error rate; moving its bounds can repair such a rule


NewProposer: TypeAlias = Callable[[InitialFit, Plan], Proposer]


class Search:
    """It continues from the previous grid threshold's proposer, or else calls `new_proposer`."""

    _proposer: Proposer
    _trial: Trial  # of the latest rule that was tested or measured

    def __init__(self, problem: Problem, new_proposer: NewProposer) -> None:
        self._problem, self._new_proposer = problem, new_proposer
        self._plan, self._budget, self._checks = problem.plan, problem.budget, problem.state.checks
        self._race = Race(problem.plan, problem.state.counts)
        self._certifier = Certifier(problem.plan, problem.budget)
        self._swaps_left, self._latest = _MAX_SWAPS, Candidate()
        self._tested: Trial | None = None  # the latest that drew samples
        self._would_restate = False  # whether only a rule that restates the input would pass
        self._refuted: Candidate | None = None  # a rule that holds on samples, but not on real rows

    def run(self) -> Task[Measurement | StopReason]:
        """Return a certified rule or the best one, or only a reason if the previous rule stays."""
        problem, budget = self._problem, self._budget
        reserved = budget.take(self._plan.for_steps)
        # Under a budget, a lower threshold gets a search of its own, with new samples.
        for_failure = 0 if problem.run.meter.budget else budget.take(self._plan.for_failure)
        is_found = yield from self._find()
        budget.samples += for_failure
        problem.state.counts = self._race.recent()
        reason: StopReason = "certified"
        if not is_found:
            best, reason = self._best_failure()
            keeps_previous = problem.has_fallback or (problem.before and budget.stopped_by)
            if keeps_previous or best is None or not (yield from self._measure(best)):
                budget.samples += reserved
                return reason
        budget.samples += reserved
        yield from problem.run_checks(self._trial.step_checks(), "measuring")
        return self._trial.measurement(reason)

    def _find(self) -> Task[bool]:
        """Search until a rule is certified, or until there is no hope."""
        problem, plan, before = self._problem, self._plan, self._problem.before
        real = problem.real_precision(())
        base = real if real.total else problem.initial.fit.samples.count
        unconditional = Proposal((), base.misses / max(base.total, 1), 0.0)
        nothing_to_name = not problem.initial.fit.space.offered.any() or plan.max_conditions == 0
        may_pass = unconditional.flip_rate < plan.max_error_rate * _MAX_UNCONDITIONAL_RATE
        is_found = (may_pass or nothing_to_name) and (yield from self._certify(unconditional))
        if is_found or nothing_to_name:
            return is_found

        self._start(plan, before.candidate if before else ())
        is_found = yield from self._rounds(_MAX_LATER_ROUNDS if before else _MAX_ROUNDS)
        if is_found or problem.has_fallback or self._refuted is not None:
            return is_found
        if (yield from self._last_resort()):
            return True
        is_long = self._would_restate or len(self._latest) > plan.readable
        if self._budget.stopped_by or not is_long:
            return False
        self._start(replace(plan, max_conditions=plan.readable), self._in_order(self._latest))
        return (yield from self._rounds(_SHORT_ROUNDS))

    def _start(self, plan: Plan, rule: Candidate) -> None:
        problem = self._problem
        proposer = problem.state.proposer or self._new_proposer(problem.initial.fit, plan)
        only_narrows = problem.before is not None and not problem.is_broadening
        self._proposer = problem.state.proposer = proposer.continued(plan, rule, only_narrows)

    def _rounds(self, count: int) -> Task[bool]:
        """Each round proposes rules, and then either races them or tests the leading one."""
        problem, race, caution = self._problem, self._race, 1.0
        objective = np.inf if problem.before else -np.inf
        for round_ in range(count):
            if round_ and not self._budget.has(self._certifier.fewest):
                break
            alpha, size = self._next_test
            target = caution * self._plan.rate_under_passing(_TARGET_RATE_Z, alpha, size)
            proposals = self._proposer.propose([target * each for each, _ in _BEAM], race.recent())
            self._latest = proposals.best[0].candidate
            if problem.has_fallback and not problem.admits(self._latest):
                break  # nothing better than the previous rule is in sight
            if proposals.samples_wanted and self._may_race:
                yield from self._sample({(): self._grant(proposals.samples_wanted)})
                continue

            leader = self._leader(proposals)
            previous, objective = objective, proposals.best[0].objective
            is_learning = round_ < _PATIENT_ROUNDS and objective > previous + _MIN_ROUND_GAIN
            is_likely = leader and race.chance_of_passing(leader, alpha, size) > MIN_CHANCE_TO_TEST
            # A limit that cuts the test short allows only one, so the race first takes its share.
            is_learning |= size < self._plan.certify
            if leader and ((is_likely and not is_learning) or not self._may_race):
                if (is_found := (yield from self._try(leader, proposals))) is not None:
                    return is_found
            elif not (yield from self._race_beam(proposals, round_)) and leader is None:
                caution /= 2  # every proposed rule was ruled out, so aim for fewer flips
            if self._budget.stopped_by or (round_ and race.is_ruled_out(self._tightest)):
                break
        return False

    @property
    def _may_race(self) -> bool:
        return self._budget.samples >= self._plan.for_test + self._plan.race / 2

    @property
    def _next_test(self) -> tuple[float, int]:
        """Its error rate, and its size if the race goes on for as long as the limit allows."""
        return self._certifier.alpha, min(self._certifier.size, self._plan.for_test)

    def _grant(self, wanted: int) -> int:
        """Samples for the race, which must leave enough for a test."""
        return self._budget.grant(int(min(wanted, self._budget.samples - self._plan.for_test)))

    def _leader(self, proposals: Proposals) -> Proposal | None:
        """The rule that would be tested next."""
        rivals = [*proposals.best, *proposals.shorter, *proposals.known]
        longest = self._plan.readable if self._would_restate else math.inf
        ranked = self._race.ranked(rivals, *self._next_test)
        allowed = (each for each in ranked if len(each.candidate) <= longest)
        return next((each for each in allowed if self._problem.admits(each.candidate)), None)

    def _try(self, leader: Proposal, proposals: Proposals) -> Task[bool | None]:
        """Test the leader, unless another rule needs a look first.

        Returns True if it passed, False if the search should give up, and None if it should go on.
        """
        broader = proposals.best_without_veto
        if self._only_hides_a_veto(leader.candidate, broader):
            # Sample the broader rule, since the surrogate may simply be wrong about it.
            yield from self._sample({broader: self._grant(self._plan.race)})
            if self._plan.is_vetoed(self._race.counts.get(broader, Count())):
                return None
            self._refuted = broader
            return False
        if (yield from self._finds_a_swap(leader.candidate)):
            return None
        if (yield from self._certify(leader)):
            return True
        if self._restates_input(leader.candidate):
            self._latest = leader.candidate
            return False
        return None

    def _race_beam(self, proposals: Proposals, round_: int) -> Task[list[LabelledSamples]]:
        """Sample the proposed rules and their shorter forms."""
        shorter, share = proposals.shorter[:_MAX_SHORTER], self._proposer.shorter_share
        weights = {proposal.candidate: share / len(shorter) for proposal in shorter}
        for proposal, (_, share) in zip(proposals.best, _BEAM, strict=True):
            weights[proposal.candidate] = weights.get(proposal.candidate, 0) + share
        if round_ >= _TIGHTEST_FROM_ROUND and self._plan.max_conditions is None:
            weights[self._tightest] = _TIGHTEST_SHARE
        size = self._grant(int(self._plan.race * sum(weights.values())))
        return self._sample(self._race.share_out(weights, size))

    def _sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        """Draw samples under several rules, label them in one model call, and learn from them."""
        problem, checks = self._problem, self._checks
        if not (sizes := {rule: size for rule, size in sizes.items() if size}):
            return []
        drawn = [problem.draw(checks.rule_of(r), n, problem.rng)[0] for r, n in sizes.items()]
        source_rows = np.hstack(drawn)
        scores: Sequence[Floats | None] = [None] * len(drawn)
        if problem.initial.decision_scores:  # they say more than labels, so they guide the search
            joined = yield from problem.decision_scores(source_rows, COMPARING)
            hits, scores = joined > 0, split_like(drawn, joined)
        else:
            likeliest = max(sizes, key=sizes.__getitem__)
            n_pairs = math.ceil(self._plan.pairs / self._plan.effort / _RACE_PAIRS_DIVISOR)
            pairs = checks.pairs(likeliest, n_pairs, self._budget, problem.rng)
            hits = yield from problem.run_checks([pairs, Check(source_rows)], COMPARING)
            hits = hits[pairs.source_rows.shape[1] :]
        checks.remember(source_rows, hits)
        # Binning costs by the column and hardly by the sample, so it is done once for all rules.
        bins = cache(lambda: split_like(drawn, problem.space.bins(source_rows)))
        each_bins = [partial(lambda i: bins()[i], i) for i in range(len(drawn))]
        labelled = list(map(LabelledSamples, split_like(drawn, hits), each_bins, sizes, scores))
        self._learn(labelled)
        return labelled

    def _learn(self, drawn: list[LabelledSamples]) -> None:
        for samples in drawn:
            self._race.record(samples.under, samples.count)
        if hasattr(self, "_proposer"):  # the empty rule may be tested before there is one
            self._proposer.learn(drawn)

    def _finds_a_swap(self, leader: Candidate) -> Task[bool]:
        """Look for a shorter form of a long rule, and go on from there if it nearly holds."""
        if len(leader) < _MIN_CONDITIONS_TO_SWAP or not (self._swaps_left and self._may_race):
            return False
        swapped = self._proposer.swap_move(leader)
        if swapped is None or swapped in self._race.counts:
            return False
        self._swaps_left -= 1
        tried = yield from self._sample({swapped: self._grant(self._plan.race // 2)})
        count = tried[0].count if tried else Count()
        if nearly_holds := count.misses < _SWAP_MAX_RATE * self._plan.max_error_rate * count.total:
            self._proposer.start_from(swapped)
        return nearly_holds

    def _only_hides_a_veto(self, leader: Candidate, broader: Candidate) -> bool:
        """Whether the leader escapes a broader rule's veto only by covering fewer real rows."""
        names, more_names = ({each.feature for each in rule} for rule in (broader, leader))
        vetoed = self._problem.real_precision(broader)
        if not (names <= more_names and self._plan.is_vetoed(vetoed)):
            return False
        real = self._problem.real_precision(leader)
        falls_short = real.hits < self._plan.threshold * real.total and real.total < vetoed.total
        is_squeezed = names == more_names and real.total < _SQUEEZED_SHARE * vetoed.total
        is_no_better = real.lower_bound(_NARROWING_ALPHA) <= (vetoed.share or 0)
        return (falls_short or is_squeezed) and is_no_better

    def _certify(self, proposal: Proposal) -> Task[bool]:
        """Test a rule. If the checks amend it, test the amended rule in its place."""
        problem, candidate = self._problem, proposal.candidate
        rate, _ = self._race.posterior(proposal)
        guess = max(rate * _GUESS_INFLATION, self._plan.max_error_rate / 100)
        while True:
            self._race.retired.add(candidate)
            is_vetoed = self._plan.is_vetoed(problem.real_precision(candidate))
            if is_vetoed or not problem.admits(candidate):
                return False
            if self._restates_input(candidate):
                self._would_restate = True
                return False
            certifier = self._certifier
            if not self._budget.has(certifier.fewest):
                return False
            trial = self._new_trial(candidate)
            if (yield from trial.passes_first_checks(certifier.fewest)):
                result = yield from certifier.test(trial.add_checked_batch, guess)
                if result != "amended":
                    break
            before, candidate = candidate, self._checks.only_proven(candidate)
            if not self._proposer.can_drop({*before} - {*candidate}):
                return False
        trial.certificate, self._tested = result, trial if trial.batches else self._tested
        self._learn([self._labelled(candidate, batch) for batch in trial.batches])
        return result is not None

    def _measure(self, candidate: Candidate) -> Task[bool]:
        """Measure the best rule of a search that failed, unless it may not follow the previous one.

        Its bound may still certify it at a lower threshold.
        """
        is_late = self._budget.stopped_by == "max_seconds"
        wanted = math.ceil(self._plan.measure * (_LATE_MEASURE_SHARE if is_late else 1))
        if self._tested and self._budget.samples < wanted / 2:
            self._trial = self._tested  # its test has taken the samples, and must serve
            return True
        while self._problem.admits(candidate):
            trial = self._new_trial(candidate)
            if (yield from trial.passes_first_checks(wanted // 2)) and (
                count := (yield from trial.add_checked_batch(self._budget.take(wanted)))
            ):
                bound = self._plan.lower_bound(count, self._certifier.alpha)
                trial.certificate = Certificate(count, bound)
                return True
            candidate = self._checks.only_proven(candidate)
        return False

    def _new_trial(self, candidate: Candidate) -> Trial:
        ordered = self._in_order(candidate)
        self._trial = Trial(self._problem, self._checks.rule_of(ordered), ordered)
        return self._trial

    def _labelled(self, candidate: Candidate, batch: Predictions) -> LabelledSamples:
        """A test's batch as samples to learn from."""
        label, reader = self._problem.initial.label, self._problem.initial.decision_scores
        source_rows, hits = batch.inputs.source_rows, batch.labels == label
        self._checks.remember(source_rows, hits)
        # Scores that come from another method of the model would need a call of their own.
        scores = reader.beyond_cut(batch.outputs, label) if reader and not reader.method else None
        bins = partial(self._problem.space.bins, source_rows)
        return LabelledSamples(hits, bins, candidate, scores)

    def _restates_input(self, candidate: Candidate) -> bool:
        """Whether a rule is longer than the user allowed for, and only describes this input."""
        is_long = len(candidate) > self._plan.readable
        return is_long and self._problem.space.is_restated_by(self._checks.rule_of(candidate))

    def _in_order(self, candidate: Candidate) -> Candidate:
        return self._proposer.in_order_of_use(candidate) if candidate else ()

    @cached_property
    def _tightest(self) -> Candidate:
        """The rule that holds every feature to the explained input's own bin."""
        space = self._problem.initial.fit.space
        return tuple(
            BinCondition.of(index, np.arange(len(feature.mass)) == space.instance[index])
            for index, feature in enumerate(space.features)
            if space.offered[index] and feature.mass[space.instance[index]] < 1
        )

    def _most_precise(self, longest: int) -> Candidate | None:
        """The most precise rule sampled, or None if a higher threshold's rule should stay."""
        if self._problem.is_broadening and longest <= self._plan.readable:
            return None
        counts = self._race.counts
        ranked = sorted(counts, key=lambda r: -counts[r].lower_bound(config.LAST_RESORT_ALPHA))
        allowed = (rule for rule in ranked if len(rule) <= longest and self._problem.admits(rule))
        return next(allowed, tuple(sorted(self._in_order(self._latest)[:longest])))

    def _last_resort(self) -> Task[bool]:
        """Test the most precise rules seen, if they stand a chance."""
        for rule in dict.fromkeys([self._most_precise(sys.maxsize) or (), self._tightest]):
            count = self._race.counts.get(rule, Count())
            if self._budget.stopped_by or not count.total or self._race.is_ruled_out(rule):
                continue
            if (yield from self._certify(Proposal(rule, count.misses / count.total, 0))):
                return True
        return False

    def _best_failure(self) -> tuple[Candidate | None, StopReason]:
        """The rule to report when none is certified, and why none is."""
        if self._refuted is not None:
            return self._refuted, "real_rows_disagree"
        best, limit = self._most_precise(self._plan.readable), self._plan.max_conditions
        if self._budget.stopped_by or self._would_restate:
            return best, self._budget.stopped_by or "restates_input"
        is_at_limit = limit is not None and len(self._latest if best is None else best) >= limit
        return best, "max_conditions" if is_at_limit else "exhausted"
