"""The explained row's place in every column of a dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.explain.case import INSTANCE, Donors
from anchors_widget.tabular.binning.column import BinnedValue, Column
from anchors_widget.tabular.binning.dataset import Dataset, feature_value
from anchors_widget.tabular.binning.ordered import NOWHERE


class BinnedInstance:
    def __init__(self, dataset: Dataset, row: tuple[Any, ...], dtypes: Sequence[Any]) -> None:
        self.dataset, self.row, self.dtypes = dataset, row, dtypes
        self.placed = [self._place(column) for column in dataset.columns]
        self._positions = [column.positions[0] for column in dataset.columns]
        self._own_cells = np.array([placed.own for placed in self.placed], dtype=np.uint8)[:, None]
        self.own_coordinates = np.array([placed.coordinate for placed in self.placed])[:, None]

    def cells(self, picks: Donors) -> Ints:
        cells = np.empty((len(self.placed), picks.shape[1]), dtype=np.uint8)
        for index, placed in enumerate(self.placed):
            cells[index] = placed.cells(picks[self._positions[index]])
        return self._with_own(cells, self._own_cells, picks)

    def cells_of_rows(self, rows: Ints) -> Ints:
        cells = [placed.cells(rows) for placed in self.placed]
        return np.array(cells, dtype=np.uint8).reshape(len(cells), len(rows))

    def distances(self, picks: Donors) -> Floats:
        """How far each feature of each sample is from the row's value, from 0 to 1."""
        coordinates = np.empty((len(self.placed), picks.shape[1]))
        for index, column in enumerate(self.dataset.columns):
            coordinates[index] = column.coordinates(picks[self._positions[index]])
        coordinates = self._with_own(coordinates, self.own_coordinates, picks)
        gaps = np.abs(coordinates - self.own_coordinates)
        # Or rows that are nearly empty would lead every list of the most different.
        one_is_missing = (coordinates == NOWHERE) != (self.own_coordinates == NOWHERE)
        return np.where(one_is_missing, 0.2, gaps.clip(max=1))

    def rows(self, picks: Donors) -> list[tuple[Any, ...]]:
        """Samples as tuples of plain values."""
        table = self.dataset.table
        columns = [table.values(position, rows) for position, rows in enumerate(picks)]
        for position, sample in np.argwhere(picks == INSTANCE).tolist():
            columns[position][sample] = self.row[position]
        return list(zip(*columns, strict=True))

    def _with_own(self, values: Array, own: Array, picks: Donors) -> Array:
        if picks.size and picks.min() == INSTANCE:
            np.copyto(values, own, where=picks[self._positions] == INSTANCE)
        return values

    def _place(self, column: Column) -> BinnedValue:
        value = feature_value(column, self.row)
        try:
            return column.place(value)
        except (TypeError, OverflowError):
            raise ValueError(
                f"The row's {column.name!r} must be a value like those of the data "
                f"({column.kind}); got {brief(value)}."
            ) from None
