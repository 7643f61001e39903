"""The race between candidate rules: which are ruled out, and which should be tested next.

It is a multi-armed bandit. Each round adds samples to the live rules' counts. The promise does not
depend on anything here, because the winner is tested on fresh samples.
"""

import math
from collections.abc import Mapping, Sequence

from scipy.special import ndtr

from anchors_widget.rules.count import Count
from anchors_widget.search.budget import Plan
from anchors_widget.search.proposer import Proposal
from anchors_widget.search.space import Candidate

_ALPHA = 0.02  # the chance of ruling out a good rule
_MEMORY = 12  # recently raced rules, which the proposer scores again
# The surrogate's flip rate is a prior that weighs as much as this many flips. A tiny rate would
# then outweigh any sample, so it counts as at least this share of the maximum error rate.
_PRIOR_FLIPS, _MIN_PRIOR_RATE = 12.0, 0.5
_PRIOR_ROUND_DIVISOR = 3  # the prior weighs at least as much as a third of a round's samples
_SECOND_TEST_Z = 0.35  # how much a second interim test helps a rule, in standard errors
_CHANCE_WEIGHT = 0.45  # the objective that is traded for one unit of log chance of passing
_LAST_CHANCE_WEIGHT = 3.0
# Each test spends alpha, so a rule with less than this chance to pass is raced instead.
MIN_CHANCE_TO_TEST = 0.6


class Race:
    def __init__(self, plan: Plan, counts: Mapping[Candidate, Count]) -> None:
        self._plan, self.counts = plan, dict(counts)
        self.retired: set[Candidate] = set()  # tested or vetoed already

    def share_out(self, weights: Mapping[Candidate, float], size: int) -> dict[Candidate, int]:
        """Share `size` samples among the live rules, in proportion to their weights."""
        live = {rule: weight for rule, weight in weights.items() if not self.is_ruled_out(rule)}
        return {rule: int(size * weight / sum(live.values())) for rule, weight in live.items()}

    def record(self, rule: Candidate, count: Count) -> None:
        self.counts[rule] = self.counts.pop(rule, Count()) + count

    def recent(self) -> dict[Candidate, Count]:
        return dict(list(self.counts.items())[-_MEMORY:])

    def is_ruled_out(self, rule: Candidate) -> bool:
        least_rate = 1 - self.counts.get(rule, Count()).upper_bound(_ALPHA)
        return rule in self.retired or least_rate > self._plan.max_error_rate

    def posterior(self, proposal: Proposal) -> tuple[float, float]:
        """A rule's flip rate by the surrogate and its own samples, and its weight in flips."""
        plan, count = self._plan, self.counts.get(proposal.candidate, Count())
        prior_rate = max(proposal.flip_rate, plan.max_error_rate * _MIN_PRIOR_RATE)
        prior_size = max(_PRIOR_FLIPS / prior_rate, plan.race / _PRIOR_ROUND_DIVISOR)
        prior_flips = prior_size * proposal.flip_rate
        rate = (count.misses + prior_flips) / (count.total + prior_size)
        return max(rate, 1e-6), count.misses + max(_PRIOR_FLIPS, prior_flips)

    def chance_of_passing(self, proposal: Proposal, alpha: float, size: int | None = None) -> float:
        """The chance to pass a test, by a normal approximation to the log of the flip rate."""
        plan, (rate, flips) = self._plan, self.posterior(proposal)
        size = size or plan.certify
        error = math.sqrt(plan.threshold * (1 / flips + 1 / (size * plan.max_error_rate)))
        passing = plan.rate_under_passing(-_SECOND_TEST_Z, alpha, size)
        return float(ndtr(math.log(passing / rate) / error))

    def ranked(
        self, proposals: Sequence[Proposal], alpha: float, size: int | None = None
    ) -> list[Proposal]:
        """The live rules, by how well they trade the objective against the chance of passing."""
        # If the limit cuts the test short, it leaves little for a second one.
        weight = _LAST_CHANCE_WEIGHT if size and size < self._plan.certify else _CHANCE_WEIGHT

        def prospects(proposal: Proposal) -> tuple[bool, float]:
            chance = self.chance_of_passing(proposal, alpha, size)
            discounted = proposal.objective + weight * math.log(chance + 1e-300)
            return chance > MIN_CHANCE_TO_TEST, discounted

        live = [proposal for proposal in proposals if not self.is_ruled_out(proposal.candidate)]
        return sorted(live, key=prospects, reverse=True)
