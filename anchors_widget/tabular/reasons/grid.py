"""The values to try in an ordered column: round ones, where the data has values."""

from itertools import compress, pairwise
from typing import Any

import numpy as np

from anchors_widget.rules.predicates import ColumnPredicate, OneOf, Range
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.public_cells import PublicCells

_FINER = 8  # parts into which the last step to a boundary is cut


def grid(column: OrderedColumn, cells: PublicCells, within: ColumnPredicate | None) -> list[Any]:
    """The values that may be shown, and those that the user asked for."""
    distinct = column.distinct[np.isfinite(column.distinct)]
    if not len(distinct):
        return []
    if not cells.takes_new_values(column):
        asked = distinct[column.keys_meet(within, distinct)] if isinstance(within, OneOf) else []
        return sorted({*np.intersect1d(cells.keys(column), distinct), *asked})
    low, high = distinct[[0, -1]].tolist()
    slack = (high / 50 - low / 50) if column.kind == "number" else (high - low) // 50
    ends = (column.scale.roundest(*span)[0] for span in ((low, low + slack), (high - slack, high)))
    keys = [cut.shown for cut in column.cuts]
    keys += [
        *filter(column.may_show_key, (low, high, *ends)),
        *thinned(list(column.common_keys), _FINER),
    ]
    keys = list(compress(keys, ~column.is_in_gap(np.array(keys))))
    if isinstance(within, Range):
        for name, bound in within.comparisons():
            key = column.scale.key(bound)
            is_exact = column.kind != "integer"
            keys.append(key if is_exact else int((np.ceil if name == "ge" else np.floor)(key)))
    elif isinstance(within, OneOf):
        keys += map(column.scale.key, within.values)
    return sorted({key for key in keys if distinct[0] <= key <= distinct[-1]})


def rare_keys(column: OrderedColumn, cells: PublicCells) -> list[Any]:
    """Values that are tried only to learn whether a rare value flips the prediction."""
    distinct = column.distinct[np.isfinite(column.distinct)]
    if cells.takes_new_values(column):
        return [key for key in {*distinct[:1], *distinct[-1:]} if not column.may_show_key(key)]
    return list(np.setdiff1d(distinct, cells.keys(column)))


def between(column: OrderedColumn, cells: PublicCells, low: Any, high: Any) -> list[Any]:
    """A few round values, no finer than those of the data."""
    distinct = column.distinct[np.isfinite(column.distinct)]
    if not cells.takes_new_values(column) or len(distinct) < 2:
        keys = cells.keys(column)
        return thinned(list(keys[(keys > low) & (keys < high)]), _FINER)
    start, end = (float(np.clip(key, distinct[0], distinct[-1])) for key in (low, high))
    parts = int(min(_FINER, round((end - start) / float(np.diff(distinct).min()), 6)))
    edges = np.linspace(start, end, 2 * parts + 1)[1:-1:2]  # around the points that part it
    whole = column.kind != "number"
    spans = ((np.ceil(a), np.floor(b)) if whole else (a, b) for a, b in pairwise(edges))
    found = (column.scale.roundest(*span) for span in spans if span[0] <= span[1])
    keys = np.array([key for key, step in found if column.may_show_key(key, step)])
    return sorted(set(keys[~column.is_in_gap(keys)]) - {low, high})


def thinned(items: list[Any], most: int) -> list[Any]:
    """Evenly, keeping both ends."""
    kept = np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))
    return [items[index] for index in kept]
