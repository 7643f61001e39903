"""A feature of the table, and the same feature as seen from the explained row."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import pandas as pd

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget.records.scene import Distribution, Kind
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins


class BinnedValue(ABC):
    """A column whose bins are split so that the row's value has one to itself."""

    value: Any
    binning: FeatureBins
    bin: int
    parents: Ints  # for each bin, the column's bin that it came from
    coordinate: float
    is_novel: bool  # the data has no such label, or no value as far out

    @abstractmethod
    def bins(self, rows: Ints) -> Ints: ...

    @abstractmethod
    def predicate(self, allowed: Bools) -> ColumnPredicate: ...

    @abstractmethod
    def distribution(self, predicate: ColumnPredicate | None) -> Distribution | None: ...


class Column(ABC):
    name: Hashable
    source: Source
    kind: Kind
    binning: FeatureBins
    has_missing: bool
    coarse: Ints  # for each bin, one of a few wider bins

    @property
    def positions(self) -> tuple[int, ...]:
        """The table's columns that hold this feature."""
        if self.source.position is not None:
            return (self.source.position,)
        return tuple(dummy.position for dummy in self.source.dummies)

    @abstractmethod
    def bins(self, rows: Ints) -> Ints: ...

    @abstractmethod
    def value_codes(self, rows: Ints) -> Ints:
        """Small numbers from 0 that are equal exactly where the values are."""

    @abstractmethod
    def coordinates(self, rows: Ints) -> Floats:
        """Numbers whose difference, capped at 1, is a distance between values."""

    @abstractmethod
    def meets(self, predicate: ColumnPredicate, rows: Ints | slice) -> Bools:
        """`predicate.matches` on the data, without going through pandas."""

    @abstractmethod
    def is_common(self, rows: Ints) -> Bools:
        """Whether each row's value is missing, or is shared by enough rows to be shown."""

    @abstractmethod
    def may_show(self, value: Any) -> bool:
        """Whether a result may hold a value even if it is not the explained row's own."""

    @abstractmethod
    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        """A user's predicate, with values of this column's type."""

    @abstractmethod
    def bin_value(self, value: Any) -> BinnedValue: ...

    @abstractmethod
    def over(self, values: "pd.Series[Any]", reference: Ints, size: int) -> "Column":
        """The same feature in other rows, of which the first `size` are real."""
