"""The data as features, and the explained row's bin in each of them."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Recent
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.evidence import Notice
from anchors_widget.rules.predicates import ColumnPredicate, Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Dummy, Source, respell
from anchors_widget.sampling import INSTANCE, SOURCE_ROW_TYPE, SourceRows
from anchors_widget.tabular.data.categorical import CategoricalColumn, find_one_hot_sets, flags_of
from anchors_widget.tabular.data.column import BinnedValue, Column
from anchors_widget.tabular.data.inference import ColumnOptions, common_stem, infer_column
from anchors_widget.tabular.data.ordered import NOWHERE, OrderedColumn
from anchors_widget.tabular.data.smoothing import can_be_smoothed, smallness, with_smoothed_rows
from anchors_widget.tabular.data.tables import Table

_ROWS, _ROWS_A_COLUMN = 512, 4  # that a tie is fitted on: the most, and the least
_DIGITS = 9  # to which a tie must hold; a column of 32-bit floats has fewer

REFERENCE_ROWS = 32_768  # cuts, histograms and associations come from this many at most
_MASKS_KEPT, _MASKS_KEPT_UP_TO = 64, 100_000  # the latter in rows


class Tie(NamedTuple):
    """One column as a linear function of some others, or its logarithm as one of theirs."""

    sources: list[OrderedColumn]
    is_product: bool
    coefficients: Floats
    decimals: int
    dtype: "np.dtype[np.generic]"

    def values(self, keys: Mapping[OrderedColumn, Array]) -> Array:
        terms = np.array([keys[each] for each in self.sources], dtype=float)
        with np.errstate(all="ignore"):
            linear = self.coefficients[0] + self.coefficients[1:] @ (
                np.log(terms) if self.is_product else terms
            )
            return np.asarray(
                np.round(np.exp(linear) if self.is_product else linear, self.decimals)
            ).astype(self.dtype)


def linear_ties(group: Sequence[Column], rows: Ints) -> dict[OrderedColumn, Tie]:
    """The columns that follow from earlier ones of their group, on a sample of rows."""
    numbers = [c for c in group if isinstance(c, OrderedColumn) and c.kind in ("number", "integer")]
    rows = rows[:_ROWS]
    if len(numbers) < 2 or len(rows) < _ROWS_A_COLUMN * len(numbers):
        return {}
    keys = {column: column.keys[rows] for column in numbers if column.is_finite(rows).all()}
    digits = _DIGITS - 4 * any(each.dtype == np.float32 for each in keys.values())
    free, ties = list(keys)[:1], {}
    for column in list(keys)[1:]:
        table = np.array([keys[each] for each in (*free, column)], dtype=float)
        decimals = digits - int(np.log10(np.abs(table[-1]).max() or 1))
        for is_product in (False, True)[: 1 + bool((table > 0).all())]:
            *terms, target = np.log(table) if is_product else table
            fitted = np.linalg.lstsq(
                np.column_stack([np.ones(len(rows)), *terms]), target, rcond=None
            )[0]
            tie = Tie(list(free), is_product, fitted, decimals, np.dtype(float))
            if np.abs(tie.values(keys) - table[-1]).max() <= 10.0**-decimals:
                ties[column] = tie._replace(
                    decimals=decimals * (column.kind == "number"), dtype=column.keys.dtype
                )
                break
        else:
            free.append(column)
    return ties


class FeatureGroup(NamedTuple):
    """Columns that change together: a group, or one alone."""

    name: Hashable
    positions: list[int]
    features: list[int]  # none for a column that is kept out of rules


class Dataset:
    def __init__(self, table: Table, options: ColumnOptions, rng: np.random.Generator) -> None:
        self.table = table
        self.reference = _reference_rows(table, rng)
        self.notices: dict[Hashable, Notice] = {}  # by column
        self.columns: list[Column] = []
        self._meeting: Recent[Predicate, Bools] = Recent(_MASKS_KEPT)
        self._cell_counts: dict[int, dict[Any, int]] = {}
        self._ties: dict[tuple[int, ...], dict[OrderedColumn, Tie]] = {}
        excluded, named = options.excluded, {*options.categorical, *chain(*options.groups.values())}
        for members in find_one_hot_sets(table, skipped=named):
            options.add_group(members)
        one_hot = [self._one_hot(name, members) for name, members in options.groups.items()]
        merged = {position: column for column in one_hot if column for position in column.positions}
        for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
            if position in merged:
                if position == min(merged[position].positions):
                    self.columns.append(merged[position])
                continue
            column, notice = infer_column(
                name, position, values, self.reference, options.categorical.get(position)
            )
            self.columns += [column] if column else []
            if notice and position not in excluded:
                self.notices[name] = notice
        self.index = {column.name: index for index, column in enumerate(self.columns)}
        self.offered = np.array([not excluded & set(c.positions) for c in self.columns], dtype=bool)

        # Of an ID, free text or an excluded column, a result shows no other row's value.
        self.is_private = np.ones(len(table.names), dtype=bool)
        self.is_private[[p for c in compress(self.columns, self.offered) for p in c.positions]] = (
            False
        )
        # Units are the sets of table columns that are always replaced from one donor row.
        self.leader_of = np.arange(len(table.names))
        for members in options.groups.values():
            self.leader_of[members] = members[0]
        self.has_groups = bool(options.groups)
        by_group: dict[int, list[int]] = {}
        for index, column in enumerate(self.columns):
            by_group.setdefault(int(self.leader_of[column.positions[0]]), []).append(index)
        self.groups = [tuple(features) for features in by_group.values()]
        groups = {members[0]: (name, members) for name, members in options.groups.items()}
        self.feature_groups = [
            FeatureGroup(*groups.get(first, (table.names[first], [first])), by_group.get(first, []))
            for first in dict.fromkeys(self.leader_of.tolist())
        ]

    def smoothed(self, rng: np.random.Generator) -> tuple["Dataset", Ints]:
        """A small table with its smoothed rows, and those of them that have an extreme value."""
        alone = (g.features[0] for g in self.feature_groups if g.features and not g.positions[1:])
        is_small = smallness(self.table.size) > 0
        if not (indices := [i for i in alone if is_small and can_be_smoothed(self.columns[i])]):
            return self, self.reference[:0]
        other, columns = copy.copy(self), [cast(OrderedColumn, self.columns[i]) for i in indices]
        other._use(with_smoothed_rows(self.table, columns, rng))
        added, extreme = np.arange(self.table.size, other.n_source_rows), []
        for index in indices:
            column = cast(OrderedColumn, other.columns[index])
            rows = added[column.is_finite(added)]
            extreme += [rows[column.keys[rows].argmin()], rows[column.keys[rows].argmax()]]
        return other, np.unique(extreme)

    @property
    def n_source_rows(self) -> int:
        """The rows that samples are drawn from. A small table's real ones are followed by more."""
        return len(self.table.columns[0])

    def meets(self, predicate: Predicate, rows: Ints | slice = slice(None)) -> Bools:
        """Not to be written to: a search asks about the same few predicates again and again."""
        if (meets := self._meeting.get(predicate)) is None:
            column, predicate = (
                self.columns[self.index[predicate.feature]],
                cast(ColumnPredicate, predicate),
            )
            if self.table.size > _MASKS_KEPT_UP_TO:
                return column.meets(predicate, rows)
            meets = self._meeting.keep(predicate, column.meets(predicate, slice(None)))
            meets.flags.writeable = False
        return (
            meets[: rows.stop or self.table.size] if isinstance(rows, slice) else meets.take(rows)
        )

    def cell_counts(self, position: int) -> dict[Any, int]:
        """How many rows have each value of one of the table's columns."""
        if position not in self._cell_counts:
            self._cell_counts[position] = (
                self.table.columns[position].head(self.table.size).value_counts().to_dict()
            )
        return self._cell_counts[position]

    def linear_ties(self, features: tuple[int, ...]) -> dict[OrderedColumn, Tie]:
        if features not in self._ties:
            self._ties[features] = linear_ties(
                [self.columns[each] for each in features], self.reference
            )
        return self._ties[features]

    def by_group(self, rule: Rule, leader_of: Ints) -> dict[int, tuple[Predicate, ...]]:
        """A rule's conditions, under the leading position of the unit that each is on."""
        units: dict[int, tuple[Predicate, ...]] = {}
        for predicate in rule:
            unit = int(leader_of[self.columns[self.index[predicate.feature]].positions[0]])
            units[unit] = (*units.get(unit, ()), predicate)
        return units

    def whole_rows(self, rows: Ints) -> SourceRows:
        return np.broadcast_to(rows.astype(SOURCE_ROW_TYPE), (len(self.table.names), len(rows)))

    def over(self, table: Table, rng: np.random.Generator) -> "Dataset":
        """The same features in other rows, such as held-out ones."""
        other = copy.copy(self)
        other.reference = _reference_rows(table, rng)
        other._use(table)
        return other

    def _use(self, table: Table) -> None:
        self.table, self._meeting, self._cell_counts, self._ties = (
            table,
            Recent(_MASKS_KEPT),
            {},
            {},
        )
        self.columns = [
            column.over(feature_values(table, column.source), self.reference, table.size)
            for column in self.columns
        ]

    def _one_hot(self, name: Hashable, members: list[int]) -> Column | None:
        """One feature in place of a group whose columns are flags, at most one set in any row."""
        flags = [each for p in members if (each := flags_of(self.table, p)) is not None]
        if not 2 <= len(members) == len(flags) or np.sum(flags, axis=0).max() > 1:
            return None
        if name in self.table.names and self.table.names.index(name) not in members:
            raise ValueError(
                f"A one-hot group needs a name of its own; {name!r} is another column's."
            )
        names = [self.table.names[position] for position in members]
        stem = common_stem([str(column) for column in names])
        labels = [str(column).removeprefix(stem) or str(column) for column in names]
        source = Source(dummies=tuple(map(Dummy, labels, names, members)))
        return CategoricalColumn(name, feature_values(self.table, source), source, self.reference)


def feature_value(column: Column, row: Sequence[Any]) -> Any:
    """A feature's value in the explained row."""
    source = column.source
    if source.position is None:
        chosen = [dummy for dummy in source.dummies if _is_set(row[dummy.position])]
        if len(chosen) > 1:
            raise ValueError(
                f"The row must set at most one column of the one-hot group {column.name!r}; "
                f"it sets {brief([dummy.column for dummy in chosen])}. If these columns are "
                "unrelated, list them in categorical=."
            )
        return chosen[0].label if chosen else None
    value = row[source.position]
    if source.spelling is None or (source.spelling == "objects" and isinstance(value, int | float)):
        return value
    return plain(source.read({column.name: value}, column.name).iloc[0])


def _is_set(flag: Any) -> bool:
    return not is_missing(flag) and bool(flag == 1)


def feature_values(table: Table, source: Source) -> "pd.Series[Any]":
    if source.position is not None:
        return respell(table.columns[source.position], source.spelling)
    flags = {dummy.column: table.columns[dummy.position].to_numpy() for dummy in source.dummies}
    return source.read(pd.DataFrame(flags), None)


def _reference_rows(table: Table, rng: np.random.Generator) -> Ints:
    return rng.choice(table.size, min(table.size, REFERENCE_ROWS), replace=False)


class BinnedInstance:
    def __init__(self, dataset: Dataset, row: tuple[Any, ...], dtypes: Sequence[Any]) -> None:
        self.dataset, self.row, self.dtypes = dataset, row, dtypes
        self.binned = [self._bin_value(column) for column in dataset.columns]
        self._positions = [column.positions[0] for column in dataset.columns]
        self._own_bins = np.array([binned.bin for binned in self.binned], dtype=np.uint8)[:, None]
        self.coordinates = np.array([binned.coordinate for binned in self.binned])[:, None]

    def bins(self, source_rows: SourceRows) -> Ints:
        bins = np.empty((len(self.binned), source_rows.shape[1]), dtype=np.uint8)
        for index, binned in enumerate(self.binned):
            bins[index] = binned.bins(source_rows[self._positions[index]])
        return self._with_own(bins, self._own_bins, source_rows)

    def bins_of_rows(self, rows: Ints) -> Ints:
        bins = [binned.bins(rows) for binned in self.binned]
        return np.array(bins, dtype=np.uint8).reshape(len(bins), len(rows))

    def coordinates_of(self, source_rows: SourceRows) -> Floats:
        coordinates = np.empty((len(self.binned), source_rows.shape[1]))
        for index, column in enumerate(self.dataset.columns):
            coordinates[index] = column.coordinates(source_rows[self._positions[index]])
        return self._with_own(coordinates, self.coordinates, source_rows)

    def distances(self, source_rows: SourceRows) -> Floats:
        """How far each feature of each sample is from the row's value, from 0 to 1."""
        coordinates = self.coordinates_of(source_rows)
        gaps = np.abs(coordinates - self.coordinates)
        # Or rows that are nearly empty would lead every list of the most different.
        one_is_missing = (coordinates == NOWHERE) != (self.coordinates == NOWHERE)
        return np.where(one_is_missing, 0.2, gaps.clip(max=1))

    def _with_own(self, values: Array, own: Array, source_rows: SourceRows) -> Array:
        if source_rows.size and source_rows.min() == INSTANCE:
            np.copyto(values, own, where=(source_rows == INSTANCE)[self._positions])
        return values

    def _bin_value(self, column: Column) -> BinnedValue:
        value = feature_value(column, self.row)
        try:
            return column.bin_value(value)
        except (TypeError, OverflowError):
            raise ValueError(
                f"The row's {column.name!r} must be a value like those of the data "
                f"({column.kind}); got {brief(value)}."
            ) from None
