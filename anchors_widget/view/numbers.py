"""Counts, scores and values as they are shown, each beside the numbers that it is compared with."""

from collections.abc import Callable, Sequence
from typing import Any

from anchors_widget._utils.formatting import format_number, join_words, percent, rounded
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range


def interval_text(count: Count, confidence: float, threshold: float = 0, decimals: int = 1) -> str:
    """Rounded outward, so that the printed interval holds the exact one."""
    low, high = count.interval(confidence)
    bounds = [threshold] if threshold else []
    start = percent(low, decimals, bounds=bounds, away_from=2).removesuffix("%")
    return f"{start}–{percent(high, decimals, bounds=bounds, away_from=-1)}"


def bound_text(low: float, threshold: float) -> str:
    """A lower bound, rounded down."""
    return percent(low, bounds=[threshold], away_from=2)


def share_text(share: float | None, threshold: float) -> str:
    return percent(share, bounds=[threshold])


def score_text(score: float, cutoffs: Sequence[float]) -> str:
    """A probability is shown as 1 only if it is exactly that."""
    return format_number(rounded(score, bounds=[*cutoffs, *[1] * (score < 1)]))


def score_and_cutoffs(
    score: float, cutoffs: Sequence[float], with_unit: Callable[[str], str] = str
) -> str:
    cuts = [
        with_unit(format_number(rounded(cut, bounds=[score], among=cutoffs))) for cut in cutoffs
    ]
    against = f", against {'cut-offs' if cuts[1:] else 'a cut-off'} at {join_words(cuts, 'and')}"
    return with_unit(score_text(score, cutoffs)) + against * bool(cuts)


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"


def bounds_of(predicate: Predicate | None) -> Sequence[Any]:
    """The values that a condition names, which are never rounded."""
    if isinstance(predicate, Range):
        return predicate.low, predicate.high
    return predicate.values if isinstance(predicate, OneOf | NoneOf) else ()
