"""The bandit: sample all live rules in one model call, and drop those that are ruled out."""

import math
from collections.abc import Iterable, Mapping, Sequence

from scipy.special import ndtr

from anchors_widget._utils.tasks import Task
from anchors_widget.rules.count import Count
from anchors_widget.search.plan import Plan
from anchors_widget.search.proposer.proposer import Proposal
from anchors_widget.search.space import Candidate, LabelledSamples, Oracle

_RISK = 0.02  # of dropping a good rule; no part of the promise
_TRUST = 12.0  # a proposal's flip rate counts as this many flips seen
_IMPATIENCE = 0.45  # log coverage given up for each unit of log chance of passing
_MOST_LIVE = 12


class Race:
    def __init__(self, oracle: Oracle, plan: Plan) -> None:
        self._oracle, self._plan = oracle, plan
        self.counts: dict[Candidate, Count] = {}
        self.retired: set[Candidate] = set()
        self.surprise = 1.0  # flips seen in the latest round for each one that was expected

    def run(
        self, weights: Mapping[Candidate, float], samples: int
    ) -> Task[dict[Candidate, LabelledSamples]]:
        """Share `samples` among the rules that are still live, in proportion to their weights."""
        live = {rule: weight for rule, weight in weights.items() if not self.is_ruled_out(rule)}
        total = sum(live.values())
        sizes = {rule: int(samples * weight / total) for rule, weight in live.items()}
        return self.sample(sizes)

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[dict[Candidate, LabelledSamples]]:
        orders = {rule: size for rule, size in sizes.items() if size}
        batches = (yield from self._oracle.sample(orders, "racing")) if orders else []
        drawn = dict(zip(orders, batches, strict=True))
        for rule, batch in drawn.items():
            self.record(rule, batch)
        return drawn

    def record(self, rule: Candidate, batch: LabelledSamples) -> None:
        self.counts[rule] = self.counts.pop(rule, Count()) + batch.count

    def compare(self, results: Iterable[tuple[float, LabelledSamples]]) -> None:
        """Set the flip rates that were expected of the latest samples against what came."""
        seen = expected = 2.0
        for rate, batch in results:
            if rate <= self._plan.allowed:
                seen, expected = seen + batch.count.misses, expected + rate * len(batch.hits)
        self.surprise = seen / expected

    def recent(self) -> dict[Candidate, Count]:
        return dict(list(self.counts.items())[-_MOST_LIVE:])

    def is_ruled_out(self, candidate: Candidate) -> bool:
        count = self.counts.get(candidate, Count())
        return candidate in self.retired or count.upper_bound(_RISK) < self._plan.threshold

    def belief(self, proposal: Proposal) -> tuple[float, float]:
        """A rule's flip rate by the proposer and its own samples, and the flips behind that."""
        count = self.counts.get(proposal.candidate, Count())
        # However sure the proposer is of a tiny rate, it is worth only so many samples.
        trusted = max(_TRUST / max(proposal.flip_rate, self._plan.allowed / 2), self._plan.race / 3)
        rate = (count.misses + trusted * proposal.flip_rate) / (count.total + trusted)
        return max(rate, 1e-6), count.misses + max(_TRUST, trusted * proposal.flip_rate)

    def chance_of_passing(self, proposal: Proposal) -> float:
        rate, flips = self.belief(proposal)
        expected = self._plan.certify * self._plan.allowed
        passing = self._plan.allowed * max(
            1 - 1.65 * math.sqrt(self._plan.threshold / expected), 0.2
        )
        return float(
            ndtr(
                math.log(passing / rate)
                / math.sqrt(self._plan.threshold * (1 / flips + 1 / expected))
            )
        )

    def leader(self, proposals: Sequence[Proposal]) -> Proposal | None:
        """The live rule that best trades its worth against its chance of being certified."""
        live = [proposal for proposal in proposals if not self.is_ruled_out(proposal.candidate)]
        return max(live, key=self._prospects, default=None)

    def _prospects(self, proposal: Proposal) -> tuple[bool, float]:
        chance = self.chance_of_passing(proposal)
        return chance > 0.25, proposal.value + _IMPATIENCE * math.log(chance + 1e-300)
