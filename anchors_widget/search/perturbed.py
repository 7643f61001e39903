"""The search under the perturbed sampler: propose, race, certify, and go round again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchors_widget._utils.tasks import Task
from anchors_widget.records.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.certify import Certificate, Certifier
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.proposer.proposer import Proposal, Proposals, Proposer
from anchors_widget.search.prune import prune
from anchors_widget.search.race import Race
from anchors_widget.search.space import (
    BinCondition,
    Candidate,
    LabelledSamples,
    Oracle,
    SearchSpace,
)


@dataclass(frozen=True)
class SearchResult:
    candidate: Candidate  # its most useful condition first
    reason: StopReason
    certificate: Certificate | None = None


def is_vetoed(real: Count, plan: Plan) -> bool:
    """Whether the real rows under a rule show its precision to be under the threshold."""
    return real.upper_bound(1 - plan.confidence) < plan.threshold


class Search:
    def __init__(self, space: SearchSpace, oracle: Oracle, plan: Plan, budget: Budget) -> None:
        self._space, self._oracle, self._plan, self._budget = space, oracle, plan, budget
        self._race = Race(oracle, plan)
        self._certifier = Certifier(oracle, plan, budget)
        margin = 1 - plan.aim / plan.allowed
        self._spread = min(1.0, config.MIN_BEAM_SPREAD + config.BEAM_SPREAD_SLOPE * margin)
        self._swaps_left = config.MAX_SWAPS
        self._vetoed: set[Candidate] = set()

    def run(self, initial: InitialFit) -> Task[SearchResult]:
        unconditional = Proposal((), self._base_flip_rate(initial.samples), 0.0)
        nothing_to_name = not self._space.offered.any() or self._plan.max_conditions == 0
        may_pass = unconditional.flip_rate < self._plan.allowed * config.MAX_UNCONDITIONAL_RATE
        if may_pass or nothing_to_name:
            certificate, _ = yield from self._certify(unconditional)
            if certificate:
                return SearchResult((), "certified", certificate)
            if nothing_to_name:
                return SearchResult((), self._reason_for_failing(()))

        proposer = Proposer(initial, self._plan)
        outcome = yield from self._rounds(proposer)
        return replace(outcome, candidate=proposer.in_order_of_use(outcome.candidate))

    def _rounds(self, proposer: Proposer) -> Task[SearchResult]:
        race, aim, last_objective = self._race, self._plan.aim, -np.inf
        for round_ in range(config.MAX_ROUNDS):
            rates = [aim * multiple**self._spread for multiple, _ in config.BEAM]
            proposals = proposer.propose(rates, race.recent())
            leader = race.leader(self._contenders(proposals))
            # Racing goes on while the surrogate is far off, or still finds much better rules.
            improving = proposals.best[0].objective > last_objective + config.MIN_ROUND_GAIN
            learning = round_ < config.PATIENT_ROUNDS and improving
            likely = leader and race.chance_of_passing(leader) > config.MIN_CHANCE_TO_CERTIFY
            ready = likely and race.surprise < config.MAX_SURPRISE_TO_CERTIFY
            last_objective = proposals.best[0].objective
            if leader and ready and not learning:
                if self._only_dodges_the_veto(leader.candidate, proposals.unchecked):
                    return SearchResult(proposals.unchecked, "real_rows_disagree")
                if (yield from self._finds_a_swap(leader.candidate, proposer)):
                    continue
                leader = yield from self._without_spare_conditions(leader)
                certificate, drawn = yield from self._certify(leader)
                if certificate:
                    return SearchResult(leader.candidate, "certified", certificate)
                aim *= config.AIM_AFTER_FAILED_TEST
            else:
                drawn = yield from self._race_beam(proposals, round_)
            if self._budget.stopped_by or race.is_ruled_out(self._tightest):
                break
            if round_ and race.surprise > config.SURPRISE_TO_LOWER_AIM:
                aim *= config.AIM_AFTER_SURPRISE
            if drawn:
                proposer.learn(drawn)
            elif leader is None:
                aim *= config.AIM_AFTER_NO_LEADER
        return (yield from self._last_resort(proposals.best[0].candidate))

    def _base_flip_rate(self, initial: LabelledSamples) -> float:
        real = self._oracle.real(())
        count = real if real.total else initial.count
        return count.misses / max(count.total, 1)

    def _contenders(self, proposals: Proposals) -> list[Proposal]:
        # A rule that no sample has met yet looks better to the surrogate than it is.
        surprise = float(np.clip(self._race.surprise, *config.UNRACED_SURPRISE_RANGE))
        optimism = surprise ** (config.UNRACED_SURPRISE_POWER * self._spread)
        return [
            proposal
            if proposal.candidate in self._race.counts
            else replace(proposal, flip_rate=proposal.flip_rate * optimism)
            for proposal in (*proposals.best, *proposals.shorter, *proposals.known)
        ]

    def _race_beam(self, proposals: Proposals, round_: int) -> Task[list[LabelledSamples]]:
        shorter = proposals.shorter[: config.MAX_SHORTER]
        weights = {proposal.candidate: config.SHORTER_SHARE / len(shorter) for proposal in shorter}
        for proposal, (_, share) in zip(proposals.best, config.BEAM, strict=True):
            weights[proposal.candidate] = weights.get(proposal.candidate, 0) + share
        if round_ >= config.TIGHTEST_FROM_ROUND and self._plan.max_conditions is None:
            weights[self._tightest] = config.TIGHTEST_SHARE
        drawn = yield from self._race.run(weights, self._budget.grant(self._plan.race, least=1))
        expected = {each.candidate: each.flip_rate for each in (*proposals.best, *shorter)}
        self._race.update_surprise(
            (expected.get(rule, 1), samples) for rule, samples in drawn.items()
        )
        return list(drawn.values())

    def _finds_a_swap(self, leader: Candidate, proposer: Proposer) -> Task[bool]:
        """Look for a shorter form of a long rule, and go on from there if it nearly holds."""
        if len(leader) < config.MIN_CONDITIONS_TO_SWAP or not self._swaps_left:
            return False
        race, swapped = self._race, proposer.swap_move(leader)
        if swapped is None or swapped in race.counts:
            return False
        self._swaps_left -= 1
        size = self._budget.grant(int(self._plan.race * config.SWAP_RACE_SHARE), least=1)
        tried = yield from race.sample({swapped: size})
        min_precision = 1 - config.SWAP_MAX_RATE * self._plan.allowed
        if not tried or (tried[swapped].count.share or 0) < min_precision:
            return False
        proposer.start_from(swapped)
        proposer.learn(list(tried.values()))
        return True

    def _without_spare_conditions(self, proposal: Proposal) -> Task[Proposal]:
        """A rule that hardly ever flips may carry conditions that the surrogate only imagines."""
        rate = self._race.posterior(proposal)[0] * min(self._race.surprise, 1)
        # With less effort the surrogate has seen fewer samples, and is doubted more often.
        max_rate = config.MAX_RATE_TO_PRUNE * self._plan.allowed / self._plan.effort
        if len(proposal.candidate) < 2 or rate > max_rate:
            return proposal
        shorter = yield from prune(proposal.candidate, self._race, self._plan, self._budget)
        if shorter == proposal.candidate or is_vetoed(self._oracle.real(shorter), self._plan):
            return proposal
        return replace(proposal, candidate=shorter)

    def _only_dodges_the_veto(self, leader: Candidate, unchecked: Candidate) -> bool:
        """Whether a rule just meets too few real rows for a veto, which `unchecked` gets."""
        is_narrowed = {c.feature for c in unchecked} < {c.feature for c in leader}
        if not (is_narrowed and is_vetoed(vetoed := self._oracle.real(unchecked), self._plan)):
            return False
        real = self._oracle.real(leader)
        falls_short = real.hits < self._plan.threshold * real.total
        return falls_short and real.lower_bound(config.NARROWING_ALPHA) <= (vetoed.share or 0)

    def _certify(
        self, proposal: Proposal
    ) -> Task[tuple[Certificate | None, list[LabelledSamples]]]:
        candidate = proposal.candidate
        self._race.retired.add(candidate)
        if is_vetoed(self._oracle.real(candidate), self._plan):
            if proposal.flip_rate <= self._plan.allowed:
                self._vetoed.add(candidate)
            return None, []
        rate, _ = self._race.posterior(proposal)
        guess = max(rate * config.GUESS_INFLATION, self._plan.allowed * config.MIN_GUESS)
        certificate, drawn = yield from self._certifier.test(candidate, guess)
        for samples in drawn:
            self._race.record(candidate, samples)
        self._race.update_surprise((rate, samples) for samples in drawn)
        return certificate, drawn

    @cached_property
    def _tightest(self) -> Candidate:
        """Every feature held to the instance's bin."""
        space = self._space
        return tuple(
            BinCondition.of(index, np.arange(len(feature.mass)) == space.instance[index])
            for index, feature in enumerate(space.features)
            if space.offered[index] and feature.mass[space.instance[index]] < 1
        )

    def _last_resort(self, fallback: Candidate) -> Task[SearchResult]:
        """Test the most precise rules seen if they stand a chance; else return the best."""
        counts = self._race.counts
        bounds = {rule: n.lower_bound(config.LAST_RESORT_ALPHA) for rule, n in counts.items()}
        best = max(bounds, key=lambda rule: bounds[rule], default=fallback)
        for rule in dict.fromkeys([best, self._tightest]):
            count = counts.get(rule, Count())
            if self._budget.stopped_by or not count.total or self._race.is_ruled_out(rule):
                continue
            finalist = yield from self._without_spare_conditions(
                Proposal(rule, count.misses / count.total, 0)
            )
            certificate, _ = yield from self._certify(finalist)
            if certificate:
                return SearchResult(finalist.candidate, "certified", certificate)
        return SearchResult(best, self._reason_for_failing(best))

    def _reason_for_failing(self, best: Candidate) -> StopReason:
        if self._budget.stopped_by:
            return self._budget.stopped_by
        if best in self._vetoed:
            return "real_rows_disagree"
        limit = self._plan.max_conditions
        return "max_conditions" if limit is not None and len(best) >= limit else "exhausted"
