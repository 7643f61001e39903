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
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import bdtr, bdtrik

from anchors_widget._utils.types import Task
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.space import Candidate, LabelledSamples

_MIN_BROADENING = 1.03  # a new rule must cover this much more to replace the neighbour's
_FIRST_ALPHA_SHARES = (0.7, 0.15)  # most searches end with the first or second rule tested
_SECOND_TEST_SIZE = 2 / 3  # of the largest first interim test; it only settles a near miss
# The first interim test takes the smallest of this many sizes that has this power.
_CERTIFY_POWER = 0.9
_TEST_SIZES = 8
# If a rule's chance to pass falls under these, its test is abandoned.
_MIN_CHANCE_FOR_SECOND_TEST = 0.45
_MIN_CHANCE_FOR_NEXT_BATCH = 0.3
_NEXT_BATCH_OPTIMISM_Z = 1.0  # an unlucky start should not end a test


def sweep_to(threshold: float) -> list[float]:
    """The grid thresholds from the default to this one, in that order."""
    low, high = sorted((threshold, config.DEFAULT_THRESHOLD))
    between = (each for each in config.GRID_ALPHA_SHARES if low <= each <= high)
    return sorted(between, reverse=threshold < config.DEFAULT_THRESHOLD)


def grid_around(threshold: float) -> tuple[float, float]:
    """The nearest grid thresholds at or below, and at or above, any threshold."""
    grid = config.GRID_ALPHA_SHARES
    return max(t for t in grid if t <= threshold), min(t for t in grid if t >= threshold)


@dataclass(frozen=True)
class Neighbour:
    """The rule at the previous grid threshold of the sweep, which the next one must nest with."""

    candidate: Candidate
    covered: int
    is_stricter: bool  # whether its threshold is higher than the current one
    holds: bool  # whether it is certified at the current threshold too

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
    """The share of alpha for a rule that is tested after `earlier` others. The shares sum to 1."""
    if earlier < len(_FIRST_ALPHA_SHARES):
        return _FIRST_ALPHA_SHARES[earlier]
    later = earlier - len(_FIRST_ALPHA_SHARES) + 2
    return (1 - sum(_FIRST_ALPHA_SHARES)) * 2 / (later * (later + 1))


def fewest_samples(threshold: float, alpha: float) -> int:
    """The smallest sample that can pass a test, which it does if it has no flip at all."""
    return math.ceil(math.log(alpha) / math.log(threshold))


def passed(count: Count, plan: Plan, alpha: float) -> Certificate | None:
    bound = plan.lower_bound(count, alpha)
    return Certificate(count, bound) if bound >= plan.threshold else None


class TestSamples(Protocol):
    """The source of a test's samples. Each one is drawn afresh and sent to the model."""

    def start_test(self, candidate: Candidate, size: int) -> Task[LabelledSamples | None]:
        """The first batch, or None if a check has changed the rule, which then is not tested."""

    def continue_test(self, candidate: Candidate, size: int) -> Task[LabelledSamples]: ...


class Certifier:
    """Tests rules at one grid threshold, and gives each test its share of alpha."""

    def __init__(self, samples: TestSamples, plan: Plan, budget: Budget) -> None:
        self._samples, self._plan, self._budget = samples, plan, budget
        self.tested = 0

    @property
    def alpha(self) -> float:
        """The error rate of the next rule's test."""
        return self._plan.alpha * share_of_budget(self.tested)

    def test(
        self, candidate: Candidate, flip_rate: float
    ) -> Task[tuple[Certificate | None, list[LabelledSamples]] | None]:
        """Test a rule. `flip_rate` is a guess that only sets the sample size.

        Returns the certificate, if the rule passed, and the samples. Returns None if a check
        changed the rule before its test began.
        """
        plan = self._plan
        first_alpha = self.alpha * config.FIRST_TEST_ALPHA_SHARE
        second_alpha = self.alpha * (1 - config.FIRST_TEST_ALPHA_SHARE)
        least = fewest_samples(1 - plan.max_error_rate, first_alpha)
        if not (size := self._budget.grant(self._size(flip_rate, first_alpha), least)):
            return None, []
        more = int(min(plan.certify * _SECOND_TEST_SIZE, self._budget.samples))
        n_batches = -(-size // plan.test_batch)
        first_batch, *batches = np.diff(size * np.arange(n_batches + 1) // n_batches).tolist()
        if (samples := (yield from self._start(candidate, first_batch, size))) is None:
            return None
        drawn, count = [samples], samples.count
        for batch in batches:
            chance = self._chance(count, size + more, second_alpha, _NEXT_BATCH_OPTIMISM_Z)
            if chance < _MIN_CHANCE_FOR_NEXT_BATCH:
                self._budget.samples += size - count.total
                return None, drawn
            drawn.append((yield from self._samples.continue_test(candidate, batch)))
            count += drawn[-1].count
        if certificate := passed(count, plan, first_alpha):
            return certificate, drawn
        is_hopeful = self._chance(count, size + more, second_alpha) > _MIN_CHANCE_FOR_SECOND_TEST
        if more and is_hopeful and self._budget.grant(more, more):
            drawn.append((yield from self._samples.continue_test(candidate, more)))
            return passed(count + drawn[-1].count, plan, second_alpha), drawn
        return None, drawn

    def measure(self, candidate: Candidate, size: int) -> Task[Certificate | None]:
        """Bound the precision of a rule that is not expected to pass, or None as for `test`.

        The bound may still certify the rule at a lower threshold.
        """
        alpha, size = self.alpha, self._budget.take(size)
        if (samples := (yield from self._start(candidate, size, size))) is None:
            return None
        return Certificate(samples.count, self._plan.lower_bound(samples.count, alpha))

    def _start(self, candidate: Candidate, size: int, granted: int) -> Task[LabelledSamples | None]:
        """Draw the first batch of a test, for the whole of which `granted` samples were taken."""
        samples = yield from self._samples.start_test(candidate, size)
        if samples is None:
            self._budget.samples += granted  # under a limit, the checks come before any sample
        else:
            self.tested += 1
        return samples

    def _chance(self, count: Count, size: int, alpha: float, z: float = 0) -> float:
        """The chance to pass at `size` samples, if the flip rate is `z` errors below that seen."""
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
