"""Columns of numbers, dates, durations and ordered categories.

`OrderedColumn` holds the values as keys on a `Scale`, and cuts them into bins at round values.
`BinnedNumber` adds cuts around the explained row's value, and turns a run of bins into a condition.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Array, Bools, Floats, Ints, Series
from anchors_widget._utils.values import plain
from anchors_widget.results.display_data import Distribution
from anchors_widget.rules.predicates import (
    ColumnPredicate,
    Missing,
    NoneOf,
    OneOf,
    Range,
    Span,
    in_range,
)
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.column import BinnedValue, Column
from anchors_widget.tabular.data.scales import (
    Cut,
    DateScale,
    DurationScale,
    FloatScale,
    LevelScale,
    Scale,
    cut_between,
    cuts_for,
)

# Up to this many rows we store every row's bin. In a longer table we look up only the rows drawn.
_BINS_KEPT_UP_TO = 100_000
# The same limit for refined bins. It is lower because each explained row has its own.
_SPLIT_BINS_KEPT_UP_TO = 32_768
# The explained row's bin is cut again within these ranges of distinct values on each side of it.
_NEARBY = ((4, 10), (20, 45))
_COARSE_BINS = 8
_MANY_VALUES = 50
_BARS = 24  # in a histogram
# A gap between two values is wide if it exceeds this many median spacings and this share of the
# column's range.
_GAP_SPACINGS, _GAP_SHARE = 4, 0.02


class OrderedColumn(Column):
    """A feature whose values have an order.

    Attributes
    ----------
    cuts, edges
        The cuts between the bins, and the greatest key below each. Missing values get a last bin.
    """

    def _encode(self, values: Series) -> tuple[Scale, Array, Bools]:
        dtype, gaps = values.dtype, values.isna().to_numpy(bool)
        if isinstance(dtype, pd.CategoricalDtype):
            return LevelScale(dtype.categories.tolist()), values.cat.codes.to_numpy(np.int32), gaps
        if dtype.kind == "M":
            moments = pd.DatetimeIndex(values)
            return DateScale(moments.unit, moments.tz), moments.asi8, gaps
        if dtype.kind == "m":
            durations = pd.TimedeltaIndex(values)
            return DurationScale(durations.unit), durations.asi8, gaps
        storage, is_numpy = storage_dtype(dtype), isinstance(dtype, np.dtype)
        keys = values.to_numpy() if is_numpy else values.to_numpy(storage, na_value=0)
        if len(keys) <= _BINS_KEPT_UP_TO:
            keys = np.ascontiguousarray(keys)  # A column of a 2-D array is slow to scan.
        if storage == np.uint64 and keys.max(initial=0) < 2**63:
            keys = keys.astype(np.int64)  # numpy would compare it with signed integers as floats.
        if storage.kind != "f":
            return Scale(), keys.astype(np.uint8) if storage.kind == "b" else keys, gaps
        return FloatScale(storage), keys, gaps | np.isnan(keys)

    def _make_bins(self) -> None:
        sample = self.keys[self._present]
        self.distinct, self.counts = np.unique(sample, return_counts=True)
        self.common_keys = self.distinct[is_common(self.counts)]
        self.finite_keys = self.distinct[np.isfinite(self.distinct)]
        # The number of reference rows below each distinct value, followed by the total.
        self._ranks = np.append(0, np.cumsum(self.counts))
        # The range of the values without the extremes, or an infinite one if there are few.
        self._bulk = [0.0, math.inf]
        if len(self.finite_keys) >= 4 * MIN_ROWS:
            self._bulk = self.finite_keys[[MIN_ROWS - 1, -MIN_ROWS]].astype(float).tolist()
        self.cuts = cuts_for(self.scale, self.distinct, self.counts, self.may_show_key)
        self.edges = np.array([cut.edge for cut in self.cuts], dtype=self.keys.dtype)

        finite = sample[np.isfinite(sample)].astype(float) / 2  # Halving prevents overflow below.
        low, high = np.quantile(finite, [0.02, 0.98]) if len(finite) else (0, 0)
        self._origin = low
        self._spread = (high - low) or (np.ptp(finite) if len(finite) else 0) or 1.0
        penalty = self.roundness_penalty(self.cuts)
        self.binning = self.binning_for(self.edges, penalty, self.has_missing)
        self.all_bins: Ints | None = None
        if len(self.keys) <= _BINS_KEPT_UP_TO:
            self.all_bins = self.bins(np.arange(len(self.keys))).astype(np.uint8)
        middles = np.cumsum(self.binning.mass) - self.binning.mass / 2
        self.coarse = np.minimum(middles * _COARSE_BINS, _COARSE_BINS - 1).astype(int)
        self.coarse[self.binning.ordered :] = _COARSE_BINS

    def binning_for(self, edges: Array, penalty: Floats | None, with_missing: bool) -> FeatureBins:
        """Describe the bins between some edges for the search."""
        below = self._ranks[self.distinct.searchsorted(edges, side="right")]
        ends = [self._ranks[-1], self._n_reference][: 1 + with_missing]
        totals = np.concatenate([[0], below, ends])
        mass, ordered = (totals[1:] - totals[:-1]) / self._n_reference, len(edges) + 1
        return FeatureBins(mass, ordered, penalty, missing=ordered if with_missing else None)

    def roundness_penalty(self, cuts: list[Cut]) -> Floats:
        """Penalize each cut by 0.5 for each digit that it needs beyond those of the spread."""
        coarse = math.log10(self._spread) - math.log10(5)
        digits = (coarse - math.log10(max(cut.step, 1e-300)) for cut in cuts)
        return np.array([0.5 * min(max(count, 0), 4) for count in digits])

    def bins(self, rows: Ints) -> Ints:
        if self.all_bins is not None:
            return self.all_bins.take(rows)
        return np.where(self._gaps[rows], len(self.edges) + 1, self.bins_of_keys(self.keys[rows]))

    def bins_of_keys(self, keys: Array) -> Ints:
        return self.edges.searchsorted(keys)

    def scaled(self, keys: Any) -> Floats:
        """Scale keys so that the central 96% of the values span 0 to 1, and limit outliers."""
        scaled = (np.asarray(keys, dtype=float) / 2 - self._origin) / self._spread
        return np.asarray(np.minimum(np.maximum(scaled, -5), 6))  # `clip` is slower.

    def keys_meet(self, predicate: ColumnPredicate, keys: Array) -> Bools:
        if isinstance(predicate, Range):
            return cast(Bools, in_range(predicate, keys, self.scale.key))
        if isinstance(predicate, OneOf | NoneOf):
            listed = [self.scale.key(value) for value in predicate.values]
            return np.isin(keys, listed, invert=isinstance(predicate, NoneOf))
        return np.full(len(keys), not predicate.or_missing)

    def may_show_key(self, key: Any, step: float | None = None) -> bool:
        """Return whether a key is public: common, infinite or round.

        If the caller knows the step that the key is a multiple of, passing it saves time.
        """
        place = int(self.distinct.searchsorted(key))
        count = self.counts[place] if key in self.distinct[place : place + 1] else 0
        if is_common(count) or not math.isfinite(key):
            return True
        low, high = self._bulk
        spread = max(high - low, abs(float(key) - low))
        step = step or self.scale.roundest(key, key)[1]
        return self.scale.is_round(key, step, spread, is_in_data=bool(count))

    @cached_property
    def public_keys(self) -> Array:
        """The sorted values for made-up rows: common ones, and round ones if those are few."""
        if self.kind == "ordered" or 2 * len(self.common_keys) > len(self.distinct) > _MANY_VALUES:
            return self.common_keys
        if self.holds_codes:
            return np.asarray(self.distinct[list(map(self.may_show_key, self.distinct))])
        cuts = np.array([cut.shown for cut in self.cuts], dtype=self.keys.dtype)
        return np.union1d(self.common_keys, cuts[~self.is_in_gap(cuts)])

    @cached_property
    def holds_codes(self) -> bool:
        """Whether most values repeat, so that they may be codes with no valid value in between."""
        return self.kind == "ordered" or bool(len(self.counts) and np.median(self.counts) > 1)

    def is_in_gap(self, keys: Array) -> Bools:
        """Return which keys lie in a wide gap in the data, as between -9 for "unknown" and 0."""
        places = self.distinct.searchsorted(keys)
        is_new = self.distinct.take(places, mode="clip") != keys
        return np.asarray(self._follows_gap[places] & is_new)

    @cached_property
    def _follows_gap(self) -> Bools:
        """Whether each distinct value has a wide gap before it, with a final False.

        The space between the bulk of the values and a few outliers does not count as a gap.
        """
        below = self._ranks[1:-1]
        is_inner = is_common(np.minimum(below, self._ranks[-1] - below))
        widths = np.diff(self.distinct.astype(float) / 2)
        is_inner &= np.isfinite(widths)
        inner = widths[is_inner] if is_inner.any() else np.zeros(1)
        least = max(_GAP_SPACINGS * np.median(inner), _GAP_SHARE * inner.sum())
        return np.concatenate([[False], is_inner & (widths > least), [False]])

    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        def typed(value: Any) -> Any:
            if value is None:
                return None
            key = self.scale.key(value)  # This raises if the value does not suit the column.
            return self.scale.value(key) if self.kind in ("date", "duration") else value

        if isinstance(predicate, OneOf | NoneOf):
            return replace(predicate, values=tuple(map(typed, predicate.values)))
        if not isinstance(predicate, Range):
            return predicate
        if self.levels is None:
            return replace(predicate, low=typed(predicate.low), high=typed(predicate.high))
        if any(self.scale.key(bound) == len(self.levels) for _, bound in predicate.comparisons()):
            raise ValueError(f"A bound of “{predicate}” is not a level of the column.")
        codes = np.flatnonzero(self.keys_meet(predicate, np.arange(len(self.levels)))).tolist()
        return self.among_levels(self.levels, codes, predicate.or_missing) if codes else predicate

    def among_levels(self, levels: list[Any], codes: list[int], or_missing: bool) -> OneOf:
        """Return the condition for some levels. It prints as a range if they are consecutive."""
        span: Span | None = None
        if codes[-1] - codes[0] < len(codes):
            is_first, is_last = codes[0] == 0, codes[-1] == len(levels) - 1
            span = "up_to" if is_first else "from" if is_last else "between"
        values = tuple(levels[code] for code in codes)
        return OneOf(self.name, values, span=span, or_missing=or_missing, source=self.source)

    def bin_value(self, value: Any) -> BinnedValue:
        return BinnedNumber(self, value)

    def over(self, values: Series, reference: Ints, size: int) -> Self:
        if self.levels is not None:
            values = values.astype(object).where(values.isin(self.levels))
            values = values.astype(pd.CategoricalDtype(self.levels, ordered=True))
        return super().over(values, reference, size)

    def percentiles(self, keys: Any) -> Floats:
        """Return the percentile of each key, from 0 to 1. Tied values get their middle rank."""
        below = self._ranks[self.distinct.searchsorted(keys, "left")]
        up_to = self._ranks[self.distinct.searchsorted(keys, "right")]
        return np.asarray((below + up_to) / (2 * max(self._ranks[-1], 1)))

    def is_finite(self, rows: Ints) -> Bools:
        return np.asarray(np.isfinite(self.keys[rows]) & self.is_present(rows))

    @cached_property
    def is_continuous(self) -> bool:
        """Whether values repeat so seldom that the model must accept values it has not seen."""
        is_varied = len(self.distinct) > max(_MANY_VALUES, len(self._present) / 4)
        return is_varied and self.levels is None

    @cached_property
    def rows_by_value(self) -> Ints:
        return self._present[np.unique(self.keys[self._present], return_index=True)[1]]

    @cached_property
    def extremes(self) -> tuple[Any, Any] | None:
        """The least and the greatest key of all the real rows."""
        present = self.keys[: self._size][self.is_present(slice(self._size))]
        return (present.min(), present.max()) if len(present) else None

    def levels_shown(self, key: int | None) -> list[int]:
        """Return the keys of an ordered category's common levels, and of the row's own level."""
        own = [] if key is None or key == len(self.levels or ()) else [key]
        return sorted({*self.common_keys.tolist(), *own})

    def histogram(self, value: Any, predicate: ColumnPredicate | None) -> Distribution | None:
        key = self.key(value)
        if self.levels is not None:
            return self._label_bars(self.levels_shown(key), key, predicate)
        if (bars := self._bars) is None:
            return None
        inside = bars.totals(self.keys_meet(predicate, self.distinct)) if predicate else ()
        position = None if key is None else round(float(bars.position(key)), 2)
        return Distribution(bars.counts, inside, bars.ends, (), self.n_missing, position)

    @cached_property
    def _bars(self) -> "_Bars | None":
        """The histogram's bars between two public values, or None if there are none."""
        if not len(finite := self.finite_keys):
            return None
        ranks = np.cumsum(self.counts[np.isfinite(self.distinct)])
        # Leave out a few rows at each end, so that no single outlier sets the range.
        tail = min(max(0.004 * ranks[-1], MIN_ROWS), ranks[-1] / 2)
        low, high = map(plain, finite[np.searchsorted(ranks, [tail, ranks[-1] - tail])])
        if len(finite) <= _BARS or low == high:
            low, high = plain(finite[0]), plain(finite[-1])
        slack = high / 25 - low / 25 if self.kind == "number" else (high - low) // 25
        furthest = max(high, min(high + slack, self.scale.most))
        ends = [self.scale.roundest(*span)[0] for span in ((low - slack, low), (high, furthest))]
        if not all(map(self.may_show_key, ends)):
            ends = self.public_keys[np.isfinite(self.public_keys)].tolist()
        return _Bars(self, ends[0], ends[-1]) if ends else None


class _Bars:
    """Equal-width bars from `low` to `high`. The outer two also count the values beyond them."""

    def __init__(self, column: OrderedColumn, low: Any, high: Any) -> None:
        self.ends = column.scale.value(low), column.scale.value(high)
        self._low, self._count = float(low), _BARS
        self._width = float(high) / _BARS - float(low) / _BARS or 1.0
        if column.kind == "integer":
            # Each bar must span the same number of integers, or some would be misleadingly tall.
            self._low, self._width = low - 0.5, float(math.ceil((high - low + 1) / _BARS))
            self._count = math.ceil((high - low + 1) / self._width)
        self._bar_of, self._rows = self.position(column.distinct).astype(int), column.counts
        self.counts = self.totals(True)

    def position(self, keys: Any) -> Array:
        with np.errstate(over="ignore"):
            offset = (np.asarray(keys, dtype=float) - self._low) / self._width
        return np.asarray(np.minimum(np.maximum(offset, 0), self._count - 0.01))

    def totals(self, is_counted: Bools | bool) -> tuple[int, ...]:
        """Count each bar's rows, given which of the column's distinct values to count."""
        totals = np.bincount(self._bar_of, self._rows * is_counted, self._count)
        return tuple(totals.astype(int).tolist())


class BinnedNumber(BinnedValue):
    """The explained row's value of an ordered feature, with extra cuts around it."""

    def __init__(self, column: OrderedColumn, value: Any) -> None:
        super().__init__(column, value)
        self._column, self._cuts, self._splits = column, column.cuts, list[Cut]()
        self.bin = self.binning.ordered  # This is the bin of missing values.
        if self.key is not None:
            extremes = column.extremes
            self.is_novel = extremes is None or not extremes[0] <= self.key <= extremes[1]
            self._parent = self.bin = int(column.edges.searchsorted(self.key))
            self._split()
        elif self.is_novel:
            self.binning = column.binning_for(column.edges, self.binning.roundness_penalty, True)
            self.parents = np.append(self.parents, np.argmax(column.binning.mass))

    def _split(self) -> None:
        """Add cuts that separate the row's value from the other values in its bin."""
        column, key, parent = self._column, self.key, self._parent
        distinct, edges, scale = column.distinct, column.edges, column.scale
        under = int(distinct.searchsorted(key)) - 1
        over = int(distinct.searchsorted(key, side="right"))
        # A fraction in an integer column is separated at the integers on each side of it.
        is_fraction = column.kind != "number" and isinstance(key, float)
        if is_fraction and not np.isfinite(key):
            return
        floor, ceiling = (int(np.floor(key)), int(np.ceil(key))) if is_fraction else (key, key)
        if is_fraction and parent and self._cuts[parent - 1].shown > key:
            # "≥ 650" and "> 649" select the same integers, but only the second is true of 649.5.
            self._cuts = [*self._cuts[: parent - 1], Cut(floor, floor, 1), *self._cuts[parent:]]
        # The bin holds the distinct values from `first` up to, but not including, `end`.
        starts = [0, *distinct.searchsorted(edges, side="right").tolist(), len(distinct)]
        first, end = starts[parent : parent + 2]

        def add_cut(low: Any, high: Any) -> None:
            if cut := cut_between(scale, low, high, column.may_show_key, key):
                self._splits.append(cut)

        for near, far in _NEARBY[::-1]:
            if under - far >= first:
                add_cut(distinct[under - far], distinct[under - near])
        if under >= first and is_fraction:
            self._splits.append(Cut(floor, floor, 1))
        elif under >= first:
            add_cut(distinct[under], key)
        self.bin += len(self._splits)
        if over < end and is_fraction:
            self._splits.append(Cut(ceiling - 0.5 / 2**20, ceiling, 1))
        elif over < end:
            add_cut(key, distinct[over])
        for near, far in _NEARBY:
            if over + far < end:
                add_cut(distinct[over + near], distinct[over + far])
        if self._splits:
            self._cuts = [*self._cuts[:parent], *self._splits, *self._cuts[parent:]]
            split_edges = np.array([cut.edge for cut in self._splits])
            all_edges = np.concatenate([edges[:parent], split_edges, edges[parent:]])
            known = cast(Floats, column.binning.roundness_penalty)
            added = column.roundness_penalty(self._splits)
            penalty = np.concatenate([known[:parent], added, known[parent:]])
            self.binning = column.binning_for(all_edges, penalty, column.has_missing)
            self.parents = np.repeat(self.parents, 1 + len(self._splits) * (self.parents == parent))

    def bins(self, rows: Ints) -> Ints:
        if not self._splits:
            return self._column.bins(rows)
        if len(self._column.keys) <= _SPLIT_BINS_KEPT_UP_TO:
            return self._all_bins.take(rows)
        return self._refined(self._column.bins(rows), rows)

    @cached_property
    def _all_bins(self) -> Ints:
        return self._refined(cast(Ints, self._column.all_bins), None)

    def _refined(self, bins: Ints, rows: Ints | None) -> Ints:
        """Refine the column's bins of some rows, or of all rows if `rows` is None."""
        shared = (bins == self._parent).nonzero()[0]
        bins = bins + (bins > self._parent) * np.uint8(len(self._splits))
        keys = self._column.keys[shared if rows is None else rows[shared]]
        bins[shared] = self._parent + np.add.reduce([keys > cut.edge for cut in self._splits])
        return bins

    def predicate(self, allowed: Bools) -> ColumnPredicate:
        column, count = self._column, self.binning.ordered
        run, or_missing = np.flatnonzero(allowed[:count]), bool(allowed[count:].any())
        if len(run) in (0, count):
            return Missing(column.name, negated=len(run) > 0, source=column.source)
        low = self._cuts[run[0] - 1] if run[0] else None
        high = self._cuts[run[-1]] if run[-1] + 1 < count else None
        if (levels := column.levels) is not None:
            start, end = low.edge + 1 if low else 0, high.edge + 1 if high else len(levels)
            named = [code for code in column.levels_shown(self.key) if start <= code < end]
            if self.key == len(levels) and not high:
                # A level that the data lacks has no place in the order, so list the levels.
                values = (*(levels[code] for code in named), self.value)
                return OneOf(column.name, values, or_missing=or_missing, source=column.source)
            if not named:
                return Missing(column.name, source=column.source)
            return column.among_levels(levels, named, or_missing)
        between = partial(Range, column.name, or_missing=or_missing, source=column.source)
        value = column.scale.value
        if self._is_only_value_between(low, high):
            return between(value(self.key), value(self.key), low_closed=True)
        return between(
            low and value(low.shown),
            high and value(high.shown),
            low_closed=low is not None and low.shown != low.edge,
            high_closed=high is None or high.shown == high.edge,
        )

    def retreat(self, predicate: Range, side: str, key: Any) -> Range:
        """Tighten one bound of a condition to the nearest cut that excludes `key`."""
        scale, is_low = self._column.scale, side == "low"
        cut = self._cuts[bisect_left(self._cuts, key, key=lambda cut: cut.edge) - (not is_low)]
        is_closed = bool(cut.shown != cut.edge) == is_low
        return replace(predicate, **{side: scale.value(cut.shown), f"{side}_closed": is_closed})

    def _is_only_value_between(self, low: Cut | None, high: Cut | None) -> bool:
        """Return whether the row's value is the only one between two cuts, so we can write "="."""
        key, extremes = self.key, self._column.extremes
        if key is None or extremes is None or self.is_novel or not np.isfinite(key):
            return False
        starts_here = low.edge == self._column.scale.before(key) if low else key == extremes[0]
        return bool(starts_here and key == (high.edge if high else extremes[1]))


def storage_dtype(dtype: Any) -> "np.dtype[Any]":
    """Return the numpy dtype behind a nullable, Arrow or sparse numeric dtype."""
    storage: np.dtype[Any] = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return np.dtype(storage)
