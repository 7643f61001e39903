"""Extra rows for a small table, so that samples are not limited to its few values.

A rule can hold for every combination of the values in 30 rows, and still fail between and beyond
those values. So for a small table we draw samples from a smoothed bootstrap: real rows with a
little noise added to their numbers. The noise is added to normal scores, which preserves each
column's distribution and the correlations between columns.
"""

from collections.abc import Sequence
from typing import Any, TypeGuard

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from anchors_widget._utils.types import Array, Floats
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.tables import Table, as_table

SMALL_TABLE = 500  # A table with at least this many rows is not smoothed.
_SMOOTHED_ROWS, _MOST_CELLS = 4096, 2_000_000
_BANDWIDTH = 1.5  # This multiplies Scott's rule, n ** -0.2.
# For the smallest tables, we widen the spread and lower the maximum error rate by these shares.
_WIDENING, _MARGIN = 0.25, 0.6


def smallness(n_rows: float) -> float:
    """Return a weight that falls from 1 for an empty table to 0 at `SMALL_TABLE` rows."""
    return max(1 - n_rows / SMALL_TABLE, 0.0) ** 3


def flip_rate_share(n_rows: float) -> float:
    """Return the share of the maximum error rate that a rule may use.

    It is below 1 for a small table, whose rows may not be typical of new data.
    """
    return 1 - _MARGIN * smallness(n_rows)


def can_be_smoothed(column: Column | None) -> TypeGuard[OrderedColumn]:
    """Return whether a column holds fractions that seldom repeat. Other values may be codes."""
    if not isinstance(column, OrderedColumn) or column.kind != "number" or column.source.spelling:
        return False
    finite = column.finite_keys
    return not column.holds_codes and len(finite) > 2 and bool((finite != finite.round()).any())


def with_smoothed_rows(
    table: Table, columns: Sequence[OrderedColumn], rng: np.random.Generator
) -> Table:
    """Append smoothed copies of a table's rows. They do not count toward its `size`."""
    size, real = table.size, np.arange(table.size)
    count = min(_SMOOTHED_ROWS, _MOST_CELLS // len(table.names))
    own, first, second = rng.integers(size, size=(3, count))
    bandwidth = _BANDWIDTH * size**-0.2
    spread = (1 + _WIDENING * smallness(size)) / np.hypot(1, bandwidth)
    rows = table.take(np.append(real, own))
    for column in columns:
        is_finite, scores = column.is_finite(real), np.zeros(size)
        values = column.keys[is_finite].astype(float)
        scores[is_finite] = ndtri((rankdata(values) - 0.5) / len(values))
        moved = spread * (scores[own] + bandwidth * (scores[first] - scores[second]) / np.sqrt(2))
        new = _quantiles(np.sort(values), moved).astype(column.keys.dtype)
        places = np.flatnonzero(is_finite[own] & np.isfinite(new) & ~column.is_in_gap(new))
        rows = _with_cells(rows, column.positions[0], size + places, new[places])
    smoothed = as_table(rows, table.names if isinstance(rows, np.ndarray) else None)
    smoothed.size = size
    return smoothed


def _quantiles(ordered: Floats, scores: Floats) -> Floats:
    """Convert normal scores to values, extrapolating the tails unless the data seems bounded."""
    known, tail = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), max(1, len(ordered) // 4)
    values = np.interp(scores, known, ordered)
    for end, inner, beyond in ((0, 1, np.minimum), (-1, -1, np.maximum)):
        if ordered[end] != ordered[end + inner]:  # A repeated extreme suggests a hard limit.
            far = end + inner * tail
            slope = (ordered[end] - ordered[far]) / (known[end] - known[far])
            values += slope * beyond(scores - known[end], 0)
    low, high = ordered[[0, -1]]
    ceiling = next(((high + top) / 2 for top in (1, 100) if low >= 0 and high <= top), np.inf)
    # Keep the column's sign, and keep a share within 1 and a percentage within 100.
    return np.clip(values, low / 2 if low >= 0 else -np.inf, high / 2 if high <= 0 else ceiling)


def _with_cells(rows: Any, position: int, places: Array, values: Array) -> Any:
    """Set some cells of one column, in a table of any type."""
    if isinstance(rows, np.ndarray):
        rows[places, position] = values
        return rows
    if isinstance(rows, pd.DataFrame):
        column = rows.iloc[:, position]
        cells = column.astype(object).to_numpy(copy=True)
        cells[places] = values
        rows.isetitem(position, pd.Series(cells).astype(column.dtype).array)
        return rows
    frame = nw.from_native(rows, eager_only=True)
    cells = frame.get_column(frame.columns[position])
    new = nw.new_series(cells.name, values, cells.dtype, backend=frame.implementation)
    return frame.with_columns(cells.scatter(places.tolist(), new)).to_native()
