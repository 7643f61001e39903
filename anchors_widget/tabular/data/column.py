"""A feature of the table, its histogram, and the feature as seen from the explained row."""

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


class Histogram:
    """Even bars between round ends. The outer two also hold the stragglers beyond them."""

    def __init__(
        self,
        scale: Scale,
        distinct: Array,
        counts: Array,
        missing: int,
        ends: tuple[Any, Any] | None,
    ) -> None:
        self._counts, self._missing = counts, missing
        self._labels: tuple[Any, ...] = ()
        self._edges: tuple[Any, ...] = ()
        self._ends = ends
        if ends is None:
            return
        low, high = ends
        self._bars = _BARS
        self._margin = 0.0
        if distinct.dtype.kind != "f" and scale.kind in ("integer", "ordered"):
            # Every bar spans the same number of whole values, or some would stand out falsely.
            width = math.ceil((high - low + 1) / _BARS)
            self._bars, self._margin = math.ceil((high - low + 1) / width), 0.5
            self._width = float(width)
            if isinstance(scale, LevelScale) and width == 1:
                self._labels = tuple(scale.levels[low : high + 1])
        else:
            self._width = float(high) / _BARS - float(low) / _BARS or 1.0
        self._edges = () if self._labels else (scale.value(low), scale.value(high))
        self._bar_of = self._position(distinct).astype(int)
        self._totals = self._sum(counts)

    def distribution(self, inside: Bools | None, key: Any) -> Distribution | None:
        if self._ends is None:
            return None
        return Distribution(
            counts=self._totals,
            inside=() if inside is None else self._sum(self._counts * inside),
            ends=self._edges,
            labels=self._labels,
            missing=self._missing,
            position=None if key is None else round(float(self._position(key)), 2),
        )

    def _position(self, keys: Any) -> Array:
        assert self._ends is not None
        with np.errstate(over="ignore"):
            offset = np.asarray(keys, dtype=float) - float(self._ends[0]) + self._margin
            return np.asarray(np.minimum(np.maximum(offset / self._width, 0), self._bars - 0.01))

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
    """One bar for each of the labels at the positions `shown`, and one for all the others."""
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
    finite = np.isfinite(distinct)
    distinct, ranks = distinct[finite], np.cumsum(counts[finite])
    if not len(distinct):
        return None
    tail = min(
        max(0.004 * ranks[-1], MIN_ROWS), ranks[-1] / 2
    )  # so that no one outlier sets an end
    low, high = distinct[np.searchsorted(ranks, [tail, ranks[-1] - tail])]
    if len(distinct) <= _BARS or low == high:
        low, high = distinct[0], distinct[-1]
    low, high = plain(low), plain(high)  # Python's numbers, which do not overflow
    if isinstance(scale, LevelScale):
        return low, high
    slack = high / 25 - low / 25 if distinct.dtype.kind == "f" else (high - low) // 25
    furthest = max(high, min(high + slack, scale.most))
    return scale.roundest(low - slack, low)[0], scale.roundest(high, furthest)[0]
