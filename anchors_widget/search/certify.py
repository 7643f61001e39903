"""The statistical test of a rule, and the grid of thresholds that share its error rate.

The path starts at the root and walks outward. A looser stop may only broaden the rule before it,
and a stricter one only narrow it, so coverage never rises with the threshold.

Each rule is tested on samples drawn after it was chosen, with an exact binomial bound. The k-th
rule at a stop gets a fixed share of that stop's error budget, split in turn over at most two looks
whose sizes are fixed before the first. All shares add up to 1, so by the union bound the chance
that any bound on the whole path is above its rule's precision is at most 1 - confidence, however
the rules were chosen. A test may be given up at any point, as that gives no bound.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrik

from anchors_widget._utils.types import Task
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.space import Candidate, LabelledSamples, Oracle, RuleAmended

_MIN_BROADENING = 1.03  # another rule must cover this much more to be worth a test, and the change
_FIRST_ALPHA_SHARES = (0.7, 0.15)  # most searches end with the first or second rule tested
_SECOND_TEST_SIZE = 2 / 3  # of the largest first look; it only has to settle a near miss
# A first look is the smallest of a few sizes that has this power.
_CERTIFY_POWER = 0.9
_TEST_SIZES = 8
# Chances of passing under which more samples are wasted.
_MIN_CHANCE_FOR_SECOND_TEST = 0.45
_MIN_CHANCE_FOR_NEXT_BATCH = 0.3
_NEXT_BATCH_OPTIMISM_Z = 1.0  # an unlucky start should not end a test


def sweep_to(stop: float) -> list[float]:
    """The stops from the root to this one."""
    low, high = sorted((stop, config.DEFAULT_THRESHOLD))
    between = (each for each in config.GRID_ALPHA_SHARES if low <= each <= high)
    return sorted(between, reverse=stop < config.DEFAULT_THRESHOLD)


def grid_around(threshold: float) -> tuple[float, float]:
    stops = config.GRID_ALPHA_SHARES
    return max(s for s in stops if s <= threshold), min(s for s in stops if s >= threshold)


@dataclass(frozen=True)
class Neighbour:
    """The rule of the stop before."""

    candidate: Candidate
    covered: int
    is_stricter: bool  # than the present stop
    holds: bool  # whether it is certified at the present stop too

    def admits(self, candidate: Candidate, covered: int) -> bool:
        if not self.is_stricter:
            return covered <= self.covered
        is_worth_it = covered > self.covered * _MIN_BROADENING
        is_shorter = len(candidate) < len(self.candidate)
        return covered >= self.covered and (is_worth_it or is_shorter or not self.holds)


@dataclass(frozen=True)
class Certificate:
    count: Count
    lower_bound: float


def share_of_budget(earlier: int) -> float:
    """The share for a rule that comes after `earlier` others. Over all rules they sum to 1."""
    if earlier < len(_FIRST_ALPHA_SHARES):
        return _FIRST_ALPHA_SHARES[earlier]
    later = earlier - len(_FIRST_ALPHA_SHARES) + 2
    return (1 - sum(_FIRST_ALPHA_SHARES)) * 2 / (later * (later + 1))


def fewest_samples(threshold: float, alpha: float) -> int:
    """Even with no flip at all, a smaller sample cannot pass."""
    return math.ceil(math.log(alpha) / math.log(threshold))


def passed(count: Count, plan: Plan, alpha: float) -> Certificate | None:
    bound = plan.lower_bound(count, alpha)
    return Certificate(count, bound) if bound >= plan.threshold else None


class Certifier:
    def __init__(self, oracle: Oracle, plan: Plan, budget: Budget) -> None:
        self._oracle, self._plan, self._budget = oracle, plan, budget
        self.tested = 0

    @property
    def alpha(self) -> float:
        """That of the next test."""
        return self._plan.alpha * share_of_budget(self.tested)

    def test(
        self, candidate: Candidate, flip_rate: float
    ) -> Task[tuple[Certificate | None, list[LabelledSamples]]]:
        """Test a rule. `flip_rate` is a guess that sets the sample size and nothing else."""
        plan = self._plan
        alpha = self.alpha
        first = alpha * config.FIRST_TEST_ALPHA_SHARE
        second = alpha * (1 - config.FIRST_TEST_ALPHA_SHARE)
        least = fewest_samples(1 - plan.max_error_rate, first)
        if not (size := self._budget.grant(self._size(flip_rate, first), least)):
            return None, []
        more = int(min(plan.certify * _SECOND_TEST_SIZE, self._budget.samples))
        drawn: list[LabelledSamples] = []
        count, n_batches = Count(), -(-size // plan.test_batch)
        for paid in range(1, n_batches + 1):
            chance = self._chance(count, size + more, second, _NEXT_BATCH_OPTIMISM_Z)
            if drawn and chance < _MIN_CHANCE_FOR_NEXT_BATCH:
                self._budget.samples += size - count.total
                return None, drawn
            due = size * paid // n_batches - size * (paid - 1) // n_batches
            drawn.append((yield from self._look(candidate, due, size if paid == 1 else 0)))
            count += drawn[-1].count
        if certificate := passed(count, plan, first):
            return certificate, drawn
        hopeful = self._chance(count, size + more, second) > _MIN_CHANCE_FOR_SECOND_TEST
        if more and hopeful and self._budget.grant(more, more):
            drawn.append((yield from self._look(candidate, more)))
            return passed(count + drawn[-1].count, plan, second), drawn
        return None, drawn

    def measure(self, candidate: Candidate, size: int) -> Task[Certificate]:
        """One look at a rule that is not expected to pass. Its bound may serve a looser stop."""
        alpha, size = self.alpha, self._budget.take(size)
        count = (yield from self._look(candidate, size, size)).count
        return Certificate(count, self._plan.lower_bound(count, alpha))

    def _look(self, candidate: Candidate, size: int, granted: int = 0) -> Task[LabelledSamples]:
        """`granted` is what the budget gave a test that starts with this look."""
        try:
            samples = yield from self._oracle.look(candidate, size, is_first=granted > 0)
        except RuleAmended:
            self._budget.samples += granted  # under a limit, checks come before any sample
            raise
        self.tested += granted > 0
        return samples

    def _chance(self, count: Count, size: int, alpha: float, z: float = 0) -> float:
        """Of passing at `size` samples, at a flip rate `z` standard errors under that seen."""
        spare = int(bdtrik(alpha, size, self._plan.max_error_rate)) - count.misses
        rate = max(count.misses - z * math.sqrt(count.misses), 0) / max(count.total, 1)
        left = size - count.total
        return float(bdtr(min(spare, left), left, rate)) if spare >= 0 else 0.0

    def _size(self, flip_rate: float, alpha: float) -> int:
        """The smallest of a few sizes at which a rule with this flip rate would likely pass."""
        least = fewest_samples(1 - self._plan.max_error_rate, alpha)
        least = max(least, self._plan.measure)  # these samples also give the reported precision
        powers = np.arange(_TEST_SIZES) / (_TEST_SIZES - 1)
        sizes = (least * max(1, self._plan.certify / least) ** powers).round().astype(int)
        most = np.floor(bdtrik(alpha, sizes, self._plan.max_error_rate))
        enough = (most >= 0) & (bdtr(np.maximum(most, 0), sizes, flip_rate) >= _CERTIFY_POWER)
        return int(sizes[enough][0] if enough.any() else sizes[-1])
