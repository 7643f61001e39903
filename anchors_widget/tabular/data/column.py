"""What all features of a table have in common.

A `Column` holds a feature's values as numbers, called keys, and divides them into bins once for the
whole table. A `BinnedValue` refines those bins for one explained row, so that the row's value has a
bin to itself. The search works on the refined bins, and `BinnedValue.predicate` turns a set of them
into a condition.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Series
from anchors_widget._utils.values import is_missing
from anchors_widget.results.display_data import Distribution
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.scales import Scale

NOWHERE = -9.0  # The coordinate of a missing value.


class Column(ABC):
    """One feature: a column of the table, or a one-hot set of columns.

    Attributes
    ----------
    scale, keys
        The mapping from values to keys, and each row's key. A missing cell's key is meaningless.
    levels
        The labels, which a key indexes. None for numbers, dates and durations.
    distinct, counts
        The sorted distinct keys, and how many of the reference rows have each.
    common_keys
        The keys that enough rows share to be public.
    binning, coarse
        The bins, and for each the wider bin that is used to count pairs of features.
    """

    distinct: Array
    counts: Array
    common_keys: Array
    binning: FeatureBins
    coarse: Ints

    def __init__(
        self, name: Hashable, values: Series, source: Source, reference: Ints, size: int = 0
    ) -> None:
        """Statistics come from the `reference` rows. Any rows after `size` are smoothed ones."""
        self.name, self.source, self._size = name, source, size or None
        self.scale, self.keys, gaps = self._encode(values)
        self.kind, self.levels = self.scale.kind, self.scale.levels
        self.has_missing = bool(gaps.any())
        self._gaps = gaps if self.has_missing else np.broadcast_to(False, len(gaps))
        dummies = tuple(dummy.position for dummy in source.dummies)
        self.positions = dummies if source.position is None else (source.position,)
        self._n_reference, self._present = len(reference), reference[self.is_present(reference)]
        self.n_missing = len(reference) - len(self._present)
        self._make_bins()

    def over(self, values: Series, reference: Ints, size: int) -> Self:
        """Return the same feature for other rows."""
        return type(self)(self.name, values, self.source, reference, size)

    def key(self, value: Any) -> Any:
        """Return a value's key, or None if it is missing."""
        return None if is_missing(value) else self.scale.key(value)

    def is_present(self, rows: Ints | slice) -> Bools:
        return ~self._gaps[rows]

    def value_codes(self, rows: Ints) -> Ints:
        """Return small non-negative codes that are equal exactly when the values are equal."""
        return (pd.factorize(self.keys[rows])[0].astype(np.int32) + 1) * self.is_present(rows)

    def coordinates(self, rows: Ints) -> Floats:
        """Return numbers whose difference, capped at 1, is the distance between two values."""
        scaled = self.scaled(self.keys[rows])
        return np.where(self._gaps[rows], NOWHERE, scaled) if self.has_missing else scaled

    def scaled(self, keys: Any) -> Floats:
        """Convert keys to coordinates."""
        return np.asarray(keys, dtype=float)

    def meets(self, predicate: ColumnPredicate, rows: Ints | slice) -> Bools:
        """Return which rows meet a condition, as `predicate.matches` would, but without pandas."""
        meets = self.keys_meet(predicate, self.keys[rows])
        if not self.has_missing:
            return meets
        return meets | self._gaps[rows] if predicate.or_missing else meets & ~self._gaps[rows]

    def is_common(self, rows: Ints) -> Bools:
        """Return whether each row's value is missing or is shared by enough rows to be public."""
        keys, common = self.keys[rows], self.common_keys  # They are sorted, and `isin` is slower.
        is_common = common.searchsorted(keys, "right") > common.searchsorted(keys)
        # In a text column, a cell that we treat as missing can hold any words, so it is private.
        return np.where(self._gaps[rows], self.source.spelling is None, is_common)

    def condition(self, allowed: Bools) -> ColumnPredicate:
        """Return the condition that selects some of the column's own bins."""
        # With no row to explain, the bins are those of a missing value. That may add an empty bin.
        binned = self.bin_value(None)
        return binned.predicate(np.pad(allowed, (0, len(binned.binning.mass) - len(allowed))))

    def may_show(self, value: Any) -> bool:
        """Return whether a value is public, so that any result may contain it."""
        return is_missing(value) or self.may_show_key(self.scale.key(value))

    def may_show_key(self, key: Any) -> bool:
        return key in self.common_keys

    def _label_bars(self, shown: list[int], key: Any, rule: ColumnPredicate | None) -> Distribution:
        """Return a bar for each level whose key is in `shown`, and one for all the others."""
        bar_of = np.full(len(self.levels or ()), len(shown))
        bar_of[shown] = np.arange(len(shown))
        n_bars = len(shown) + bool(self.counts[bar_of[self.distinct] == len(shown)].any())

        def bars(counts: Array) -> tuple[int, ...]:
            totals = np.bincount(bar_of[self.distinct], counts, n_bars)
            return tuple(totals[:n_bars].astype(int).tolist())

        return Distribution(
            bars(self.counts),
            bars(self.counts * self.keys_meet(rule, self.distinct)) if rule else (),
            labels=tuple(map(self.scale.value, shown)),
            missing=self.n_missing,
            position=shown.index(key) + 0.5 if key in shown else None,
        )

    @abstractmethod
    def _encode(self, values: Series) -> tuple[Scale, Array, Bools]:
        """Return the scale, each row's key, and which cells are missing."""

    @abstractmethod
    def _make_bins(self) -> None:
        """Set the counts of the keys, and the bins."""

    @property
    @abstractmethod
    def rows_by_value(self) -> Ints:
        """For each distinct key, a row that has it."""

    @abstractmethod
    def bins(self, rows: Ints) -> Ints:
        """Return the bin of each of some rows."""

    @abstractmethod
    def bins_of_keys(self, keys: Array) -> Ints: ...

    @abstractmethod
    def keys_meet(self, predicate: ColumnPredicate, keys: Array) -> Bools: ...

    @abstractmethod
    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        """Validate a user's condition, and convert its values to this column's type."""

    @abstractmethod
    def bin_value(self, value: Any) -> "BinnedValue":
        """Refine the bins around the explained row's value."""

    @abstractmethod
    def histogram(self, value: Any, predicate: ColumnPredicate | None) -> Distribution | None:
        """Return the histogram, with a value and the rows that meet a condition marked."""


class BinnedValue(ABC):
    """The explained row's value of one feature, with bins refined around that value.

    Attributes
    ----------
    value, key, coordinate
        The value, and its `Column.key` and coordinate.
    binning, bin
        The refined bins, and the one that holds the value.
    parents
        For each refined bin, the column's bin that it is part of.
    is_novel
        Whether the data lacks this label, or has no value this extreme.
    """

    bin: int

    def __init__(self, column: Column, value: Any) -> None:
        self.value, self.key = value, column.key(value)
        self.binning, self.parents = column.binning, np.arange(len(column.binning.mass))
        self.coordinate = NOWHERE if self.key is None else float(column.scaled(self.key))
        self.is_novel = self.key is None and not column.has_missing

    @abstractmethod
    def bins(self, rows: Ints) -> Ints:
        """Return the refined bin of each of some rows of the table."""

    @abstractmethod
    def predicate(self, allowed: Bools) -> ColumnPredicate:
        """Return the condition that selects the allowed bins."""
