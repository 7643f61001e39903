"""The test that keeps the promise.

Each rule is tested on samples drawn after it was chosen, with an exact binomial bound. The k-th
rule gets a fixed share of the error budget, split in turn over at most two looks whose sizes are
fixed before the first. The shares add up to 1, so by the union bound the chance that any rule
under the threshold ever passes is at most 1 - confidence, however the rules were chosen.
A test may be given up at any point, as that passes nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrik

from anchors_widget._utils.tasks import Task
from anchors_widget.rules.count import Count
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.space import Candidate, LabelledSamples, Oracle

_FIRST_SHARES = (0.7, 0.15)
_FIRST_LOOK = 0.65  # of a rule's share
_POWER = 0.9
_WORTH_A_SECOND_LOOK, _WORTH_GOING_ON = 0.45, 0.3  # chances of passing
_HOPE = 1.0


@dataclass(frozen=True)
class Certificate:
    count: Count
    lower_bound: float


def share_of_budget(earlier: int) -> float:
    """The share for a rule that comes after `earlier` others. Over all rules they sum to 1."""
    if earlier < len(_FIRST_SHARES):
        return _FIRST_SHARES[earlier]
    later = earlier - len(_FIRST_SHARES) + 2
    return (1 - sum(_FIRST_SHARES)) * 2 / (later * (later + 1))


def fewest_samples(threshold: float, risk: float) -> int:
    """Even with no flip at all, a smaller sample cannot pass."""
    return math.ceil(math.log(risk) / math.log(threshold))


def passed(count: Count, threshold: float, risk: float) -> Certificate | None:
    bound = count.lower_bound(risk)
    return Certificate(count, bound) if bound >= threshold else None


class Certifier:
    def __init__(self, oracle: Oracle, plan: Plan, budget: Budget) -> None:
        self._oracle, self._plan, self._budget = oracle, plan, budget
        self.tested = 0

    def test(
        self, candidate: Candidate, flip_rate: float
    ) -> Task[tuple[Certificate | None, list[LabelledSamples]]]:
        """Test a rule. `flip_rate` is a guess that sets the sample size and nothing else."""
        plan = self._plan
        risk = (1 - plan.confidence) * share_of_budget(self.tested)
        first, second = risk * _FIRST_LOOK, risk * (1 - _FIRST_LOOK)
        least = fewest_samples(plan.threshold, first)
        if not (size := self._budget.grant(self._size(flip_rate, first), least)):
            return None, []
        self.tested += 1
        more = int(min(plan.certify * 2 // 3, self._budget.samples))
        batches: list[LabelledSamples] = []
        count, instalments = Count(), -(-size // plan.instalment)
        for paid in range(1, instalments + 1):
            if batches and self._chance(count, size + more, second, _HOPE) < _WORTH_GOING_ON:
                self._budget.samples += size - count.total
                return None, batches
            due = size * paid // instalments - size * (paid - 1) // instalments
            batches += yield from self._oracle.sample({candidate: due}, "certifying", fresh=True)
            count += batches[-1].count
        if certificate := passed(count, plan.threshold, first):
            return certificate, batches
        hopeful = self._chance(count, size + more, second) > _WORTH_A_SECOND_LOOK
        if more and hopeful and self._budget.grant(more, more):
            batches += yield from self._oracle.sample({candidate: more}, "certifying", fresh=True)
            return passed(count + batches[-1].count, plan.threshold, second), batches
        return None, batches

    def _chance(self, count: Count, size: int, risk: float, hope: float = 0) -> float:
        """Of passing at `size` samples, at a flip rate `hope` standard errors under that seen."""
        spare = int(bdtrik(risk, size, self._plan.allowed)) - count.misses
        rate = max(count.misses - hope * math.sqrt(count.misses), 0) / max(count.total, 1)
        left = size - count.total
        return float(bdtr(min(spare, left), left, rate)) if spare >= 0 else 0.0

    def _size(self, flip_rate: float, risk: float) -> int:
        """The smallest of a few sizes at which a rule with this flip rate would likely pass."""
        least = 2 * fewest_samples(self._plan.threshold, risk)
        sizes = (
            (least * max(1, self._plan.certify / least) ** (np.arange(8) / 7)).round().astype(int)
        )
        most = np.floor(bdtrik(risk, sizes, self._plan.allowed))
        enough = (most >= 0) & (bdtr(np.maximum(most, 0), sizes, flip_rate) >= _POWER)
        return int(sizes[enough][0] if enough.any() else sizes[-1])
