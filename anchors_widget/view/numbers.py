"""Counts and values as they are shown."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from anchors_widget._utils.formatting import exact_percent, format_number, percent
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range


def interval_text(count: Count, confidence: float, threshold: float = 0) -> str:
    low, high = count.interval(confidence)
    # Rounded outward, so that the printed interval holds the exact one.
    high = math.ceil(1000 * high) / 1000
    return f"{bound_text(low, threshold).removesuffix('%')}–{percent(high)}"


def bound_text(low: float, threshold: float) -> str:
    """A lower bound, rounded down, but not past a threshold that it reaches."""
    floor = math.floor(1000 * low) / 1000
    return exact_percent(threshold) if floor < threshold <= low else percent(floor)


def share_text(share: float | None, threshold: float) -> str:
    """With more digits, where rounding would put it under a threshold that it reaches."""
    if share is not None and round(share, 3) < threshold <= share:
        return exact_percent(share)
    return percent(share)


def rough_share(count: Count) -> tuple[float | None, str]:
    """An estimate and its text, in steps no finer than about its standard error."""
    points = 10 if count.total < 100 else 5 if count.total < 400 else 1
    if count.share is None or points == 1:
        return count.share, percent(count.share, 0)
    near = points * round(100 * count.share / points)
    if near in (0, 100):
        return count.share, f">{100 - points}%" if near else f"<{points}%"
    return near / 100, f"≈{near}%"


def score_text(score: float, cutoffs: Sequence[float]) -> str:
    """Four digits, or as many more as it takes to show which side of each cut the score is on."""

    def sides(number: float) -> list[tuple[bool, bool]]:
        return [(number < cut, number > cut) for cut in cutoffs]

    for digits in range(4, 17):
        text = format_number(score, digits)
        if not math.isfinite(score) or sides(float(text.replace(",", ""))) == sides(score):
            return text
    return format_number(score)


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"


def rounded(value: Any, predicate: Predicate | None, digits: int, decimals: int = 0) -> Any:
    """A float to `digits` figures or `decimals` places, unless that would break its condition."""
    if not isinstance(value, float) or isinstance(predicate, OneOf | NoneOf):
        return value
    is_large = 10 ** (digits - decimals) <= abs(value) < 1e15
    near = float(f"{value:.{decimals}f}" if is_large else f"{value:.{digits}g}")
    bounds = predicate.comparisons() if isinstance(predicate, Range) else []
    return near if all(getattr(operator, name)(near, bound) for name, bound in bounds) else value
