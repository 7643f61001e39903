"""The search under the perturbed sampler: propose rules, race them, and certify the best."""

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

# The most of `max_samples` that a stage takes at once, so that the search still reaches its test.
_TARGET_RATE_Z = (
    1.5  # standard errors under the rate that just passes, so that a proposed rule likely does
)
# The flip rate that sizes a test errs high, as the leader was picked for looking good.
_GUESS_INFLATION = 1.15
_MIN_GUESS = 1 / 100  # of the allowed rate
_RACE_ALPHA = 0.02  # of ruling out a good rule; no part of the promise
_RACE_MEMORY = 12  # raced rules that the proposer scores again; older ones are stale
# The surrogate's flip rate is a prior that weighs as much as this many flips. A tiny rate would
# then outweigh any sample, so it counts as at least a share of the allowed one.
_PRIOR_FLIPS = 12.0
_MIN_PRIOR_RATE = 0.5
_PRIOR_ROUND_DIVISOR = 3  # the prior never weighs less than a round's samples over this
_SECOND_TEST_Z = 0.35  # how much easier a test is for having a second look
_MIN_CHANCE_TO_CERTIFY = 0.25  # a test spends alpha, so a long shot is raced instead
_CHANCE_WEIGHT = 0.45  # objective given up for each unit of log chance of passing
_MAX_ROUNDS = 12  # bounds the model calls on a row that has no good rule
_MAX_LATER_ROUNDS = 4  # at the other stops, which start from a fitted surrogate
_SHORT_ROUNDS = 3  # for the best readable rule, where only a long one would pass
_TIGHTEST_FROM_ROUND = 6  # by now the last resort may be needed, and it needs samples
_MAX_UNCONDITIONAL_RATE = 0.9  # of the allowed rate; above it, testing no rule wastes alpha
# Certifying waits, for so many rounds at most, while each raises the objective by this much.
_PATIENT_ROUNDS = 6
_MIN_ROUND_GAIN = 0.28
# The beam hedges against a surrogate that errs either way: (multiple of the aim, share of samples).
_BEAM = ((1.0, 0.5), (1.7, 0.2), (0.55, 0.15))
# Rules with a condition dropped are raced too, as the surrogate may imagine an effect.
_MAX_SHORTER = 6
_TIGHTEST_SHARE = 0.25
_TARGET_RATE_AFTER_NO_LEADER = 0.5  # every rule proposed was ruled out, so the aim is too high
_SQUEEZED_SHARE = 1 / 3  # of a vetoed rule's real rows: tighter cuts that leave fewer mend nothing
_NARROWING_ALPHA = 0.001  # the best of many ways to narrow a vetoed rule looks good by chance
_MIN_CONDITIONS_TO_SWAP = 4  # a shorter rule has little to gain
_MAX_SWAPS = 2  # each costs a model call and a round
_SWAP_RACE_SHARE = 0.5  # of a round: it only has to show that the rule nearly holds
_SWAP_MAX_RATE = 3  # times the allowed rate; moving its cuts can mend such a rule


class Oracle(TestSamples, Protocol):
    """The search's only access to the model and the data. `PerturbedSampler` implements it."""

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        """Draw samples under each rule, and label them all in one model call."""

    def new_proposer(self, plan: Plan) -> Proposer:
        """A proposer whose estimates suit the way that samples are drawn."""

    def without_ignored(self, candidate: Candidate) -> Candidate:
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
        """A rule's flip rate by the surrogate and its own samples, and the flips behind that."""
        plan, count = self._plan, self.counts.get(proposal.candidate, Count())
        prior_rate = max(proposal.flip_rate, plan.max_error_rate * _MIN_PRIOR_RATE)
        prior_size = max(_PRIOR_FLIPS / prior_rate, plan.race / _PRIOR_ROUND_DIVISOR)
        prior_flips = prior_size * proposal.flip_rate
        rate = (count.misses + prior_flips) / (count.total + prior_size)
        return max(rate, 1e-6), count.misses + max(_PRIOR_FLIPS, prior_flips)

    def chance_of_passing(self, proposal: Proposal, alpha: float) -> float:
        """By a normal approximation to the log of the flip rate that a test would see."""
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
    candidate: Candidate | None  # its most useful condition first; None keeps the neighbour's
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
        """A result with no certificate names the rule to `settle` for."""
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
            candidate = self._oracle.without_ignored(candidate)
        return SearchResult(None, failed.reason)

    def _start(self, plan: Plan, rule: Candidate) -> None:
        proposer = self.proposer or self._oracle.new_proposer(plan)
        only_narrows = self._neighbour is not None and not self._neighbour.is_stricter
        self.proposer = proposer.continued(plan, rule, only_narrows)

    def _rounds(self, count: int) -> Task[SearchResult | None]:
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
            leader = next((each for each in ranked if self._may_lead(each.candidate)), None)
            # Racing goes on while the surrogate still finds much better rules.
            improving = proposals.best[0].objective > last_objective + _MIN_ROUND_GAIN
            learning = round_ < _PATIENT_ROUNDS and improving
            likely = leader and race.chance_of_passing(leader, alpha) > _MIN_CHANCE_TO_CERTIFY
            last_objective = proposals.best[0].objective
            if leader and likely and not learning:
                if self._passes_only_by_low_support(leader.candidate, proposals.unchecked):
                    if (yield from self._may_hold(proposals.unchecked, proposer)):
                        return SearchResult(proposals.unchecked, "real_rows_disagree")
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
        """A user who allows more conditions than are readable has asked for such a rule."""
        return len(candidate) > self._plan.readable and self._oracle.restates_input(candidate)

    def _in_order(self, candidate: Candidate) -> Candidate:
        return self.proposer.in_order_of_use(candidate) if self.proposer else candidate

    def _base_flip_rate(self, initial: LabelledSamples) -> float:
        real = self._oracle.real(())
        count = real if real.total else initial.count
        return count.misses / max(count.total, 1)

    def _race_beam(self, proposals: Proposals, round_: int) -> Task[list[LabelledSamples]]:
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

    def _passes_only_by_low_support(self, leader: Candidate, unchecked: Candidate) -> bool:
        """Whether a rule just meets too few real rows for a veto, which `unchecked` gets."""
        names, more_names = ({c.feature for c in rule} for rule in (unchecked, leader))
        if not (
            names <= more_names and is_vetoed(vetoed := self._oracle.real(unchecked), self._plan)
        ):
            return False
        real = self._oracle.real(leader)
        falls_short = real.hits < self._plan.threshold * real.total and real.total < vetoed.total
        is_squeezed = names == more_names and real.total < _SQUEEZED_SHARE * vetoed.total
        is_no_better = real.lower_bound(_NARROWING_ALPHA) <= (vetoed.share or 0)
        return (falls_short or is_squeezed) and is_no_better

    def _certify(self, proposal: Proposal) -> Task[SearchResult | None]:
        """Test a rule, as the oracle's checks amend it. The samples teach the surrogate."""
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
            before, candidate = candidate, self._oracle.without_ignored(candidate)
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
        """Every feature held to the instance's bin."""
        space = self._space
        return tuple(
            BinCondition.of(index, np.arange(len(feature.mass)) == space.instance[index])
            for index, feature in enumerate(space.features)
            if space.offered[index] and feature.mass[space.instance[index]] < 1
        )

    def _most_precise(self, longest: int) -> Candidate | None:
        """Of the rules sampled. A stop looser than its neighbour has seen none better than that."""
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
