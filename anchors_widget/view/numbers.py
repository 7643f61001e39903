"""Counts and values as they are shown."""

import math
import operator
from typing import Any

from anchors_widget._utils.formatting import percent
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range


def interval_text(count: Count, confidence: float) -> str:
    low, high = count.interval(confidence)
    # Rounded outward, so that the printed interval holds the exact one.
    low, high = math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000
    return f"{percent(low).removesuffix('%')}–{percent(high)}"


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
