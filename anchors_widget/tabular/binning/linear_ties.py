"""Columns of a group that follow from the others, such as a total or a ratio."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.binning.ordered import OrderedColumn

_ROWS, _ROWS_A_COLUMN = 512, 4  # that a tie is fitted on: the most, and the least
_DIGITS = 9  # to which a tie must hold; a column of 32-bit floats has fewer


class Tie(NamedTuple):
    """One column as a linear function of some others, or its logarithm as one of theirs."""

    sources: list[OrderedColumn]
    is_product: bool
    coefficients: Floats
    decimals: int
    dtype: "np.dtype[np.generic]"

    def values(self, keys: Mapping[OrderedColumn, Array]) -> Array:
        terms = np.array([keys[each] for each in self.sources], dtype=float)
        with np.errstate(all="ignore"):
            linear = self.coefficients[0] + self.coefficients[1:] @ (
                np.log(terms) if self.is_product else terms
            )
            return np.asarray(
                np.round(np.exp(linear) if self.is_product else linear, self.decimals)
            ).astype(self.dtype)


def linear_ties(group: Sequence[Column], rows: Ints) -> dict[OrderedColumn, Tie]:
    """The columns that follow from earlier ones of their group, on a sample of rows."""
    numbers = [c for c in group if isinstance(c, OrderedColumn) and c.kind in ("number", "integer")]
    rows = rows[:_ROWS]
    if len(numbers) < 2 or len(rows) < _ROWS_A_COLUMN * len(numbers):
        return {}
    keys = {column: column.keys[rows] for column in numbers if column.is_finite(rows).all()}
    digits = _DIGITS - 4 * any(each.dtype == np.float32 for each in keys.values())
    free, ties = list(keys)[:1], {}
    for column in list(keys)[1:]:
        table = np.array([keys[each] for each in (*free, column)], dtype=float)
        decimals = digits - int(np.log10(np.abs(table[-1]).max() or 1))
        for is_product in (False, True)[: 1 + bool((table > 0).all())]:
            *terms, target = np.log(table) if is_product else table
            fitted = np.linalg.lstsq(
                np.column_stack([np.ones(len(rows)), *terms]), target, rcond=None
            )[0]
            tie = Tie(list(free), is_product, fitted, decimals, np.dtype(float))
            if np.abs(tie.values(keys) - table[-1]).max() <= 10.0**-decimals:
                ties[column] = tie._replace(
                    decimals=decimals * (column.kind == "number"), dtype=column.keys.dtype
                )
                break
        else:
            free.append(column)
    return ties
