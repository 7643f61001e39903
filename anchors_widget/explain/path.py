"""What a user asked for, and the grid thresholds that are searched to answer it."""

from collections.abc import Mapping
from dataclasses import dataclass

from anchors_widget.explain.problem import GridResult
from anchors_widget.results.evidence import SamplerName
from anchors_widget.search.certify import grid_around
from anchors_widget.search.config import DEFAULT_THRESHOLD, GRID_ALPHA_SHARES


@dataclass(frozen=True)
class ExplainOptions:
    threshold: float
    confidence: float
    sampler: SamplerName
    max_conditions: int | None = None
    max_samples: int | None = None
    max_seconds: float | None = None


def sweep_needed(
    known: Mapping[float, GridResult], threshold: float, budget: int | None = None
) -> list[float]:
    """The grid thresholds to search, starting at the default, to answer for any threshold.

    The rule of the grid threshold just below serves if its bound is high enough. So the list can
    grow by one once that rule is known. A budget allows only one search.
    """
    lower, upper = grid_around(threshold)
    if budget:
        return [upper]
    last = upper if lower in known and not known[lower].holds_at(threshold) else lower
    low, high = sorted((last, DEFAULT_THRESHOLD))
    between = (each for each in GRID_ALPHA_SHARES if low <= each <= high)
    return sorted(between, reverse=last < DEFAULT_THRESHOLD)
