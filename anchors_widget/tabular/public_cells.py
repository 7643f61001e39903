"""The values that a made-up row may hold: common values, round numbers, and the explained row's.

Examples and counterfactuals are built only from these values, so they never reveal a value that
belongs to one other person.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.types import Array, Bools, Ints
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.tabular.data.casting import spelled_like
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace


class Lent(NamedTuple):
    """One feature's public values for some rows."""

    source_rows: Ints
    keys: Array | None  # The values as keys, if the feature is ordered.


class PublicCells:
    """Converts values to source row indices. A value that no row has gets a new negative index."""

    def __init__(self, space: RowSpace) -> None:
        self._dataset, self._row = space.dataset, space.binned_row
        self._extra = [[cell] for cell in space.cells]

    def takes_new_values(self, column: OrderedColumn) -> bool:
        return not (column.holds_codes or self._is_categorical(column))

    def keys(self, column: OrderedColumn, within: ColumnPredicate | None = None) -> Array:
        """Return the sorted public keys of an ordered column that meet a condition."""
        keys = column.common_keys if self._is_categorical(column) else column.public_keys
        return keys if within is None else keys[column.keys_meet(within, keys)]

    def _is_categorical(self, column: OrderedColumn) -> bool:
        """Return whether numbers or dates are stored in a dtype that accepts no new value."""
        if column.source.spelling is None:
            return False
        position, table = column.positions[0], self._dataset.table
        return table.column_type(position, table.dtypes[position]).categories is not None

    def can_lend(self, features: Sequence[int], rows: Ints) -> Bools:
        """Return which rows have public values for some features, once `lend` rounds them."""
        columns = [self._dataset.columns[feature] for feature in features]
        common = np.array([column.is_common(rows) for column in columns]).reshape(-1, len(rows))
        # Rounding can break a sum or ratio in a group, so we avoid it if most rows need none.
        if len(columns) < 2 or 2 * common.all(axis=0).sum() < len(rows):
            for column, is_shown in zip(columns, common, strict=True):
                if isinstance(column, OrderedColumn) and len(self.keys(column)):
                    is_shown |= column.is_present(rows)
        return np.asarray(common.all(axis=0))

    def lend(
        self, features: Sequence[int], rows: Ints, conditions: Mapping[Hashable, ColumnPredicate]
    ) -> Iterator[Lent]:
        """Yield each feature's public values for some rows that passed `can_lend`.

        A rare number is rounded to a public one that meets the feature's condition. A column that
        is a sum or a ratio of others in its group is recomputed from their rounded values.
        """
        rounded: dict[OrderedColumn, Array] = {}
        ties = self._dataset.linear_ties(tuple(features))
        for column in (self._dataset.columns[feature] for feature in features):
            if not isinstance(column, OrderedColumn):
                yield Lent(rows, None)
                continue
            real, public = column.keys[rows], self.keys(column, conditions.get(column.name))
            is_rare = ~column.is_common(rows) & (rows != INSTANCE)
            if column in ties and self.takes_new_values(column):
                keys = np.where(column.is_present(rows), ties[column].values(rounded), real)
            elif len(public):
                keys = np.where(is_rare, public[nearest(public, real)], real)
            else:
                yield Lent(np.where(is_rare, INSTANCE, rows), rounded.setdefault(column, real))
                continue
            is_new = (is_rare | (keys != real)) & column.is_present(rows) & (rows != INSTANCE)
            source_rows = rows.copy()
            source_rows[is_new] = self.source_rows(column, keys[is_new])
            yield Lent(source_rows, rounded.setdefault(column, keys))

    def source_rows(self, column: OrderedColumn, keys: Array) -> Ints:
        """Return a source row index for each key, adding extra values where no row has it."""
        keys, repeats = np.unique(keys, return_inverse=True)
        places = column.distinct.searchsorted(keys).clip(max=len(column.distinct) - 1)
        source_rows, position = column.rows_by_value[places], column.positions[0]
        is_new, extra = column.distinct[places] != keys, self._extra[position]
        values = [column.scale.value(key) for key in keys[is_new]]
        if spelling := column.source.spelling:
            examples = self._dataset.table.values(position, source_rows[is_new])
            values = [spelled_like(*pair, spelling) for pair in zip(values, examples, strict=True)]
        source_rows[is_new] = INSTANCE - len(extra) - np.arange(len(values))
        extra += values
        return np.asarray(source_rows[repeats])

    def builder(self) -> Callable[[SourceRows], Any]:
        """Return a function that builds batches from the indices that were handed out so far."""
        table = self._dataset.table
        return partial(table.build, extra=table.extra(self._extra, self._row.dtypes))

    def values(self, position: int, source_rows: Ints) -> list[Any]:
        """Return one column's cells as Python values."""
        cells = self._dataset.table.values(position, np.maximum(source_rows, 0))
        for sample in (source_rows < 0).nonzero()[0].tolist():
            place = INSTANCE - source_rows[sample]
            cells[sample] = self._extra[position][place] if place else self._row.row[position]
        return cells

    def rows(self, source_rows: SourceRows) -> list[tuple[Any, ...]]:
        return list(zip(*map(self.values, range(len(source_rows)), source_rows), strict=True))


def nearest(ordered: Array, keys: Array) -> Ints:
    """Return, for each key, the position of the nearest value in a sorted array."""
    above = ordered.searchsorted(keys).clip(max=len(ordered) - 1)
    below, numbers = (above - 1).clip(0), keys.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        is_below = numbers - ordered[below] < ordered[above] - numbers
    return np.where(is_below & (ordered[above] != keys), below, above)
