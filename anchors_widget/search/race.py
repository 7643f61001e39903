"""The bandit: sample all live rules in one model call, and drop those that are ruled out."""

import math
from collections.abc import Mapping, Sequence

from scipy.special import ndtr

from anchors_widget._utils.tasks import Task
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.plan import Plan
from anchors_widget.search.proposer.proposer import Proposal
from anchors_widget.search.space import Candidate, LabelledSamples, Oracle


class Race:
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
        return dict(list(self.counts.items())[-config.RACE_MEMORY :])

    def is_ruled_out(self, candidate: Candidate) -> bool:
        count = self.counts.get(candidate, Count())
        return (
            candidate in self.retired
            or 1 - count.upper_bound(config.RACE_ALPHA) > self._plan.allowed
        )

    def posterior(self, proposal: Proposal) -> tuple[float, float]:
        """A rule's flip rate by the surrogate and its own samples, and the flips behind that."""
        plan, count = self._plan, self.counts.get(proposal.candidate, Count())
        prior_rate = max(proposal.flip_rate, plan.allowed * config.MIN_PRIOR_RATE)
        prior_size = max(config.PRIOR_FLIPS / prior_rate, plan.race / config.PRIOR_ROUND_DIVISOR)
        prior_flips = prior_size * proposal.flip_rate
        rate = (count.misses + prior_flips) / (count.total + prior_size)
        return max(rate, 1e-6), count.misses + max(config.PRIOR_FLIPS, prior_flips)

    def chance_of_passing(self, proposal: Proposal, alpha: float) -> float:
        """By a normal approximation to the log of the flip rate that a test would see."""
        plan, (rate, flips) = self._plan, self.posterior(proposal)
        error = math.sqrt(plan.threshold * (1 / flips + 1 / (plan.certify * plan.allowed)))
        return float(
            ndtr(math.log(plan.rate_under_passing(-config.SECOND_LOOK_Z, alpha) / rate) / error)
        )

    def ranked(self, proposals: Sequence[Proposal], alpha: float) -> list[Proposal]:
        """The live rules, by how well they trade the objective against the chance of passing."""
        live = [proposal for proposal in proposals if not self.is_ruled_out(proposal.candidate)]
        return sorted(live, key=lambda each: self._prospects(each, alpha), reverse=True)

    def _prospects(self, proposal: Proposal, alpha: float) -> tuple[bool, float]:
        chance = self.chance_of_passing(proposal, alpha)
        discounted = proposal.objective + config.CHANCE_WEIGHT * math.log(chance + 1e-300)
        return chance > config.MIN_CHANCE_TO_CERTIFY, discounted
