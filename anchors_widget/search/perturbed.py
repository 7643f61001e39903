"""The search under the perturbed sampler: propose rules, race them, and certify the best.

It works in rounds. The proposer suggests a few rules from a surrogate of the model, with no model
call. The race draws samples under each, and the surrogate is refitted on them. Once the leading
rule is likely to pass, it is tested on fresh samples. A *flip* is a sample that gets another
prediction than the explained input, so a rule's flip rate is 1 - precision.

Real inputs have a *veto*: a rule is not certified if those that meet it clearly flip too often.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from anchors_widget._utils.types import Task
from anchors_widget.results.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certificate, Certifier, Neighbour, TestSamples
from anchors_widget.search.proposer import Proposal, Proposals, Proposer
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
_TARGET_RATE_AFTER_NO_LEADER = 0.5  # a factor, for when every proposed rule was ruled out
# The surrogate may err either way, so three targets are raced: (factor, share of samples).
_BEAM = ((1.0, 0.5), (1.7, 0.2), (0.55, 0.15))
_MAX_SHORTER = 6  # rules with one condition dropped, in case the surrogate imagines an effect
# From this round on, the tightest rule gets this share of the samples, as a last resort.
_TIGHTEST_FROM_ROUND, _TIGHTEST_SHARE = 6, 0.25

# Racing.
_RACE_ALPHA = 0.02  # the chance of ruling out a good rule; the guarantee does not depend on it
_RACE_MEMORY = 12  # recently raced rules, which the proposer scores again
# The surrogate's flip rate is a prior that weighs as much as this many flips. A tiny rate would
# then outweigh any sample, so it counts as at least this share of the maximum error rate.
_PRIOR_FLIPS, _MIN_PRIOR_RATE = 12.0, 0.5
_PRIOR_ROUND_DIVISOR = 3  # the prior weighs at least as much as a third of a round's samples
_SECOND_TEST_Z = 0.35  # how much a second interim test helps a rule, in standard errors
_CHANCE_WEIGHT = 0.45  # the objective that is traded for one unit of log chance of passing

# Testing. Each test spends alpha, so a rule with less than this chance to pass is raced instead.
_MIN_CHANCE_TO_CERTIFY = 0.25
# The leader was picked for looking good, so its test is sized for a slightly higher flip rate.
_GUESS_INFLATION = 1.15
_MIN_GUESS = 1 / 100  # of the maximum error rate

# Narrowing a rule that real rows refute. Keeping under this share of them only hides the evidence.
_SQUEEZED_SHARE = 1 / 3
_NARROWING_ALPHA = 0.001  # strict, since the best of many narrower rules looks good by chance

# Swap moves, which replace several conditions by one. Each costs a model call and a round.
_MAX_SWAPS, _MIN_CONDITIONS_TO_SWAP = 2, 4
_SWAP_RACE_SHARE = 0.5  # of a round's samples, which only have to show that the rule nearly holds
_SWAP_MAX_RATE = 3  # times the maximum error rate; moving its bounds can repair such a rule


class Oracle(TestSamples, Protocol):
    """The search's only access to the model and the data. `PerturbedSampler` implements it."""

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        """Draw samples under each rule, and label them all in one model call."""

    def new_proposer(self, plan: Plan) -> Proposer:
        """A proposer whose estimates suit the way that samples are drawn."""

    def only_proven(self, candidate: Candidate) -> Candidate:
        """The conditions whose features have been seen to change the model's answer."""

    def real(self, candidate: Candidate) -> Count:
        """Count the real inputs that meet a rule and get the explained prediction."""

    def covered(self, candidate: Candidate) -> int:
        """How many of the inputs that coverage counts meet a rule."""

    def restates_input(self, candidate: Candidate) -> bool:
        """Whether a long rule says little more than "this very input"."""


class Race:
    """A multi-armed bandit: it samples all live rules in one call, and drops those ruled out."""

    def __init__(self, oracle: Oracle, plan: Plan, counts: Mapping[Candidate, Count]) -> None:
        self._oracle, self._plan, self.counts = oracle, plan, dict(counts)
        self.retired: set[Candidate] = set()  # tested or vetoed already

    def run(
        self, weights: Mapping[Candidate, float], size: int
    ) -> Task[dict[Candidate, LabelledSamples]]:
        """Share `size` samples among the live rules, in proportion to their weights."""
        live = {rule: weight for rule, weight in weights.items() if not self.is_ruled_out(rule)}
        total = sum(live.values())
        return self.sample({rule: int(size * weight / total) for rule, weight in live.items()})

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[dict[Candidate, LabelledSamples]]:
        sizes = {rule: size for rule, size in sizes.items() if size}
        labelled = (yield from self._oracle.sample(sizes)) if sizes else []
        drawn = dict(zip(sizes, labelled, strict=True))
        for rule, samples in drawn.items():
            self.record(rule, samples)
        return drawn

    def record(self, rule: Candidate, samples: LabelledSamples) -> None:
        self.counts[rule] = self.counts.pop(rule, Count()) + samples.count

    def recent(self) -> dict[Candidate, Count]:
        return dict(list(self.counts.items())[-_RACE_MEMORY:])

    def is_ruled_out(self, candidate: Candidate) -> bool:
        count = self.counts.get(candidate, Count())
        return (
            candidate in self.retired
            or 1 - count.upper_bound(_RACE_ALPHA) > self._plan.max_error_rate
        )

    def posterior(self, proposal: Proposal) -> tuple[float, float]:
        """A rule's flip rate by the surrogate and its own samples, and its weight in flips."""
        plan, count = self._plan, self.counts.get(proposal.candidate, Count())
        prior_rate = max(proposal.flip_rate, plan.max_error_rate * _MIN_PRIOR_RATE)
        prior_size = max(_PRIOR_FLIPS / prior_rate, plan.race / _PRIOR_ROUND_DIVISOR)
        prior_flips = prior_size * proposal.flip_rate
        rate = (count.misses + prior_flips) / (count.total + prior_size)
        return max(rate, 1e-6), count.misses + max(_PRIOR_FLIPS, prior_flips)

    def chance_of_passing(self, proposal: Proposal, alpha: float) -> float:
        """The chance to pass a test, by a normal approximation to the log of the flip rate."""
        plan, (rate, flips) = self._plan, self.posterior(proposal)
        error = math.sqrt(plan.threshold * (1 / flips + 1 / (plan.certify * plan.max_error_rate)))
        return float(ndtr(math.log(plan.rate_under_passing(-_SECOND_TEST_Z, alpha) / rate) / error))

    def ranked(self, proposals: Sequence[Proposal], alpha: float) -> list[Proposal]:
        """The live rules, by how well they trade the objective against the chance of passing."""
        live = [proposal for proposal in proposals if not self.is_ruled_out(proposal.candidate)]
        return sorted(live, key=lambda each: self._prospects(each, alpha), reverse=True)

    def _prospects(self, proposal: Proposal, alpha: float) -> tuple[bool, float]:
        chance = self.chance_of_passing(proposal, alpha)
        discounted = proposal.objective + _CHANCE_WEIGHT * math.log(chance + 1e-300)
        return chance > _MIN_CHANCE_TO_CERTIFY, discounted


@dataclass(frozen=True)
class SearchResult:
    candidate: Candidate | None  # with the most useful condition first; None keeps the neighbour's
    reason: StopReason
    certificate: Certificate | None = None  # its bound need not reach the threshold


def is_vetoed(real: Count, plan: Plan) -> bool:
    """Whether the real rows under a rule show its precision to be under the threshold."""
    return plan.real_upper_bound(real) < plan.threshold


class Search:
    """The search at one grid threshold. It starts from the previous one's proposer and counts."""

    def __init__(
        self,
        initial: InitialFit,
        oracle: Oracle,
        plan: Plan,
        budget: Budget,
        neighbour: Neighbour | None,
        proposer: Proposer | None,
        counts: Mapping[Candidate, Count],
    ) -> None:
        self._initial, self._oracle, self._plan, self._budget = initial, oracle, plan, budget
        self._neighbour, self._space = neighbour, initial.space
        self.race = Race(oracle, plan, counts)
        self._certifier = Certifier(oracle, plan, budget)
        self.proposer = proposer
        self._swaps_left, self._latest = _MAX_SWAPS, Candidate()
        self._would_restate = False

    def run(self) -> Task[SearchResult]:
        """Search until a rule is certified. If none is, the result names the best one found."""
        plan, neighbour = self._plan, self._neighbour
        unconditional = Proposal((), self._base_flip_rate(self._initial.samples), 0.0)
        nothing_to_name = not self._space.offered.any() or plan.max_conditions == 0
        may_pass = unconditional.flip_rate < plan.max_error_rate * _MAX_UNCONDITIONAL_RATE
        if (may_pass or nothing_to_name) and (found := (yield from self._certify(unconditional))):
            return found
        if nothing_to_name:
            return SearchResult((), self._reason_for_failing(()))

        self._start(plan, neighbour.candidate if neighbour else ())
        found = yield from self._rounds(_MAX_LATER_ROUNDS if neighbour else _MAX_ROUNDS)
        if neighbour and neighbour.holds:
            return found or SearchResult(None, "certified")
        found = found or (yield from self._last_resort())
        is_long = self._would_restate or len(self._latest) > plan.readable
        if not found and is_long and not self._budget.stopped_by:
            self._start(replace(plan, max_conditions=plan.readable), self._in_order(self._latest))
            found = yield from self._rounds(_SHORT_ROUNDS)
        best = self._most_precise(plan.readable)
        return found or SearchResult(best, self._reason_for_failing(best))

    def settle(self, failed: SearchResult, size: int) -> Task[SearchResult]:
        """Measure the best rule of a search that failed."""
        candidate = failed.candidate
        while candidate is not None and self._admits(candidate):
            if bound := (yield from self._certifier.measure(self._in_order(candidate), size)):
                return SearchResult(self._in_order(candidate), failed.reason, bound)
            candidate = self._oracle.only_proven(candidate)
        return SearchResult(None, failed.reason)

    def _start(self, plan: Plan, rule: Candidate) -> None:
        proposer = self.proposer or self._oracle.new_proposer(plan)
        only_narrows = self._neighbour is not None and not self._neighbour.is_stricter
        self.proposer = proposer.continued(plan, rule, only_narrows)

    def _rounds(self, count: int) -> Task[SearchResult | None]:
        """Propose, race and test for up to `count` rounds. Returns None if no rule passes."""
        proposer, race, caution = self.proposer, self.race, 1.0
        assert proposer is not None
        last_objective = np.inf if self._neighbour else -np.inf
        for round_ in range(count):
            alpha = self._certifier.alpha
            target_rate = caution * self._plan.rate_under_passing(_TARGET_RATE_Z, alpha)
            rates = [target_rate * multiple for multiple, _ in _BEAM]
            proposals = proposer.propose(rates, race.recent())
            self._latest = proposals.best[0].candidate
            if self._neighbour and self._neighbour.holds and not self._admits(self._latest):
                break
            if wanted := proposals.samples_wanted:
                extra = yield from race.sample({(): self._budget.grant(wanted, least=1)})
                proposer.learn(list(extra.values()))
                continue
            ranked = race.ranked([*proposals.best, *proposals.shorter, *proposals.known], alpha)
            # The leader is the rule that would be tested next.
            leader = next((each for each in ranked if self._may_lead(each.candidate)), None)
            # Racing goes on while the surrogate still finds much better rules.
            improving = proposals.best[0].objective > last_objective + _MIN_ROUND_GAIN
            learning = round_ < _PATIENT_ROUNDS and improving
            likely = leader and race.chance_of_passing(leader, alpha) > _MIN_CHANCE_TO_CERTIFY
            last_objective = proposals.best[0].objective
            if leader and likely and not learning:
                if self._passes_only_by_low_support(leader.candidate, proposals.best_without_veto):
                    if (yield from self._may_hold(proposals.best_without_veto, proposer)):
                        return SearchResult(proposals.best_without_veto, "real_rows_disagree")
                    continue
                if (yield from self._finds_a_swap(leader.candidate, proposer)):
                    continue
                if found := (yield from self._certify(leader)):
                    return found
                if self._restates_input(leader.candidate):
                    self._latest = leader.candidate
                    break
            elif drawn := (yield from self._race_beam(proposals, round_)):
                proposer.learn(drawn)
            elif leader is None:
                caution *= _TARGET_RATE_AFTER_NO_LEADER
            if self._budget.stopped_by or (round_ and race.is_ruled_out(self._tightest)):
                break
        return None

    def _admits(self, candidate: Candidate) -> bool:
        neighbour = self._neighbour
        return neighbour is None or neighbour.admits(candidate, self._oracle.covered(candidate))

    def _may_lead(self, candidate: Candidate) -> bool:
        is_too_long = self._would_restate and len(candidate) > self._plan.readable
        return not is_too_long and self._admits(candidate)

    def _restates_input(self, candidate: Candidate) -> bool:
        """Whether a rule is longer than the user allowed for, and only describes this input."""
        return len(candidate) > self._plan.readable and self._oracle.restates_input(candidate)

    def _in_order(self, candidate: Candidate) -> Candidate:
        return self.proposer.in_order_of_use(candidate) if self.proposer else candidate

    def _base_flip_rate(self, initial: LabelledSamples) -> float:
        real = self._oracle.real(())
        count = real if real.total else initial.count
        return count.misses / max(count.total, 1)

    def _race_beam(self, proposals: Proposals, round_: int) -> Task[list[LabelledSamples]]:
        """Sample the proposed rules and their shorter forms, in one model call."""
        assert self.proposer is not None
        shorter, share = proposals.shorter[:_MAX_SHORTER], self.proposer.shorter_share
        weights = {proposal.candidate: share / len(shorter) for proposal in shorter}
        for proposal, (_, share) in zip(proposals.best, _BEAM, strict=True):
            weights[proposal.candidate] = weights.get(proposal.candidate, 0) + share
        if round_ >= _TIGHTEST_FROM_ROUND and self._plan.max_conditions is None:
            weights[self._tightest] = _TIGHTEST_SHARE
        size = int(self._plan.race * sum(weights.values()))
        drawn = yield from self.race.run(weights, self._budget.grant(size, least=1))
        return list(drawn.values())

    def _finds_a_swap(self, leader: Candidate, proposer: Proposer) -> Task[bool]:
        """Look for a shorter form of a long rule, and go on from there if it nearly holds."""
        if len(leader) < _MIN_CONDITIONS_TO_SWAP or not self._swaps_left:
            return False
        race, swapped = self.race, proposer.swap_move(leader)
        if swapped is None or swapped in race.counts:
            return False
        self._swaps_left -= 1
        size = self._budget.grant(int(self._plan.race * _SWAP_RACE_SHARE), least=1)
        tried = yield from race.sample({swapped: size})
        min_precision = 1 - _SWAP_MAX_RATE * self._plan.max_error_rate
        if not tried or (tried[swapped].count.share or 0) < min_precision:
            return False
        proposer.start_from(swapped)
        proposer.learn(list(tried.values()))
        return True

    def _may_hold(self, candidate: Candidate, proposer: Proposer) -> Task[bool]:
        """Sample a rule that real rows refute, as the surrogate may simply be wrong about it."""
        drawn = yield from self.race.sample({candidate: self._budget.grant(self._plan.race, 1)})
        proposer.learn(list(drawn.values()))
        return not is_vetoed(self.race.counts.get(candidate, Count()), self._plan)

    def _passes_only_by_low_support(self, leader: Candidate, best_without_veto: Candidate) -> bool:
        """Whether the leader escapes a broader rule's veto only by covering fewer real rows."""
        names, more_names = ({c.feature for c in rule} for rule in (best_without_veto, leader))
        if not (
            names <= more_names
            and is_vetoed(vetoed := self._oracle.real(best_without_veto), self._plan)
        ):
            return False
        real = self._oracle.real(leader)
        falls_short = real.hits < self._plan.threshold * real.total and real.total < vetoed.total
        is_squeezed = names == more_names and real.total < _SQUEEZED_SHARE * vetoed.total
        is_no_better = real.lower_bound(_NARROWING_ALPHA) <= (vetoed.share or 0)
        return (falls_short or is_squeezed) and is_no_better

    def _certify(self, proposal: Proposal) -> Task[SearchResult | None]:
        """Test a rule as the oracle's checks amend it. The samples refit the surrogate."""
        candidate, race = proposal.candidate, self.race
        rate, _ = race.posterior(proposal)
        guess = max(rate * _GUESS_INFLATION, self._plan.max_error_rate * _MIN_GUESS)
        while True:
            race.retired.add(candidate)
            if is_vetoed(self._oracle.real(candidate), self._plan) or not self._admits(candidate):
                return None
            if self._restates_input(candidate):
                self._would_restate = True
                return None
            ordered = self._in_order(candidate)
            if tested := (yield from self._certifier.test(ordered, guess)):
                break
            before, candidate = candidate, self._oracle.only_proven(candidate)
            if self.proposer and not self.proposer.can_drop({*before} - {*candidate}):
                return None
        certificate, drawn = tested
        for samples in drawn:
            race.record(candidate, samples)
        if drawn and self.proposer:
            self.proposer.learn(drawn)
        return SearchResult(ordered, "certified", certificate) if certificate else None

    @cached_property
    def _tightest(self) -> Candidate:
        """The rule that holds every feature to the explained input's own bin."""
        space = self._space
        return tuple(
            BinCondition.of(index, np.arange(len(feature.mass)) == space.instance[index])
            for index, feature in enumerate(space.features)
            if space.offered[index] and feature.mass[space.instance[index]] < 1
        )

    def _most_precise(self, longest: int) -> Candidate | None:
        """The most precise rule sampled, or None if the stricter neighbour's should stay."""
        if self._neighbour and self._neighbour.is_stricter and longest <= self._plan.readable:
            return None
        counts = self.race.counts
        ranked = sorted(
            counts, key=lambda rule: -counts[rule].lower_bound(config.LAST_RESORT_ALPHA)
        )
        allowed = (rule for rule in ranked if len(rule) <= longest and self._admits(rule))
        return next(allowed, tuple(sorted(self._in_order(self._latest)[:longest])))

    def _last_resort(self) -> Task[SearchResult | None]:
        """Test the most precise rules seen, if they stand a chance."""
        for rule in dict.fromkeys([self._most_precise(sys.maxsize) or (), self._tightest]):
            count = self.race.counts.get(rule, Count())
            if self._budget.stopped_by or not count.total or self.race.is_ruled_out(rule):
                continue
            if found := (yield from self._certify(Proposal(rule, count.misses / count.total, 0))):
                return found
        return None

    def _reason_for_failing(self, best: Candidate | None) -> StopReason:
        if self._budget.stopped_by:
            return self._budget.stopped_by
        if self._would_restate:
            return "restates_input"
        limit, length = self._plan.max_conditions, len(self._latest if best is None else best)
        return "max_conditions" if limit is not None and length >= limit else "exhausted"
