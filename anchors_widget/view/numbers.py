"""Shares and counts in words."""

import math

from anchors_widget.rules.evidence import Count


def percent(share: float | None, decimals: int = 1) -> str:
    """A share that reads 0% or 100% only if it is exactly that."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    for places in range(decimals, 3):
        if 0 < round(100 * share, places) < 100:
            return f"{share:.{places}%}"
    return "<0.01%" if share < 0.5 else ">99.99%"


def exact_percent(share: float) -> str:
    """A setting, such as the threshold, which must not be rounded."""
    return f"{round(100 * share, 4):g}%"


def interval_text(count: Count, confidence: float) -> str:
    low, high = count.interval(confidence)
    # Rounded outward, so that the printed interval holds the exact one.
    low, high = math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000
    return f"{percent(low).removesuffix('%')}–{percent(high)}" if count.total else ""


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def one_in(share: float, noun: str) -> str:
    """A share as people say it: "about 1 row in 8", or "about 6 rows in 10"."""
    if share > 0.95:
        return f"nearly all {noun}s"
    if share > 0.55 or 0.36 < share < 0.45:
        return f"about {round(10 * share)} {noun}s in 10"
    return f"about 1 {noun} in {float(f'{1 / share:.2g}'):,.0f}"
