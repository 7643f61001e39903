"""Columns of numbers, dates, durations and ordered categories."""

import math
import operator
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Bools, Floats, Ints
from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.values import is_missing
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, OneOf, Range
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.binning.binned_number import NOWHERE, BinnedNumber
from anchors_widget.tabular.binning.column import BinnedValue, Column
from anchors_widget.tabular.binning.cuts import Cut, cuts_for
from anchors_widget.tabular.binning.histogram import Histogram, histogram_ends
from anchors_widget.tabular.binning.scales import (
    DateScale,
    DurationScale,
    FloatScale,
    LevelScale,
    Scale,
)

_BINS_KEPT_UP_TO = 100_000  # rows; in a longer table only the rows drawn are looked up
_COARSE_BINS = 8
_MANY_VALUES = 50
_GAP_SPACINGS, _GAP_SHARE = 4, 0.02  # a wide gap's least size, in usual spacings and of the range
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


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
    def holders(self) -> Ints:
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
