"""One row's value in an ordered column: the finer bins around it, and their conditions."""

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.values import is_missing
from anchors_widget.records.scene import Distribution
from anchors_widget.rules.predicates import ColumnPredicate, Missing, OneOf, Range
from anchors_widget.tabular.binning.column import BinnedValue
from anchors_widget.tabular.binning.cuts import Cut, cut_between
from anchors_widget.tabular.binning.histogram import label_distribution
from anchors_widget.tabular.binning.scales import (
    LevelScale,
)

if TYPE_CHECKING:
    from anchors_widget.tabular.binning.ordered import OrderedColumn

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
