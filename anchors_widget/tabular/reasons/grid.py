"""The values to try in an ordered column: round ones, within the data's range."""

from itertools import pairwise
from typing import Any

import numpy as np

from anchors_widget.rules.predicates import ColumnPredicate, OneOf, Range
from anchors_widget.tabular.binning.ordered import OrderedColumn

_FEW_VALUES = 30  # such a column may hold codes, so it gets only values that it has
_FINER = 8  # parts into which the last step to a boundary is cut


def grid(column: OrderedColumn, within: ColumnPredicate | None) -> list[Any]:
    distinct = column.distinct[np.isfinite(column.distinct)]
    if _takes_only_its_own(column) or not len(distinct):
        return list(distinct)
    # An extreme is tried if it is a floor or a ceiling, and not one person's value.
    keys = [cut.shown for cut in column.cuts]
    keys += [column.distinct[end] for end in (0, -1) if column.counts[end] > 1]
    if isinstance(within, Range):
        for name, bound in within.comparisons():
            key = column.scale.key(bound)
            is_exact = column.kind != "integer"
            keys.append(key if is_exact else int((np.ceil if name == "ge" else np.floor)(key)))
    elif isinstance(within, OneOf):
        keys += map(column.scale.key, within.values)
    return sorted({key for key in keys if distinct[0] <= key <= distinct[-1]})


def between(column: OrderedColumn, low: Any, high: Any) -> list[Any]:
    """A few round values, no finer than those of the data."""
    distinct = column.distinct[np.isfinite(column.distinct)]
    if _takes_only_its_own(column):
        return thinned(list(distinct[(distinct > low) & (distinct < high)]), _FINER)
    start, end = (float(np.clip(key, distinct[0], distinct[-1])) for key in (low, high))
    parts = int(min(_FINER, round((end - start) / float(np.diff(distinct).min()), 6)))
    edges = np.linspace(start, end, 2 * parts + 1)[1:-1:2]  # around the points that part it
    whole = column.kind != "number"
    spans = ((np.ceil(a), np.floor(b)) if whole else (a, b) for a, b in pairwise(edges))
    return sorted(
        {column.scale.roundest(*span)[0] for span in spans if span[0] <= span[1]} - {low, high}
    )


def _takes_only_its_own(column: OrderedColumn) -> bool:
    return len(column.distinct) <= _FEW_VALUES or column.kind == "ordered" or holds_text(column)


def holds_text(column: OrderedColumn) -> bool:
    """Numbers or dates held as text or as objects are taken whole, so the model can read them."""
    return column.source.spelling is not None


def thinned(items: list[Any], most: int) -> list[Any]:
    """Evenly, keeping both ends."""
    kept = np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))
    return [items[index] for index in kept]
