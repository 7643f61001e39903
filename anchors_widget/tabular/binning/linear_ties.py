"""Columns of a group that follow from the others, such as a total or a change of units."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.binning.ordered import OrderedColumn

_ROWS, _ROWS_A_COLUMN = 512, 4  # that a tie is fitted on: the most, and the least
_DIGITS = 9  # to which a tie must hold; a column of 32-bit floats has fewer


class Tie(NamedTuple):
    """One column as an intercept plus a multiple of each of some others."""

    sources: list[OrderedColumn]
    coefficients: Floats
    decimals: int
    dtype: "np.dtype[np.generic]"

    def values(self, keys: Mapping[OrderedColumn, Array]) -> Array:
        exact = self.coefficients[0] + self.coefficients[1:] @ [keys[each] for each in self.sources]
        return np.asarray(np.round(exact, self.decimals)).astype(self.dtype)


def linear_ties(group: Sequence[Column], rows: Ints) -> dict[OrderedColumn, Tie]:
    """The columns that are linear in earlier ones of their group, on a sample of rows."""
    numbers = [c for c in group if isinstance(c, OrderedColumn) and c.kind in ("number", "integer")]
    rows = rows[:_ROWS]
    if len(numbers) < 2 or not all(c.is_finite(rows).all() for c in numbers):
        return {}
    free, ties = [numbers[0]], {}
    for column in numbers[1:] if len(rows) >= _ROWS_A_COLUMN * len(numbers) else ():
        design = np.column_stack([np.ones(len(rows)), *(each.keys[rows] for each in free)])
        values = column.keys[rows].astype(float)
        coefficients = np.linalg.lstsq(design, values, rcond=None)[0]
        digits = _DIGITS - 4 * any(
            each.keys.itemsize < 8 and each.kind == "number" for each in numbers
        )
        decimals = digits - int(np.log10(np.abs(values).max() or 1))
        if np.abs(design @ coefficients - values).max() < 10.0**-decimals:
            decimals = decimals if column.kind == "number" else 0
            ties[column] = Tie(list(free), coefficients, decimals, column.keys.dtype)
        else:
            free.append(column)
    return ties
