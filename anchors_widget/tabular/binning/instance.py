"""The explained row's bin in every column of a dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors
from anchors_widget.tabular.binning.binned_number import NOWHERE
from anchors_widget.tabular.binning.column import BinnedValue, Column
from anchors_widget.tabular.binning.dataset import Dataset, feature_value


class BinnedInstance:
    def __init__(self, dataset: Dataset, row: tuple[Any, ...], dtypes: Sequence[Any]) -> None:
        self.dataset, self.row, self.dtypes = dataset, row, dtypes
        self.binned = [self._bin_value(column) for column in dataset.columns]
        self._positions = [column.positions[0] for column in dataset.columns]
        self._own_bins = np.array([binned.bin for binned in self.binned], dtype=np.uint8)[:, None]
        self.coordinates = np.array([binned.coordinate for binned in self.binned])[:, None]

    def bins(self, donors: Donors) -> Ints:
        bins = np.empty((len(self.binned), donors.shape[1]), dtype=np.uint8)
        for index, binned in enumerate(self.binned):
            bins[index] = binned.bins(donors[self._positions[index]])
        return self._with_own(bins, self._own_bins, donors)

    def bins_of_rows(self, rows: Ints) -> Ints:
        bins = [binned.bins(rows) for binned in self.binned]
        return np.array(bins, dtype=np.uint8).reshape(len(bins), len(rows))

    def coordinates_of(self, donors: Donors) -> Floats:
        coordinates = np.empty((len(self.binned), donors.shape[1]))
        for index, column in enumerate(self.dataset.columns):
            coordinates[index] = column.coordinates(donors[self._positions[index]])
        return self._with_own(coordinates, self.coordinates, donors)

    def distances(self, donors: Donors) -> Floats:
        """How far each feature of each sample is from the row's value, from 0 to 1."""
        coordinates = self.coordinates_of(donors)
        gaps = np.abs(coordinates - self.coordinates)
        # Or rows that are nearly empty would lead every list of the most different.
        one_is_missing = (coordinates == NOWHERE) != (self.coordinates == NOWHERE)
        return np.where(one_is_missing, 0.2, gaps.clip(max=1))

    def _with_own(self, values: Array, own: Array, donors: Donors) -> Array:
        if donors.size and donors.min() == INSTANCE:
            np.copyto(values, own, where=(donors == INSTANCE)[self._positions])
        return values

    def _bin_value(self, column: Column) -> BinnedValue:
        value = feature_value(column, self.row)
        try:
            return column.bin_value(value)
        except (TypeError, OverflowError):
            raise ValueError(
                f"The row's {column.name!r} must be a value like those of the data "
                f"({column.kind}); got {brief(value)}."
            ) from None
