"""The search under the perturbed sampler: propose, race, certify, and go round again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchors_widget._utils.tasks import Task
from anchors_widget.records.evidence import StopReason
from anchors_widget.rules.count import Count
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

_ROUNDS = 12
_PATIENT_ROUNDS = 6
_WORTH_ANOTHER_ROUND = 0.28  # in log coverage
_BEAM = ((1.0, 0.5), (1.7, 0.2), (0.55, 0.15))  # multiples of the aim, and shares of the samples
_SHORTER, _MOST_SHORTER = 0.25, 6  # the share for rules with a condition dropped, and how many
_SHARP = 0.25  # of the allowed flip rate; with fewer samples the surrogate is doubted more often
_SHORT = 3  # conditions
_NEARLY = 3  # times the allowed flip rate: moving its cuts can mend such a rule
_LUCK = 0.001  # the best of many ways to narrow a rule looks good by chance


@dataclass(frozen=True)
class SearchResult:
    candidate: Candidate  # its most useful condition first
    reason: StopReason
    certificate: Certificate | None = None


def real_rows_object(real: Count, plan: Plan) -> bool:
    return real.upper_bound(1 - plan.confidence) < plan.threshold


class Search:
    def __init__(self, space: SearchSpace, oracle: Oracle, plan: Plan, budget: Budget) -> None:
        self._space, self._oracle, self._plan, self._budget = space, oracle, plan, budget
        self._race = Race(oracle, plan)
        self._certifier = Certifier(oracle, plan, budget)
        self._spread = min(1.0, 0.3 + 2.2 * (1 - plan.aim / plan.allowed))  # of the beam
        self._exchanges_left = 2
        self._vetoed: set[Candidate] = set()

    def run(self, initial: InitialFit) -> Task[SearchResult]:
        unconditional = Proposal((), self._base_flip_rate(initial.samples), 0.0)
        nothing_to_name = not self._space.offered.any() or self._plan.max_conditions == 0
        if unconditional.flip_rate < self._plan.allowed * 0.9 or nothing_to_name:
            certificate, _ = yield from self._certify(unconditional)
            if certificate:
                return SearchResult((), "certified", certificate)
            if nothing_to_name:
                return SearchResult((), self._reason_for_failing(()))

        proposer = Proposer(initial, self._plan)
        outcome = yield from self._rounds(proposer)
        return replace(outcome, candidate=proposer.in_order_of_use(outcome.candidate))

    def _rounds(self, proposer: Proposer) -> Task[SearchResult]:
        race, aim, last_value = self._race, self._plan.aim, -np.inf
        for round_ in range(_ROUNDS):
            offer = proposer.propose(
                [aim * multiple**self._spread for multiple, _ in _BEAM], race.recent()
            )
            leader = race.leader(self._contenders(offer))
            # Racing goes on while the surrogate is far off, or still finds much better rules.
            improving = offer.best[0].value > last_value + _WORTH_ANOTHER_ROUND
            learning = round_ < _PATIENT_ROUNDS and improving
            ready = leader and race.chance_of_passing(leader) > 0.25 and race.surprise < 2.5
            last_value = offer.best[0].value
            if leader and ready and not learning:
                if self._only_dodges_the_veto(leader.candidate, offer.plain):
                    return SearchResult(offer.plain, "real_rows_disagree")
                if (yield from self._finds_an_exchange(leader.candidate, proposer)):
                    continue
                leader = yield from self._without_spare_conditions(leader)
                certificate, batches = yield from self._certify(leader)
                if certificate:
                    return SearchResult(leader.candidate, "certified", certificate)
                aim *= 0.9
            else:
                batches = yield from self._race_beam(offer, desperate=round_ >= _ROUNDS // 2)
            if self._budget.stopped_by or race.is_ruled_out(self._tightest):
                break
            if round_ and race.surprise > 2:
                aim *= 0.8
            if batches:
                proposer.learn(batches)
            elif leader is None:
                aim /= 2
        return (yield from self._last_resort(offer.best[0].candidate))

    def _base_flip_rate(self, initial: LabelledSamples) -> float:
        real = self._oracle.real(())
        count = real if real.total else initial.count
        return count.misses / max(count.total, 1)

    def _contenders(self, offer: Proposals) -> list[Proposal]:
        # A rule that no sample has met yet looks better to the surrogate than it is.
        optimism = float(np.clip(self._race.surprise, 1.1, 4)) ** (0.7 * self._spread)
        return [
            proposal
            if proposal.candidate in self._race.counts
            else replace(proposal, flip_rate=proposal.flip_rate * optimism)
            for proposal in (*offer.best, *offer.shorter, *offer.known)
        ]

    def _race_beam(self, offer: Proposals, desperate: bool) -> Task[list[LabelledSamples]]:
        shorter = offer.shorter[:_MOST_SHORTER]
        weights = {proposal.candidate: _SHORTER / len(shorter) for proposal in shorter}
        for proposal, (_, share) in zip(offer.best, _BEAM, strict=True):
            weights[proposal.candidate] = weights.get(proposal.candidate, 0) + share
        if desperate and self._plan.max_conditions is None:
            weights[self._tightest] = _SHORTER
        drawn = yield from self._race.run(weights, self._budget.grant(self._plan.race, least=1))
        expected = {each.candidate: each.flip_rate for each in (*offer.best, *shorter)}
        self._race.compare((expected.get(rule, 1), batch) for rule, batch in drawn.items())
        return list(drawn.values())

    def _finds_an_exchange(self, leader: Candidate, proposer: Proposer) -> Task[bool]:
        """Look for a shorter form of a long rule, and go on from there if it nearly holds."""
        if len(leader) <= _SHORT or not self._exchanges_left:
            return False
        race, swapped = self._race, proposer.exchange(leader)
        if swapped is None or swapped in race.counts:
            return False
        self._exchanges_left -= 1
        tried = yield from race.sample({swapped: self._budget.grant(self._plan.race // 2, least=1)})
        if not tried or (tried[swapped].count.share or 0) < 1 - _NEARLY * self._plan.allowed:
            return False
        proposer.start_from(swapped)
        proposer.learn(list(tried.values()))
        return True

    def _without_spare_conditions(self, proposal: Proposal) -> Task[Proposal]:
        """A rule that hardly ever flips may carry conditions that the surrogate only imagines."""
        rate = self._race.belief(proposal)[0] * min(self._race.surprise, 1)
        if len(proposal.candidate) < 2 or rate > _SHARP * self._plan.allowed / self._plan.effort:
            return proposal
        shorter = yield from prune(proposal.candidate, self._race, self._plan, self._budget)
        if shorter == proposal.candidate or real_rows_object(
            self._oracle.real(shorter), self._plan
        ):
            return proposal
        return replace(proposal, candidate=shorter)

    def _only_dodges_the_veto(self, leader: Candidate, plain: Candidate) -> bool:
        """Whether a rule just meets too few real rows for them to object, as they do to `plain`."""
        is_narrowed = {c.feature for c in plain} < {c.feature for c in leader}
        if not (is_narrowed and real_rows_object(vetoed := self._oracle.real(plain), self._plan)):
            return False
        real = self._oracle.real(leader)
        falls_short = real.hits < self._plan.threshold * real.total
        return falls_short and real.lower_bound(_LUCK) <= (vetoed.share or 0)

    def _certify(
        self, proposal: Proposal
    ) -> Task[tuple[Certificate | None, list[LabelledSamples]]]:
        candidate = proposal.candidate
        self._race.retired.add(candidate)
        if real_rows_object(self._oracle.real(candidate), self._plan):
            if proposal.flip_rate <= self._plan.allowed:
                self._vetoed.add(candidate)
            return None, []
        rate, _ = self._race.belief(proposal)
        certificate, batches = yield from self._certifier.test(
            candidate, max(rate * 1.15, self._plan.allowed / 8)
        )
        for batch in batches:
            self._race.record(candidate, batch)
        self._race.compare((rate, batch) for batch in batches)
        return certificate, batches

    @cached_property
    def _tightest(self) -> Candidate:
        """Every feature held to the input's own bin."""
        space = self._space
        return tuple(
            BinCondition.of(index, np.arange(len(feature.mass)) == space.instance[index])
            for index, feature in enumerate(space.features)
            if space.offered[index] and feature.mass[space.instance[index]] < 1
        )

    def _last_resort(self, fallback: Candidate) -> Task[SearchResult]:
        """Test the most precise rules seen if they stand a chance; else return the best."""
        counts = self._race.counts
        best = max(counts, key=lambda rule: counts[rule].lower_bound(0.1), default=fallback)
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
