"""Counts in words."""

import math

from anchors_widget._utils.formatting import percent
from anchors_widget.rules.count import Count


def interval_text(count: Count, confidence: float) -> str:
    low, high = count.interval(confidence)
    # Rounded outward, so that the printed interval holds the exact one.
    low, high = math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000
    return f"{percent(low).removesuffix('%')}–{percent(high)}" if count.total else ""


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"
