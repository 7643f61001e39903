"""Columns of unordered labels, and the detection of one-hot sets of columns."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Array, Bools, Ints, Series
from anchors_widget._utils.values import plain
from anchors_widget.results.display_data import Distribution
from anchors_widget.rules.predicates import (
    ColumnPredicate,
    Missing,
    NoneOf,
    OneOf,
    Predicate,
    Range,
    in_range,
)
from anchors_widget.rules.source import equals_flag
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.column import BinnedValue, Column
from anchors_widget.tabular.data.scales import LevelScale, Scale
from anchors_widget.tabular.data.tables import Table

MOST_LEVELS = 1_000_000
# This many of the most common labels get a bin each. The others, and all rare ones, share a bin.
_NAMED = 60
# The number of labels in the histogram of a feature that is not in the rule.
_SUGGESTED = 7

_SEPARATOR = re.compile(r"[_=:. -]")
# We test this many rows before the whole column, to reject most columns quickly.
_FIRST_ROWS = 64
# Flags that never overlap are a one-hot set only if independent flags would be expected to overlap
# in this many rows. Less evidence is needed if their names or their coverage suggest a set.
_OVERLAP, _OVERLAP_BY_NAME = 15, 4


class CategoricalColumn(Column):
    """A feature with unordered labels.

    Each common label has a bin. These are followed by one bin for all other labels, and one for
    missing values. A missing value has the key -1, so it selects the last entry of an array.
    """

    levels: list[Any]

    def _encode(self, values: Series) -> tuple[Scale, Array, Bools]:
        codes, found = pd.factorize(values)
        count = codes.max(initial=-1) + 1  # pandas 2.2 also gives Arrow's null type a level.
        if count > MOST_LEVELS:
            raise ValueError(
                f"A categorical column may have up to {MOST_LEVELS:,} levels; {self.name!r} has "
                f"{count:,}."
            )
        dtype = None if values.dtype == np.float32 else object
        scale = LevelScale(map(plain, np.asarray(found[:count], dtype=dtype)), "category")
        return scale, codes.astype(np.min_scalar_type(-count - 1)), codes < 0

    def _make_bins(self) -> None:
        count, real = len(self.levels), self.keys[: self._size]
        self.distinct = np.arange(count)
        self.counts = np.bincount(self.keys[self._present], minlength=count)
        is_flag = set(self.levels) <= {0, 1}  # The two values of a flag reveal nothing.
        is_public = is_common(np.bincount(real[real >= 0], minlength=count)) | is_flag
        self.common_keys = self.distinct[is_public]
        self.by_count = np.argsort(-self.counts, kind="stable")
        self.named = self.by_count[is_public[self.by_count]][:_NAMED]
        pooled = len(self.named) if count > len(self.named) else None
        last = len(self.named) + (pooled is not None)
        self.bin_of = np.full(count + 1, len(self.named), dtype=np.uint8)
        self.bin_of[self.named], self.bin_of[-1] = np.arange(len(self.named)), last
        counts = np.bincount(self.bin_of, np.append(self.counts, self.n_missing))
        mass = counts[: last + self.has_missing] / self._n_reference
        self.binning = FeatureBins(mass, pooled=pooled, missing=last if self.has_missing else None)
        self.coarse = np.minimum(np.arange(len(mass)), 20)
        self.coarse[last:] = min(last, 21)

    @cached_property
    def rows_by_value(self) -> Ints:
        return np.roll(np.unique(self.keys, return_index=True)[1], -int(self.has_missing))

    def bins(self, rows: Ints) -> Ints:
        return self.bin_of.take(self.keys.take(rows))

    def bins_of_keys(self, keys: Array) -> Ints:
        return self.bin_of.take(keys)

    def keys_meet(self, predicate: ColumnPredicate, keys: Array) -> Bools:
        if isinstance(predicate, Range):  # Labels that are numbers can be compared with bounds.
            meets: Bools = in_range(predicate, np.array(self.levels, dtype=object))
        elif isinstance(predicate, OneOf | NoneOf):
            meets = np.full(len(self.levels) + 1, isinstance(predicate, NoneOf))
            meets[list(map(self.scale.key, predicate.values))] = isinstance(predicate, OneOf)
        else:
            meets = np.full(len(self.levels), not predicate.or_missing)
        return np.append(meets[: len(self.levels)], predicate.or_missing).take(keys)

    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        if isinstance(predicate, Range) and any(isinstance(level, str) for level in self.levels):
            raise TypeError("labels have no order")
        self.keys_meet(predicate, self.distinct)  # This raises if a bound does not suit the labels.
        return predicate

    def bin_value(self, value: Any) -> BinnedValue:
        return _BinnedLabel(self, value)

    def histogram(self, value: Any, predicate: ColumnPredicate | None) -> Distribution:
        shown, key = self.named[: None if predicate else _SUGGESTED].tolist(), self.key(value)
        shown += [key] * (key not in (*shown, None, len(self.levels)))
        return self._label_bars(shown, key, predicate)


class _BinnedLabel(BinnedValue):
    def __init__(self, column: CategoricalColumn, value: Any) -> None:
        super().__init__(column, value)
        self._column, self._bin_of = column, column.bin_of
        self.is_novel |= self.key == len(column.levels)
        self.bin = 0 if self.is_novel else int(column.bin_of[-1 if self.key is None else self.key])
        if self.is_novel or self.bin == self.binning.pooled:  # Give the label a bin of its own.
            mass, parent = np.append(self.binning.mass, 0.0), self.bin
            self.bin, self.parents = len(mass) - 1, np.append(self.parents, parent)
            if not self.is_novel:
                mass[-1] = column.counts[self.key] / (column.counts.sum() + column.n_missing)
                mass[parent] = max(mass[parent] - mass[-1], 0)
                self._bin_of = column.bin_of.copy()
                self._bin_of[self.key] = self.bin
            self.binning = replace(self.binning, mass=mass)

    def bins(self, rows: Ints) -> Ints:
        return self._bin_of.take(self._column.keys.take(rows))

    def predicate(self, allowed: Bools) -> ColumnPredicate:
        column, pooled, flags = self._column, self.binning.pooled, allowed.tolist()
        labels = {} if self.key is None else {self.bin: self.value}
        labels |= {i: column.levels[key] for i, key in enumerate(column.named.tolist())}
        gap = self.bin if self.key is None else self.binning.missing
        kept = tuple(label for i, label in labels.items() if flags[i])
        left = tuple(label for i, label in labels.items() if not flags[i])
        or_missing = gap is not None and flags[gap]
        as_kept = len(kept) <= len(left) if pooled is None else not flags[pooled]
        if column.source.dummies and pooled is None and gap is not None:
            as_kept = not or_missing  # Never describe a one-hot set's dropped label as missing.
        if not (listed := kept if as_kept else left):
            return Missing(column.name, negated=not as_kept, source=column.source)
        kind = OneOf if as_kept else NoneOf
        return kind(column.name, listed, or_missing=or_missing, source=column.source)


def flags_of(table: Table, position: int) -> Bools | None:
    """Return a column's cells as booleans, or None unless every cell is 0 or 1."""
    column = table.columns[position]
    for cells in (column.head(_FIRST_ROWS), column):
        is_set = equals_flag(cells, True)
        if not (is_set | equals_flag(cells, False)).all():
            return None
    return is_set


def find_one_hot_sets(table: Table, skipped: Collection[int]) -> Iterator[list[int]]:
    """Yield the column positions of each one-hot set.

    The candidates are 0/1 columns that are adjacent, or whose names have a common prefix.
    """
    numeric = [p for p, dtype in enumerate(table.dtypes) if dtype.kind in "iufb"]
    flags = {p: f for p in numeric if p not in skipped and (f := flags_of(table, p)) is not None}
    by_prefix: dict[str, list[int]] = {}
    for position in flags:
        for prefix in _prefixes(table.names[position]):
            by_prefix.setdefault(prefix, []).append(position)

    def candidates() -> Iterator[tuple[list[int], float]]:
        """Yield the likeliest sets first, each with the expected overlap that it needs."""
        yield from ((run, _OVERLAP_BY_NAME) for run, is_complete in _runs(flags) if is_complete)
        yield from ((by_prefix[each], _OVERLAP_BY_NAME) for each in sorted(by_prefix, key=len))
        # Two flags with unrelated names may just be mutually exclusive, so require three.
        yield from ((run, _OVERLAP) for run, _ in _runs(flags) if len(run) > 2)

    for members, least_overlap in candidates():
        members = [position for position in members if position in flags]
        if _is_one_hot([flags[position] for position in members], least_overlap):
            yield members
            for position in members:
                del flags[position]


def _runs(flags: dict[int, Bools]) -> list[tuple[list[int], bool]]:
    """Return each run of adjacent flags that never overlap, and whether it covers every row."""
    runs: list[tuple[list[int], Bools]] = []
    for position, flag in flags.items():
        if not runs or runs[-1][0][-1] != position - 1 or (runs[-1][1] & flag).any():
            runs.append(([], np.zeros_like(flag)))
        runs[-1][0].append(position)
        runs[-1][1][flag] = True
    return [(run, bool(taken.all())) for run, taken in runs]


def on_one_hot_sets(columns: Sequence[Column], rule: Iterable[Predicate]) -> list[Predicate]:
    """Rewrite a condition on one flag, such as "housing_rent == 1", as one on its set."""
    sets = {dummy.column: (each, dummy.label) for each in columns for dummy in each.source.dummies}
    conditions: dict[Hashable, Predicate] = {}
    for condition in rule:
        if condition.feature not in sets or any(condition.feature == c.name for c in columns):
            conditions[condition.feature] = condition
            continue
        column, label = sets[condition.feature]
        may_be_unset, may_be_set = condition.matches(pd.DataFrame({condition.feature: [0, 1]}))
        before = conditions.get(column.name)
        if not may_be_unset:
            conditions[column.name] = OneOf(column.name, [label])
        elif not may_be_set and not isinstance(before, OneOf):
            labels = [*getattr(before, "values", ()), label]
            conditions[column.name] = NoneOf(column.name, labels, or_missing=True)
    return list(conditions.values())


def _prefixes(name: Hashable) -> list[str]:
    return [str(name)[: found.end()] for found in _SEPARATOR.finditer(str(name))]


def _is_one_hot(flags: list[Bools], least_overlap: float) -> bool:
    """Return whether no row has two flags set, although many would if they were independent."""
    if len(flags) < 2 or np.sum(flags, axis=0).max() > 1:
        return False
    counts = np.sum(flags, axis=1, dtype=float)
    return bool((counts.sum() ** 2 - counts @ counts) / (2 * len(flags[0])) >= least_overlap)
