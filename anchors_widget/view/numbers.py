"""Counts and values as they are shown."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from anchors_widget._utils.formatting import format_number, percent
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range


def interval_text(count: Count, confidence: float) -> str:
    low, high = count.interval(confidence)
    # Rounded outward, so that the printed interval holds the exact one.
    low, high = math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000
    return f"{percent(low).removesuffix('%')}–{percent(high)}"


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
