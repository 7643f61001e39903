"""The thresholds at which a rule is searched for, and what ties each to the one before it.

The path starts at the root and walks outward. A looser stop may only broaden the rule before it,
and a stricter one only narrow it, so coverage never rises with the threshold.
"""

from dataclasses import dataclass

from anchors_widget.search import config
from anchors_widget.search.space import Candidate


def walk_to(stop: float) -> list[float]:
    """The stops from the root to this one."""
    low, high = sorted((stop, config.ROOT))
    between = (each for each in config.STOP_ALPHA_SHARES if low <= each <= high)
    return sorted(between, reverse=stop < config.ROOT)


def stops_around(threshold: float) -> tuple[float, float]:
    stops = config.STOP_ALPHA_SHARES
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
        is_worth_it = covered > self.covered * config.MIN_BROADENING
        is_shorter = len(candidate) < len(self.candidate)
        return covered >= self.covered and (is_worth_it or is_shorter or not self.holds)
