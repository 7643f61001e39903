"""Columns of unordered labels."""

import operator
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.records.scene import Distribution, Kind
from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range
from anchors_widget.rules.source import Source
from anchors_widget.search.space import FeatureBins
from anchors_widget.tabular.binning.column import BinnedValue, Column
from anchors_widget.tabular.binning.histogram import label_distribution

MOST_LEVELS = 1_000_000
_NAMED = 60  # the commonest labels get a bin each; the rest share one, as rare labels always do
_SUGGESTED = 7  # for a feature that is not in the rule


class CategoricalColumn(Column):
    """Its bins are the common labels, then the pooled rest and the missing."""

    kind: Kind = "category"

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
        self.levels = [
            plain(level)
            for level in np.asarray(levels, dtype=None if values.dtype == np.float32 else object)
        ]
        # Code -1 is missing, and donors the last entry of any table that is indexed by code.
        self.codes = codes.astype(np.min_scalar_type(-len(levels) - 1))
        self.has_missing = bool((codes < 0).any())
        self.code_of = {level: code for code, level in enumerate(self.levels)}
        self.counts = np.roll(np.bincount(codes[reference] + 1, minlength=len(levels) + 1), -1)
        self.code_is_common = is_common(np.bincount(codes[:size] + 1, minlength=len(levels) + 1))
        self.code_is_common = np.append(self.code_is_common[1:], True)
        if self.code_of.keys() <= {0, 1}:  # both values of a flag follow from its being one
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
    def holders(self) -> dict[int, int]:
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
        self._code = -1 if is_missing(value) else column.code_of.get(value)
        self.is_novel = self._code is None or (self._code == -1 and not column.has_missing)
        self.coordinate = -2.0 if self._code is None else float(self._code)
        self.binning, self._bin_of = column.binning, column.bin_of
        self.parents = np.arange(len(self.binning.mass))
        self.bin = -1 if self._code is None or self.is_novel else int(column.bin_of[self._code])
        if self.bin in (-1, self.binning.pooled):
            mass, parent = np.append(self.binning.mass, 0.0), max(self.bin, 0)
            self.bin, self.parents = len(mass) - 1, np.append(self.parents, parent)
            if not self.is_novel:
                mass[-1] = column.counts[self._code] / column.counts.sum()
                mass[parent] = max(mass[parent] - mass[-1], 0)
                self._bin_of = column.bin_of.copy()
                self._bin_of[self._code] = self.bin
            self.binning = replace(self.binning, mass=mass)

    def bins(self, rows: Ints) -> Ints:
        return self._bin_of.take(self._column.codes.take(rows))

    def predicate(self, allowed: Bools) -> ColumnPredicate:
        column, pooled = self._column, self.binning.pooled
        labels = {i: column.levels[code] for i, code in enumerate(column.named.tolist())}
        gap = self.bin if self._code == -1 else column.missing_bin if column.has_missing else None
        if self._code != -1:
            labels = {self.bin: self.value, **labels}
        flags = allowed.tolist()
        kept = tuple(label for i, label in labels.items() if flags[i])
        left = tuple(label for i, label in labels.items() if not flags[i])
        or_missing = gap is not None and flags[gap]
        as_kept = len(kept) <= len(left) if pooled is None else not flags[pooled]
        if column.source.dummies and pooled is None and gap is not None:
            as_kept = not or_missing  # so that the dropped label is never called missing
        if not (kept if as_kept else left):
            return Missing(column.name, negated=not as_kept, source=column.source)
        if as_kept:
            return OneOf(column.name, kept, or_missing=or_missing, source=column.source)
        return NoneOf(column.name, left, or_missing=or_missing, source=column.source)

    def distribution(self, predicate: ColumnPredicate | None) -> Distribution | None:
        column = self._column
        shown = column.named[: None if predicate else _SUGGESTED].tolist()
        if self._code is not None and self._code >= 0 and self._code not in shown:
            shown.append(self._code)
        inside = None if predicate is None else column.codes_meet(predicate)[:-1]
        counts, missing = column.counts[:-1], int(column.counts[-1])
        return label_distribution(column.levels, counts, missing, inside, shown, self._code)
