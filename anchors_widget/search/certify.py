"""The statistical test of a rule, and the grid of thresholds that share its error rate.

Rules are searched for only at a few grid thresholds. A sweep starts at the default, 0.95, and moves
outward. A lower threshold may only broaden the previous rule, and a higher one may only narrow it,
so coverage never rises with the threshold.

Each rule is tested with an exact binomial bound, on samples that are drawn after it was chosen. The
error rate alpha = 1 - confidence is divided in advance: among the grid thresholds, then among the
rules tested at each, and then between at most two interim tests of a rule, whose sizes are fixed
before the first. The shares add up to 1. So by the union bound, the chance that any lower bound on
the whole sweep exceeds its rule's true precision is at most alpha, however the rules were chosen.
Abandoning a test early costs nothing, because it then gives no bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import bdtr, bdtrik, bdtrin

from anchors_widget._utils.types import Task
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan

_FIRST_ALPHA_SHARES = (0.7, 0.15)  # most searches end with the first or second rule tested
_FIRST_SHARES_IF_TIGHT = (0.7, 0.28)  # a tight limit seldom leaves samples for a third
_SECOND_TEST_SIZE = 2 / 3  # of the largest first interim test; it only settles a near miss
# The first interim test takes the smallest of this many sizes that has this power.
_CERTIFY_POWER = 0.9
_TEST_SIZES = 8
_LEAST_TEST_SHARE = 0.5  # of a budget; the test gets this much even after the checks
# If a rule's chance to pass falls under this, its test is abandoned.
_MIN_CHANCE_FOR_SECOND_TEST = 0.45
# Between batches: standard errors of optimism, so that an unlucky start does not end a test, and
# the least chance. A test that takes all the samples gives up sooner, to leave some for another.
_NEXT_BATCH, _NEXT_BATCH_OF_SINGLE = (1.0, 0.3), (0.4, 0.4)


def grid_around(threshold: float) -> tuple[float, float]:
    """The nearest grid thresholds at or below, and at or above, any threshold."""
    grid = config.GRID_ALPHA_SHARES
    return max(t for t in grid if t <= threshold), min(t for t in grid if t >= threshold)


@dataclass(frozen=True)
class Certificate:
    count: Count
    lower_bound: float


def share_of_budget(earlier: int, first: tuple[float, ...] = _FIRST_ALPHA_SHARES) -> float:
    """The share of alpha for a rule that is tested after `earlier` others. The shares sum to 1."""
    if earlier < len(first):
        return first[earlier]
    later = earlier - len(first) + 2
    return (1 - sum(first)) * 2 / (later * (later + 1))


def fewest_samples(threshold: float, alpha: float) -> int:
    """The smallest sample that can pass a test, which it does if it has no flip at all."""
    return math.ceil(math.log(alpha) / math.log(threshold))


def least_budget(plan: Plan) -> int:
    """The smallest budget that leaves enough samples to certify a rule which never flips."""
    grid = grid_around(plan.threshold)[1]
    plan = replace(plan, threshold=grid, alpha_share=config.GRID_ALPHA_SHARES[grid])
    alpha = plan.alpha * share_of_budget(0)
    return math.ceil(fewest_samples(1 - plan.max_error_rate, alpha) / _LEAST_TEST_SHARE)


def passed(count: Count, plan: Plan, alpha: float) -> Certificate | None:
    bound = plan.lower_bound(count, alpha)
    return Certificate(count, bound) if bound >= plan.threshold else None


class Certifier:
    """Tests rules at one grid threshold, and gives each test its share of alpha."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget, self._tested = plan, budget, 0

    @property
    def alpha(self) -> float:
        """The error rate of the next rule's test."""
        first = _FIRST_SHARES_IF_TIGHT if self._plan.is_tight else _FIRST_ALPHA_SHARES
        return self._plan.alpha * share_of_budget(self._tested, first)

    @property
    def size(self) -> int:
        """The most samples that the next rule's first interim test can have."""
        return int(max(1, min(self._plan.certify, self._budget.samples)))

    @property
    def fewest(self) -> int:
        """The fewest samples with which the next rule can pass."""
        return fewest_samples(1 - self._plan.max_error_rate, self.alpha)

    def test(
        self, draw: Callable[[int], Task[Count | None]], flip_rate: float
    ) -> Task[Certificate | Literal["amended"] | None]:
        """Test a rule, and return its certificate if it passes.

        `draw` labels a batch of fresh samples. It returns None if a check has amended the rule,
        which then is not tested. `flip_rate` is a guess that only sets the sample size.
        """
        plan, budget = self._plan, self._budget
        # Two interim tests of so few samples would be weaker than one test of them all.
        is_single = budget.samples <= plan.certify
        first_alpha = self.alpha * (1 if is_single else config.FIRST_TEST_ALPHA_SHARE)
        last_alpha = self.alpha * (1 if is_single else 1 - config.FIRST_TEST_ALPHA_SHARE)
        least = fewest_samples(1 - plan.max_error_rate, first_alpha)
        wanted = (
            self._trimmed(first_alpha) if is_single else self._size(flip_rate, first_alpha, least)
        )
        if not (size := budget.grant(wanted, least)):
            return None
        more = 0 if is_single else int(min(plan.certify * _SECOND_TEST_SIZE, budget.samples))
        n_batches = -(-size // plan.test_batch)
        first_batch, *batches = np.diff(size * np.arange(n_batches + 1) // n_batches).tolist()
        if (count := (yield from draw(first_batch))) is None:
            return "amended"
        self._tested += 1
        for batch in batches:
            z, least_chance = _NEXT_BATCH_OF_SINGLE if is_single else _NEXT_BATCH
            is_hopeless = self._chance(count, size + more, last_alpha, z) < least_chance
            if is_hopeless and budget.samples + size - count.total >= self.fewest:
                budget.samples += size - count.total
                return None
            count += (yield from draw(batch)) or Count()
        if certificate := passed(count, plan, first_alpha):
            return certificate
        is_hopeful = self._chance(count, size + more, last_alpha) > _MIN_CHANCE_FOR_SECOND_TEST
        if more and is_hopeful and budget.grant(more, more):
            return passed(count + ((yield from draw(more)) or Count()), plan, last_alpha)
        return None

    def _chance(self, count: Count, size: int, alpha: float, z: float = 0) -> float:
        """The chance to pass at `size` samples, if the flip rate is `z` errors below that seen."""
        spare = int(bdtrik(alpha, size, self._plan.max_error_rate)) - count.misses
        rate = max(count.misses - z * math.sqrt(count.misses), 0) / max(count.total, 1)
        left = size - count.total
        return float(bdtr(min(spare, left), left, rate)) if spare >= 0 else 0.0

    def _trimmed(self, alpha: float) -> int:
        """The smallest size that allows as many flips as the largest, and so is easier to pass."""
        rate = self._plan.max_error_rate
        flips = int(bdtrik(alpha, self.size, rate))
        return min(math.ceil(bdtrin(flips, alpha, rate)), self.size)

    def _size(self, flip_rate: float, alpha: float, least: int) -> int:
        """The smallest of a few sizes at which a rule with this flip rate would likely pass."""
        least = max(least, self._plan.measure)  # these samples also give the reported precision
        powers = np.arange(_TEST_SIZES) / (_TEST_SIZES - 1)
        sizes = (least * max(1, self._plan.certify / least) ** powers).round().astype(int)
        most = np.floor(bdtrik(alpha, sizes, self._plan.max_error_rate))
        enough = (most >= 0) & (bdtr(np.maximum(most, 0), sizes, flip_rate) >= _CERTIFY_POWER)
        return int(sizes[enough][0] if enough.any() else sizes[-1])
