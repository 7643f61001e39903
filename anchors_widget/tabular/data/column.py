"""The interface of a feature of the table, and the histograms that results show.

A `Column` divides a feature's values into bins, once for the whole table. A `BinnedValue` refines
those bins for one explained row, so that the row's value has a bin to itself. The search works on
the refined bins, and `BinnedValue.predicate` turns a set of them into a condition.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget._utils.values import plain
from anchors_widget.results.display_data import Distribution, Kind
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.scales import LevelScale, Scale

_BARS = 24


class Column(ABC):
    """One feature: a column of the table, or a one-hot set of columns."""

    name: Hashable
    source: Source
    kind: Kind
    binning: FeatureBins
    has_missing: bool
    coarse: Ints  # For each bin, the wider bin that is used to count pairs of features.
    levels: list[Any] | None  # The labels, or None for numbers, dates and durations.

    @property
    def positions(self) -> tuple[int, ...]:
        """The table's columns that hold this feature."""
        if self.source.position is not None:
            return (self.source.position,)
        return tuple(dummy.position for dummy in self.source.dummies)

    @abstractmethod
    def bins(self, rows: Ints) -> Ints:
        """Return the bin of each of some rows."""

    @abstractmethod
    def value_codes(self, rows: Ints) -> Ints:
        """Return small non-negative codes that are equal exactly when the values are equal."""

    @abstractmethod
    def coordinates(self, rows: Ints) -> Floats:
        """Return numbers whose difference, capped at 1, is the distance between two values."""

    @abstractmethod
    def meets(self, predicate: ColumnPredicate, rows: Ints | slice) -> Bools:
        """Return which rows meet a condition, as `predicate.matches` would, but without pandas."""

    @abstractmethod
    def is_common(self, rows: Ints) -> Bools:
        """Return whether each row's value is missing or is shared by enough rows to be public."""

    @abstractmethod
    def may_show(self, value: Any) -> bool:
        """Return whether a value is public, so that any result may contain it."""

    @abstractmethod
    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        """Validate a user's condition, and convert its values to this column's type."""

    @abstractmethod
    def bin_value(self, value: Any) -> "BinnedValue":
        """Refine the bins around the explained row's value."""

    @abstractmethod
    def over(self, values: "pd.Series[Any]", reference: Ints, size: int) -> "Column":
        """Return the same feature for other rows, of which the first `size` are real."""


class BinnedValue(ABC):
    """The explained row's value of one feature, with bins refined around that value.

    Attributes
    ----------
    value
        The row's value.
    key
        The value as a number. For an ordered feature it is the key on the column's scale, or None
        if the value is missing. For a label it is the code, -1 if missing, or -2 if not in the
        data.
    binning, bin
        The refined bins, and the one that holds the value.
    parents
        For each refined bin, the column's bin that it is part of.
    coordinate
        The value on the scale of `Column.coordinates`.
    is_novel
        Whether the data lacks this label, or has no value this extreme.
    """

    value: Any
    key: Any
    binning: FeatureBins
    bin: int
    parents: Ints
    coordinate: float
    is_novel: bool

    @abstractmethod
    def bins(self, rows: Ints) -> Ints:
        """Return the refined bin of each of some rows of the table."""

    @abstractmethod
    def predicate(self, allowed: Bools) -> ColumnPredicate:
        """Return the condition that selects the allowed bins."""

    @abstractmethod
    def distribution(self, predicate: ColumnPredicate | None) -> Distribution | None:
        """Return the feature's histogram, with the part that meets a condition marked."""


class Histogram:
    """Equal-width bars from `low` to `high`. The outer two also count the values beyond them."""

    def __init__(self, scale: Scale, distinct: Array, counts: Array, low: Any, high: Any) -> None:
        self._counts, self._low = counts, float(low)
        self._labels: tuple[Any, ...] = ()
        self._bars, self._margin = _BARS, 0.0
        if distinct.dtype.kind != "f" and scale.kind in ("integer", "ordered"):
            # Each bar must span the same number of integers, or some would be misleadingly tall.
            self._width: float = math.ceil((high - low + 1) / _BARS)
            self._bars, self._margin = math.ceil((high - low + 1) / self._width), 0.5
            if isinstance(scale, LevelScale) and self._width == 1:
                self._labels = tuple(scale.levels[low : high + 1])
        else:
            self._width = float(high) / _BARS - float(low) / _BARS or 1.0
        self._ends = () if self._labels else (scale.value(low), scale.value(high))
        self._bar_of = self._position(distinct).astype(int)
        self._totals = self._sum(counts)

    def distribution(self, inside: Bools | None, key: Any, missing: int) -> Distribution:
        """Mark the distinct values that are `inside` a condition, and the explained row's `key`."""
        return Distribution(
            counts=self._totals,
            inside=() if inside is None else self._sum(self._counts * inside),
            ends=self._ends,
            labels=self._labels,
            missing=missing,
            position=None if key is None else round(float(self._position(key)), 2),
        )

    def _position(self, keys: Any) -> Array:
        with np.errstate(over="ignore"):
            offset = (np.asarray(keys, dtype=float) - self._low + self._margin) / float(self._width)
        return np.asarray(np.minimum(np.maximum(offset, 0), self._bars - 0.01))

    def _sum(self, counts: Array) -> tuple[int, ...]:
        return tuple(np.bincount(self._bar_of, counts, self._bars).astype(int).tolist())


def label_distribution(
    labels: Sequence[Any],
    counts: Array,
    missing: int,
    inside: Bools | None,
    shown: list[int],
    own: int | None,
) -> Distribution:
    """Return a bar for each label whose code is in `shown`, and one for all the others."""
    has_others = counts.sum() > counts[shown].sum()

    def bars(some: Array) -> tuple[int, ...]:
        each = some[shown].tolist()
        return (*each, int(some.sum()) - sum(each)) if has_others else tuple(each)

    return Distribution(
        counts=bars(counts),
        inside=() if inside is None else bars(counts * inside),
        labels=tuple(labels[code] for code in shown),
        missing=missing,
        position=shown.index(own) + 0.5 if own in shown else None,
    )


def histogram_ends(scale: Scale, distinct: Array, counts: Array) -> tuple[Any, Any] | None:
    """Choose round ends for a histogram, or None if the column has no finite value."""
    finite = np.isfinite(distinct)
    distinct, ranks = distinct[finite], np.cumsum(counts[finite])
    if not len(distinct):
        return None
    # Leave out a few rows at each end, so that no single outlier sets the range.
    tail = min(max(0.004 * ranks[-1], MIN_ROWS), ranks[-1] / 2)
    low, high = distinct[np.searchsorted(ranks, [tail, ranks[-1] - tail])]
    if len(distinct) <= _BARS or low == high:
        low, high = distinct[0], distinct[-1]
    low, high = plain(low), plain(high)  # Python's integers do not overflow.
    if isinstance(scale, LevelScale):
        return low, high
    slack = high / 25 - low / 25 if distinct.dtype.kind == "f" else (high - low) // 25
    furthest = max(high, min(high + slack, scale.most))
    return scale.roundest(low - slack, low)[0], scale.roundest(high, furthest)[0]
