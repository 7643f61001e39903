"""Columns of unordered labels, and the detection of one-hot sets of columns."""

import operator
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.display_data import Distribution, Kind
from anchors_widget.rules.predicates import (
    ColumnPredicate,
    Missing,
    NoneOf,
    OneOf,
    Predicate,
    Range,
)
from anchors_widget.rules.source import Source, equals_flag
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.data.column import BinnedValue, Column, label_distribution
from anchors_widget.tabular.data.tables import Table

MOST_LEVELS = 1_000_000
# This many of the most common labels get a bin each. The others, and all rare ones, share a bin.
_NAMED = 60
# The number of labels in the histogram of a feature that is not in the rule.
_SUGGESTED = 7
# The code of a missing value, and that of a label which the data lacks.
_MISSING, _UNKNOWN = -1, -2

_SEPARATOR = re.compile(r"[_=:. -]")
# We test this many rows before the whole column, to reject most columns quickly.
_FIRST_ROWS = 64
# Flags that never overlap are a one-hot set only if independent flags would be expected to overlap
# in this many rows. Less evidence is needed if their names or their coverage suggest a set.
_OVERLAP, _OVERLAP_BY_NAME = 15, 4


class CategoricalColumn(Column):
    """A feature with unordered labels.

    Each common label has a bin. These are followed by one bin for all other labels, and one for
    missing values.
    """

    kind: Kind = "category"
    levels: list[Any]

    def __init__(
        self,
        name: Hashable,
        values: "pd.Series[Any]",
        source: Source,
        reference: Ints,
        size: int | None = None,
    ) -> None:
        self.name, self.source = name, source
        codes, levels = pd.factorize(values)
        levels = levels[: codes.max(initial=-1) + 1]  # pandas 2.2 gives Arrow's null type a level
        if len(levels) > MOST_LEVELS:
            raise ValueError(
                f"A categorical column may have up to {MOST_LEVELS:,} levels; {name!r} has "
                f"{len(levels):,}."
            )
        dtype = None if values.dtype == np.float32 else object
        self.levels = [plain(level) for level in np.asarray(levels, dtype=dtype)]
        # A missing value has code -1, so it selects the last entry of any array indexed by code.
        self.codes = codes.astype(np.min_scalar_type(-len(levels) - 1))
        self.has_missing = bool((codes < 0).any())
        self.code_of = {level: code for code, level in enumerate(self.levels)}
        self.counts = np.roll(np.bincount(codes[reference] + 1, minlength=len(levels) + 1), -1)
        self.code_is_common = is_common(np.bincount(codes[:size] + 1, minlength=len(levels) + 1))
        self.code_is_common = np.append(self.code_is_common[1:], True)
        if self.code_of.keys() <= {0, 1}:  # The two values of a flag reveal nothing.
            self.code_is_common[:] = True
        self.by_count = np.argsort(-self.counts[:-1], kind="stable")
        self.named = self.by_count[self.code_is_common[self.by_count]][:_NAMED]
        pooled = len(self.named) if len(levels) > len(self.named) else None
        self.missing_bin = len(self.named) + (pooled is not None)
        self.bin_of = np.full(len(levels) + 1, len(self.named), dtype=np.uint8)
        self.bin_of[self.named], self.bin_of[-1] = np.arange(len(self.named)), self.missing_bin
        n_bins = self.missing_bin + self.has_missing
        self.binning = FeatureBins(
            np.bincount(self.bin_of, self.counts)[:n_bins] / len(reference),
            pooled=pooled,
            missing=self.missing_bin if self.has_missing else None,
        )
        self.coarse = np.minimum(np.arange(n_bins), 20)
        self.coarse[self.missing_bin :] = min(self.missing_bin, 21)

    def bins(self, rows: Ints) -> Ints:
        return self.bin_of.take(self.codes.take(rows))

    @cached_property
    def rows_by_value(self) -> dict[int, int]:
        """For each code, a row that has it."""
        codes, rows = np.unique(self.codes, return_index=True)
        return dict(zip(codes.tolist(), rows.tolist(), strict=True))

    def value_codes(self, rows: Ints) -> Ints:
        return self.codes[rows].astype(np.int32) + 1

    def coordinates(self, rows: Ints) -> Floats:
        return self.codes[rows].astype(float)

    def meets(self, predicate: ColumnPredicate, rows: Ints | slice) -> Bools:
        return self.codes_meet(predicate).take(self.codes[rows])

    def codes_meet(self, predicate: ColumnPredicate) -> Bools:
        """Return whether each code meets a condition. The last entry is for missing values."""
        meets = np.full(len(self.levels) + 1, not isinstance(predicate, OneOf))
        if isinstance(predicate, OneOf | NoneOf):
            listed = [self.code_of[value] for value in predicate.values if value in self.code_of]
            meets[listed] = isinstance(predicate, OneOf)
        elif isinstance(predicate, Range):
            for name, bound in predicate.comparisons():
                meets[:-1] &= [getattr(operator, name)(level, bound) for level in self.levels]
        else:
            meets[:] = not predicate.or_missing
        meets[-1] = predicate.or_missing
        return meets

    def is_common(self, rows: Ints) -> Bools:
        return np.asarray(self.code_is_common[self.codes[rows]])

    def may_show(self, value: Any) -> bool:
        code = -1 if is_missing(value) else self.code_of.get(value)
        return code is not None and bool(self.code_is_common[code])

    def check_predicate(self, predicate: ColumnPredicate) -> ColumnPredicate:
        if isinstance(predicate, Range) and any(isinstance(level, str) for level in self.levels):
            raise TypeError("labels have no order")
        self.codes_meet(predicate)
        return predicate

    def bin_value(self, value: Any) -> BinnedValue:
        return _BinnedLabel(self, value)

    def over(self, values: "pd.Series[Any]", reference: Ints, size: int) -> Column:
        return CategoricalColumn(self.name, values, self.source, reference, size)


class _BinnedLabel(BinnedValue):
    def __init__(self, column: CategoricalColumn, value: Any) -> None:
        self._column, self.value = column, value
        self.key = _MISSING if is_missing(value) else column.code_of.get(value, _UNKNOWN)
        self.is_novel = self.key == _UNKNOWN or (self.key == _MISSING and not column.has_missing)
        self.coordinate = float(self.key)
        self.binning, self._bin_of = column.binning, column.bin_of
        self.parents = np.arange(len(self.binning.mass))
        self.bin = 0 if self.is_novel else int(column.bin_of[self.key])
        if self.is_novel or self.bin == self.binning.pooled:  # Give the label a bin of its own.
            mass, parent = np.append(self.binning.mass, 0.0), self.bin
            self.bin, self.parents = len(mass) - 1, np.append(self.parents, parent)
            if not self.is_novel:
                mass[-1] = column.counts[self.key] / column.counts.sum()
                mass[parent] = max(mass[parent] - mass[-1], 0)
                self._bin_of = column.bin_of.copy()
                self._bin_of[self.key] = self.bin
            self.binning = replace(self.binning, mass=mass)

    def bins(self, rows: Ints) -> Ints:
        return self._bin_of.take(self._column.codes.take(rows))

    def predicate(self, allowed: Bools) -> ColumnPredicate:
        column, pooled = self._column, self.binning.pooled
        labels = {i: column.levels[code] for i, code in enumerate(column.named.tolist())}
        gap = column.missing_bin if column.has_missing else None
        if self.key == _MISSING:
            gap = self.bin
        else:
            labels = {self.bin: self.value, **labels}
        flags = allowed.tolist()
        kept = tuple(label for i, label in labels.items() if flags[i])
        left = tuple(label for i, label in labels.items() if not flags[i])
        or_missing = gap is not None and flags[gap]
        as_kept = len(kept) <= len(left) if pooled is None else not flags[pooled]
        if column.source.dummies and pooled is None and gap is not None:
            as_kept = not or_missing  # Never describe a one-hot set's dropped label as missing.
        if not (kept if as_kept else left):
            return Missing(column.name, negated=not as_kept, source=column.source)
        if as_kept:
            return OneOf(column.name, kept, or_missing=or_missing, source=column.source)
        return NoneOf(column.name, left, or_missing=or_missing, source=column.source)

    def distribution(self, predicate: ColumnPredicate | None) -> Distribution | None:
        column = self._column
        shown = column.named[: None if predicate else _SUGGESTED].tolist()
        if self.key >= 0 and self.key not in shown:
            shown.append(self.key)
        inside = None if predicate is None else column.codes_meet(predicate)[:-1]
        counts, missing = column.counts[:-1], int(column.counts[-1])
        return label_distribution(column.levels, counts, missing, inside, shown, self.key)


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
