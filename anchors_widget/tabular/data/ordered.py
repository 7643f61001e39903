"""Columns of numbers, dates, durations and ordered categories, and one row's bin in them."""

import math
import operator
from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget._utils.values import is_missing
from anchors_widget.results.display_data import Distribution
from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.column import (
    BinnedValue,
    Column,
    Histogram,
    histogram_ends,
    label_distribution,
)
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

_BINS_KEPT_UP_TO = 100_000  # rows; in a longer table only the rows drawn are looked up
_COARSE_BINS = 8
_MANY_VALUES = 50
_GAP_SPACINGS, _GAP_SHARE = 4, 0.02  # a wide gap's least size, in usual spacings and of the range
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


_SPLIT_BINS_KEPT_UP_TO = 32_768  # rows; fewer than a column's, as each explained row has its own
_NEARBY = ((4, 10), (20, 45))  # how many values from the row's a full bin is cut again
_MOST_LEVELS_SHOWN = 60
NOWHERE = -9.0  # the coordinate of a missing value


class BinnedNumber(BinnedValue):
    def __init__(self, column: "OrderedColumn", value: Any) -> None:
        self._column, self.value = column, value
        self._cuts, self._splits = column.cuts, list[Cut]()
        self.binning, self.parents = column.binning, np.arange(len(column.binning.mass))
        self._key: Any = None if is_missing(value) else column.scale.key(value)
        if self._key is None:
            self.bin, self.coordinate = self.binning.ordered, NOWHERE
            self.is_novel = not column.has_missing
            if self.is_novel:
                self.binning = column.binning_for(
                    column.edges, self.binning.roundness_penalty, with_missing=True
                )
                self.parents = np.append(self.parents, np.argmax(column.binning.mass))
            return
        self.coordinate = float(column.scaled(self._key))
        extremes = column.extremes
        self.is_novel = extremes is None or not extremes[0] <= self._key <= extremes[1]
        self._parent = self.bin = int(column.edges.searchsorted(self._key))
        self._split()

    def _split(self) -> None:
        """Cut the row's value off from the other values in its bin."""
        column, key, parent = self._column, self._key, self._parent
        distinct, edges, scale = column.distinct, column.edges, column.scale
        under = int(distinct.searchsorted(key)) - 1
        over = int(distinct.searchsorted(key, side="right"))
        # A fraction in a column of whole numbers is cut off at the whole numbers around it.
        is_fraction = column.kind != "number" and isinstance(key, float)
        if is_fraction and not np.isfinite(key):
            return
        floor, ceiling = (int(np.floor(key)), int(np.ceil(key))) if is_fraction else (key, key)
        if is_fraction and parent and self._cuts[parent - 1].shown > key:
            # "From 650" and "over 649" select the same rows, but only one is true of 649.5.
            self._cuts = [*self._cuts[: parent - 1], Cut(floor, floor, 1), *self._cuts[parent:]]
        first = int(distinct.searchsorted(edges[parent - 1], side="right")) if parent else 0
        end = (
            int(distinct.searchsorted(edges[parent], side="right"))
            if parent < len(edges)
            else len(distinct)
        )

        def may_show(cut_at: Any, step: float) -> bool:
            return bool(cut_at == key) or column.may_show_key(cut_at, step)

        def add_cut(low: Any, high: Any) -> None:
            if cut := cut_between(scale, low, high, may_show):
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
            known = column.binning.roundness_penalty
            assert known is not None
            roundness_penalty = [
                known[:parent],
                column.roundness_penalty(self._splits),
                known[parent:],
            ]
            self.binning = column.binning_for(
                all_edges, np.concatenate(roundness_penalty), column.has_missing
            )
            self.parents = np.repeat(self.parents, 1 + len(self._splits) * (self.parents == parent))

    def bins(self, rows: Ints) -> Ints:
        if not self._splits:
            return self._column.bins(rows)
        if len(self._column.keys) <= _SPLIT_BINS_KEPT_UP_TO:
            return self._bins.take(rows)
        return self._split_bins(self._column.bins(rows), rows)

    @cached_property
    def _bins(self) -> Ints:
        assert self._column.all_bins is not None
        return self._split_bins(self._column.all_bins, None)

    def _split_bins(self, bins: Ints, rows: Ints | None) -> Ints:
        """From the column's own bins of some rows, or of all."""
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
        scale = column.scale
        if isinstance(scale, LevelScale):
            levels = scale.levels
            start, end = low.edge + 1 if low else 0, high.edge + 1 if high else len(levels)
            named = [code for code in self._levels_shown if start <= code < end]
            if self._key == len(levels) and not high:
                # A level that the data lacks has no place in the order, so a range would mislead.
                values = (*(levels[code] for code in named), self.value)
                return OneOf(column.name, values, or_missing=or_missing, source=column.source)
            if not named:
                return Missing(column.name, source=column.source)
            return column.among_levels(levels, named, or_missing)
        if self._is_only_value_between(low, high):
            value = scale.value(self._key)
            return Range(
                column.name,
                value,
                value,
                low_closed=True,
                or_missing=or_missing,
                source=column.source,
            )
        return Range(
            column.name,
            low and scale.value(low.shown),
            high and scale.value(high.shown),
            low_closed=low is not None and low.shown != low.edge,
            high_closed=high is None or high.shown == high.edge,
            or_missing=or_missing,
            source=column.source,
        )

    def retreat(self, predicate: Range, side: str, key: Any) -> Range:
        """The condition with one bound moved in, to the first cut that leaves out a key."""
        scale, is_low = self._column.scale, side == "low"
        cut = self._cuts[bisect_left(self._cuts, key, key=lambda cut: cut.edge) - (not is_low)]
        is_closed = bool(cut.shown != cut.edge) == is_low
        return replace(predicate, **{side: scale.value(cut.shown), f"{side}_closed": is_closed})

    def _is_only_value_between(self, low: Cut | None, high: Cut | None) -> bool:
        """Whether "= 0" says the same of the data as "≤ 0" does."""
        key, extremes = self._key, self._column.extremes
        if key is None or extremes is None or self.is_novel or not np.isfinite(key):
            return False
        starts_here = low.edge == self._column.scale.before(key) if low else key == extremes[0]
        return bool(starts_here and key == (high.edge if high else extremes[1]))

    def distribution(self, predicate: ColumnPredicate | None) -> Distribution | None:
        column, scale = self._column, self._column.scale
        if isinstance(scale, LevelScale):
            levels, shown = scale.levels, self._levels_shown[:_MOST_LEVELS_SHOWN]
            if len(shown) < len(levels):
                counts = np.bincount(column.distinct, column.counts, len(levels)).astype(int)
                meets = column.keys_meet(predicate, np.arange(len(levels))) if predicate else None
                missing = column.reference_missing
                return label_distribution(levels, counts, missing, meets, shown, self._key)
        inside = None if predicate is None else column.keys_meet(predicate, column.distinct)
        found = column.histogram.distribution(inside, self._key)
        if found and found.ends and predicate and isinstance(scale, LevelScale):
            return replace(found, labels=tuple(scale.levels))  # for the condition's editor
        return found

    @cached_property
    def _levels_shown(self) -> list[int]:
        """Of an ordered category, the codes of the common levels and of the row's own."""
        codes = set(self._column.common_keys.tolist())
        is_known = self._key is not None and self._key < len(
            cast(LevelScale, self._column.scale).levels
        )
        return sorted(codes | {self._key} if is_known else codes)


class OrderedColumn(Column):
    def __init__(
        self,
        name: Hashable,
        values: "pd.Series[Any]",
        source: Source,
        reference: Ints,
        size: int | None = None,
    ) -> None:
        self.name, self.source, self._size = name, source, size
        self.scale, self.keys, gaps = _keys_of(values)
        self.kind, self.has_missing = self.scale.kind, bool(gaps.any())
        self._gaps = gaps if self.has_missing else None
        self._present = reference[~gaps[reference]]
        sample = self.keys[self._present]
        self.distinct, self.counts = np.unique(sample, return_counts=True)
        self.cuts = cuts_for(self.scale, self.distinct, self.counts, self.may_show_key)
        self.edges = np.array([cut.edge for cut in self.cuts], dtype=self.keys.dtype)
        self.reference_size, self.reference_missing = len(reference), len(reference) - len(sample)

        finite = sample[np.isfinite(sample)].astype(float) / 2  # halved, so that no gap overflows
        low, high = np.quantile(finite, [0.02, 0.98]) if len(finite) else (0, 0)
        self._origin, self._spread = (
            low,
            (high - low) or (np.ptp(finite) if len(finite) else 0) or 1.0,
        )
        self.binning = self.binning_for(
            self.edges, self.roundness_penalty(self.cuts), self.has_missing
        )
        self.all_bins: Ints | None = None
        if len(self.keys) <= _BINS_KEPT_UP_TO:
            self.all_bins = self.bins(np.arange(len(self.keys))).astype(np.uint8)
        middles = np.cumsum(self.binning.mass) - self.binning.mass / 2
        self.coarse = np.minimum(middles * _COARSE_BINS, _COARSE_BINS - 1).astype(int)
        self.coarse[self.binning.ordered :] = _COARSE_BINS

    def binning_for(
        self, edges: Array, roundness_penalty: Floats | None, with_missing: bool
    ) -> FeatureBins:
        below = self._ranks[self.distinct.searchsorted(edges, side="right")]
        ends = [self._ranks[-1], self.reference_size][: 1 + with_missing]
        totals = np.concatenate([[0], below, ends])
        mass, ordered = (totals[1:] - totals[:-1]) / self.reference_size, len(edges) + 1
        return FeatureBins(
            mass, ordered, roundness_penalty, missing=ordered if with_missing else None
        )

    def roundness_penalty(self, cuts: list[Cut]) -> Floats:
        """Half a unit for each digit that a cut has beyond those of the column's spread."""
        coarse = math.log10(self._spread) - math.log10(5)
        digits = (coarse - math.log10(max(cut.step, 1e-300)) for cut in cuts)
        return np.array([0.5 * min(max(count, 0), 4) for count in digits])

    def bins(self, rows: Ints) -> Ints:
        if self.all_bins is not None:
            return self.all_bins.take(rows)
        bins = np.searchsorted(self.edges, self.keys[rows])
        if self._gaps is not None:
            bins[self._gaps[rows]] = len(self.edges) + 1
        return bins

    def value_codes(self, rows: Ints) -> Ints:
        codes = pd.factorize(self.keys[rows])[0].astype(np.int32) + 1
        return codes if self._gaps is None else np.where(self._gaps[rows], 0, codes)

    def coordinates(self, rows: Ints) -> Floats:
        scaled = self.scaled(self.keys[rows])
        return scaled if self._gaps is None else np.where(self._gaps[rows], NOWHERE, scaled)

    def scaled(self, keys: Any) -> Floats:
        scaled = (np.asarray(keys, dtype=float) / 2 - self._origin) / self._spread
        return np.asarray(np.minimum(np.maximum(scaled, -5), 6))  # clip is slow on few values

    def meets(self, predicate: ColumnPredicate, rows: Ints | slice) -> Bools:
        meets = self.keys_meet(predicate, self.keys[rows])
        if self._gaps is None:
            return meets
        return meets | self._gaps[rows] if predicate.or_missing else meets & ~self._gaps[rows]

    def keys_meet(self, predicate: ColumnPredicate, keys: Array) -> Bools:
        if isinstance(predicate, Range):
            passed = [
                getattr(operator, name)(keys, self.scale.key(bound))
                for name, bound in predicate.comparisons()
            ]
            meets: Bools = passed[0] if len(passed) == 1 else passed[0] & passed[1]
            return meets
        if isinstance(predicate, OneOf | NoneOf):
            listed = [self.scale.key(value) for value in predicate.values]
            return np.isin(keys, listed, invert=isinstance(predicate, NoneOf))
        return np.full(len(keys), not predicate.or_missing)

    def is_common(self, rows: Ints) -> Bools:
        # In a column of text, what counts as missing can be any words at all.
        is_blank = ~self.is_present(rows)
        is_common = np.isin(self.keys[rows], self.common_keys)
        return np.where(is_blank, self.source.spelling is None, is_common)

    def may_show(self, value: Any) -> bool:
        return is_missing(value) or self.may_show_key(self.scale.key(value))

    def may_show_key(self, key: Any, step: float | None = None) -> bool:
        """`step` saves working out again what the key is a multiple of."""
        place = int(self.distinct.searchsorted(key))
        count = self.counts[place] if key in self.distinct[place : place + 1] else 0
        if is_common(count) or not math.isfinite(key):
            return True
        low, high = self._bulk
        spread = max(high - low, abs(float(key) - low))
        step = step or self.scale.roundest(key, key)[1]
        return self.scale.is_round(key, step, spread, is_in_data=bool(count))

    @cached_property
    def common_keys(self) -> Array:
        return np.asarray(self.distinct[is_common(self.counts)])

    @cached_property
    def public_keys(self) -> Array:
        """Values for a made-up row, in order: the common ones, and round ones if those are few."""
        if self.kind == "ordered" or 2 * len(self.common_keys) > len(self.distinct) > _MANY_VALUES:
            return self.common_keys
        if self.holds_codes:
            return np.asarray(self.distinct[list(map(self.may_show_key, self.distinct))])
        cuts = np.array([cut.shown for cut in self.cuts], dtype=self.keys.dtype)
        return np.union1d(self.common_keys, cuts[~self.is_in_gap(cuts)])

    @cached_property
    def holds_codes(self) -> bool:
        """Whether most of its values repeat, so that one in between may mean nothing."""
        return self.kind == "ordered" or bool(len(self.counts) and np.median(self.counts) > 1)

    def is_in_gap(self, keys: Array) -> Bools:
        """Which keys lie in a wide stretch with no value, as between -9 for "unknown" and 0."""
        places = self.distinct.searchsorted(keys)
        return np.asarray(
            self._follows_gap[places] & (self.distinct.take(places, mode="clip") != keys)
        )

    @cached_property
    def _follows_gap(self) -> Bools:
        """For each distinct value, and one more. The stretch out to a few outliers is no gap."""
        below = self._ranks[1:-1]
        is_inner = is_common(np.minimum(below, self._ranks[-1] - below))
        widths = np.diff(self.distinct.astype(float) / 2)
        is_inner &= np.isfinite(widths)
        least = (
            max(_GAP_SPACINGS * np.median(widths[is_inner]), _GAP_SHARE * widths[is_inner].sum())
            if is_inner.any()
            else 0
        )
        return np.concatenate([[False], is_inner & (widths > least), [False]])

    @cached_property
    def _bulk(self) -> tuple[float, float]:
        """The range of the values without their extremes. With few of them it is not known."""
        finite = self.distinct[np.isfinite(self.distinct)]
        if len(finite) < 4 * MIN_ROWS:
            return 0.0, math.inf
        return float(finite[MIN_ROWS - 1]), float(finite[-MIN_ROWS])

    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        scale = self.scale

        def typed(value: Any) -> Any:
            key = None if value is None else scale.key(value)
            if (
                isinstance(scale, LevelScale)
                and isinstance(predicate, Range)
                and key == len(scale.levels)
            ):
                raise ValueError(value)
            return (
                scale.value(key) if key is not None and self.kind in ("date", "duration") else value
            )

        if isinstance(predicate, OneOf | NoneOf):
            return replace(predicate, values=tuple(map(typed, predicate.values)))
        if not isinstance(predicate, Range):
            return predicate
        predicate = replace(predicate, low=typed(predicate.low), high=typed(predicate.high))
        if isinstance(scale, LevelScale):
            codes = np.flatnonzero(self.keys_meet(predicate, np.arange(len(scale.levels))))
            if len(codes):
                return self.among_levels(scale.levels, codes.tolist(), predicate.or_missing)
        return predicate

    def among_levels(self, levels: list[Any], codes: list[int], or_missing: bool) -> OneOf:
        """Worded as a range, unless the codes skip a level."""
        span: Literal["from", "up_to", "between"] | None = None
        if codes[-1] - codes[0] < len(codes):
            span = (
                "up_to" if codes[0] == 0 else "from" if codes[-1] == len(levels) - 1 else "between"
            )
        values = tuple(levels[code] for code in codes)
        return OneOf(self.name, values, span=span, or_missing=or_missing, source=self.source)

    def bin_value(self, value: Any) -> BinnedValue:
        return BinnedNumber(self, value)

    def over(self, values: "pd.Series[Any]", reference: Ints, size: int) -> Column:
        if isinstance(self.scale, LevelScale):
            values = values.astype(object).where(values.isin(self.scale.levels))
            values = values.astype(pd.CategoricalDtype(self.scale.levels, ordered=True))
        return OrderedColumn(self.name, values, self.source, reference, size)

    def percentiles(self, keys: Any) -> Floats:
        """From 0 to 1. Tied values share the middle of their ranks."""
        below, up_to = (self._ranks[self.distinct.searchsorted(keys, side)] for side in _SIDES)
        return np.asarray((below + up_to) / (2 * max(self._ranks[-1], 1)))

    def is_present(self, rows: Ints) -> Bools:
        return np.ones(len(rows), dtype=bool) if self._gaps is None else ~self._gaps[rows]

    def is_finite(self, rows: Ints) -> Bools:
        finite: Bools = np.isfinite(self.keys[rows])
        return finite if self._gaps is None else finite & ~self._gaps[rows]

    @cached_property
    def is_continuous(self) -> bool:
        """Whether values so seldom repeat that a model must take new ones in its stride."""
        is_varied = len(self.distinct) > max(_MANY_VALUES, len(self._present) / 4)
        return is_varied and not isinstance(self.scale, LevelScale)

    @cached_property
    def rows_by_value(self) -> Ints:
        """For each distinct value, a row that has it."""
        return self._present[np.unique(self.keys[self._present], return_index=True)[1]]

    @cached_property
    def histogram(self) -> Histogram:
        ends = histogram_ends(self.scale, self.distinct, self.counts)
        if ends and not all(map(self.may_show_key, ends)):
            public = self.public_keys[np.isfinite(self.public_keys)].tolist()
            ends = (public[0], public[-1]) if public else None
        return Histogram(self.scale, self.distinct, self.counts, self.reference_missing, ends)

    @cached_property
    def extremes(self) -> tuple[Any, Any] | None:
        present = self.keys[: self._size]
        present = present if self._gaps is None else present[~self._gaps[: self._size]]
        return (present.min(), present.max()) if len(present) else None

    @cached_property
    def _ranks(self) -> Ints:
        return np.append(0, np.cumsum(self.counts))


def _keys_of(values: "pd.Series[Any]") -> tuple[Scale, Array, Bools]:
    """The scale, keys and missing cells of a column, with no copy of a long one in numpy."""
    dtype, gaps = values.dtype, values.isna().to_numpy(bool)
    if isinstance(dtype, pd.CategoricalDtype):
        return LevelScale(dtype.categories.tolist()), values.cat.codes.to_numpy(np.int32), gaps
    if dtype.kind == "M":
        moments = pd.DatetimeIndex(values)
        return DateScale(moments.unit, moments.tz), moments.asi8, gaps
    if dtype.kind == "m":
        durations = pd.TimedeltaIndex(values)
        return DurationScale(durations.unit), durations.asi8, gaps
    storage = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    keys = (
        values.to_numpy() if isinstance(dtype, np.dtype) else values.to_numpy(storage, na_value=0)
    )
    if len(keys) <= _BINS_KEPT_UP_TO:
        keys = np.ascontiguousarray(keys)  # an array's column is slow to scan
    if (
        storage == np.uint64 and keys.max(initial=0) < 2**63
    ):  # or numpy would compare them as floats
        keys = keys.astype(np.int64)
    if storage.kind != "f":
        return Scale(), keys.astype(np.uint8) if storage.kind == "b" else keys, gaps
    return FloatScale(storage), keys, gaps | np.isnan(keys)
