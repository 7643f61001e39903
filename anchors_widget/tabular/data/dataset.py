"""The table as features and feature groups, and the explained row's bins in them.

A feature is one column, or one set of one-hot columns. A feature group is a set of columns that are
always replaced together, from the same source row. A column that the user has not grouped with
others is a feature group by itself.
"""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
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
from anchors_widget.tabular.data.column import NOWHERE, BinnedValue, Column
from anchors_widget.tabular.data.inference import ColumnOptions, common_stem, infer_column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.smoothing import can_be_smoothed, smallness, with_smoothed_rows
from anchors_widget.tabular.data.tables import Table

# Cuts, histograms and associations are computed from at most this many rows.
REFERENCE_ROWS = 32_768
# We cache the masks of this many conditions, in tables of up to this many rows.
_MASKS_KEPT, _MASKS_KEPT_UP_TO = 64, 100_000
# A tie between columns is fitted on at most this many rows, and needs this many for each column.
_TIE_ROWS, _TIE_ROWS_PER_COLUMN = 512, 4
# A tie must hold to this many significant digits, or four fewer for 32-bit floats.
_TIE_DIGITS = 9


class FeatureGroup(NamedTuple):
    """Columns that always change together, or a single column."""

    name: Hashable
    positions: list[int]
    features: list[int]  # This is empty for a column that is kept out of rules.


class Dataset:
    """A table, with its columns interpreted as features.

    Attributes
    ----------
    reference
        A random sample of row indices, from which statistics are computed.
    n_source_rows
        The number of rows that samples are drawn from, including any smoothed rows.
    columns, index
        The features, and the position of each one by name.
    notices
        The warning about each column that has one.
    offered
        For each feature, whether a rule may use it.
    is_private
        For each column, whether results must hide its values in other rows. This is true of IDs,
        free text and excluded columns.
    feature_groups, groups
        The feature groups, and the indices of the features in each group that has any.
    leader_of
        For each column, the position of the first column of its feature group.
    """

    def __init__(self, table: Table, options: ColumnOptions, rng: np.random.Generator) -> None:
        self._set_rows(table, _reference_rows(table, rng))
        self.notices: dict[Hashable, Notice] = {}
        self.columns = list(self._infer_features(options))
        self.index = {column.name: index for index, column in enumerate(self.columns)}
        self.offered = np.array([not options.excluded & {*c.positions} for c in self.columns], bool)
        self.is_private = np.ones(len(table.names), dtype=bool)
        for column in compress(self.columns, self.offered):
            self.is_private[list(column.positions)] = False

        self.leader_of = np.arange(len(table.names))
        by_leader = {p: FeatureGroup(name, [p], []) for p, name in enumerate(table.names)}
        for name, members in options.groups.items():
            self.leader_of[members] = members[0]
            by_leader[members[0]] = FeatureGroup(name, members, [])
        for index, column in enumerate(self.columns):
            by_leader[self.leader_of[column.positions[0]]].features.append(index)
        leaders = dict.fromkeys(self.leader_of.tolist())
        self.feature_groups = [by_leader[leader] for leader in leaders]
        self.groups = sorted(tuple(each.features) for each in self.feature_groups if each.features)
        self.has_groups = bool(options.groups)

    def _infer_features(self, options: ColumnOptions) -> Iterator[Column]:
        """Yield the features in the table's order. One-hot sets are added to `options.groups`."""
        table, named = self.table, {*options.categorical, *chain(*options.groups.values())}
        for members in find_one_hot_sets(table, skipped=named):
            options.add_group(members)
        one_hot = [self._one_hot(name, members) for name, members in options.groups.items()]
        merged = {position: each for each in one_hot if each for position in each.positions}
        for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
            if position not in merged:
                categorical = options.categorical.get(position)
                column, notice = infer_column(name, position, values, self.reference, categorical)
                if notice and position not in options.excluded:
                    self.notices[name] = notice
                if column:
                    yield column
            elif position == min(merged[position].positions):
                yield merged[position]

    def column(self, feature: Hashable) -> Column:
        """Return the feature that has a name."""
        return self.columns[self.index[feature]]

    def only_feature(self, group: FeatureGroup) -> Column | None:
        """Return a group's feature if it is the whole group: a single column or a one-hot set."""
        columns = (self.columns[feature] for feature in group.features)
        return next((c for c in columns if len(c.positions) == len(group.positions)), None)

    def smoothed(self, rng: np.random.Generator) -> tuple["Dataset", Ints]:
        """Add smoothed rows to a small table. Also return those that hold an extreme value."""
        smoothable = filter(can_be_smoothed, map(self.only_feature, self.feature_groups))
        if not smallness(self.table.size) or not (columns := list(smoothable)):
            return self, self.reference[:0]
        other = self._over(with_smoothed_rows(self.table, columns, rng), self.reference)
        added, extreme = np.arange(self.table.size, other.n_source_rows), []
        for column in (cast(OrderedColumn, other.column(each.name)) for each in columns):
            rows = added[column.is_finite(added)]
            extreme += [rows[column.keys[rows].argmin()], rows[column.keys[rows].argmax()]]
        return other, np.unique(extreme)

    def meets(self, predicate: Predicate, rows: Ints | slice = slice(None)) -> Bools:
        """Return which rows meet a condition. The result may be a read-only view of a cache."""
        if (meets := self._meeting.get(predicate)) is None:
            assert isinstance(predicate, ColumnPredicate)
            column = self.column(predicate.feature)
            if self.table.size > _MASKS_KEPT_UP_TO:
                return column.meets(predicate, rows)
            meets = self._meeting.keep(predicate, column.meets(predicate, slice(None)))
            meets.flags.writeable = False
        if isinstance(rows, slice):
            return meets[: rows.stop or self.table.size]
        return meets.take(rows)

    def meets_all(self, predicates: Iterable[Predicate], rows: Ints | slice) -> Bools:
        """Return which rows meet all of one or more conditions."""
        return reduce(np.logical_and, (self.meets(each, rows) for each in predicates))

    def rows_meeting(self, rule: Rule) -> Ints:
        """Return the indices of the real rows that meet a rule."""
        rows = np.arange(self.table.size)
        for predicate in rule:
            rows = rows[self.meets(predicate, rows)]
        return rows

    def rows_equal_to(self, row: Sequence[Any], rows: Ints) -> Ints:
        """Return those of some rows that equal a given row in every feature."""
        for column in self.columns:
            key, is_present = column.key(feature_value(column, row)), column.is_present(rows)
            rows = rows[~is_present if key is None else is_present & (column.keys[rows] == key)]
        return rows

    def cell_counts(self, position: int) -> dict[Any, int]:
        """Count the real rows that have each value of one column."""
        if position not in self._cell_counts:
            real = self.table.columns[position].head(self.table.size)
            self._cell_counts[position] = real.value_counts().to_dict()
        return self._cell_counts[position]

    def linear_ties(self, features: tuple[int, ...]) -> "dict[Column, Tie]":
        if features not in self._ties:
            columns = [self.columns[each] for each in features]
            self._ties[features] = linear_ties(columns, self.reference)
        return self._ties[features]

    def by_group(self, rule: Rule, leader_of: Ints) -> dict[int, tuple[Predicate, ...]]:
        """Collect a rule's conditions by the first column of the feature group that each is on."""
        groups: dict[int, tuple[Predicate, ...]] = {}
        for predicate in rule:
            leader = int(leader_of[self.column(predicate.feature).positions[0]])
            groups[leader] = (*groups.get(leader, ()), predicate)
        return groups

    def whole_rows(self, rows: Ints) -> SourceRows:
        """Return the source row indices of a batch of unchanged rows."""
        return np.broadcast_to(rows.astype(SOURCE_ROW_TYPE), (len(self.table.names), len(rows)))

    def over(self, table: Table, rng: np.random.Generator) -> "Dataset":
        """Return a dataset with the same features for other rows, such as held-out ones."""
        return self._over(table, _reference_rows(table, rng))

    def _over(self, table: Table, reference: Ints) -> "Dataset":
        other = copy.copy(self)
        other._set_rows(table, reference)
        other.columns = [
            column.over(_feature_values(table, column.source), reference, table.size)
            for column in self.columns
        ]
        return other

    def _set_rows(self, table: Table, reference: Ints) -> None:
        """Set the table, and empty the caches that depend on it."""
        self.table, self.reference, self.n_source_rows = table, reference, len(table.columns[0])
        self._meeting: Recent[Predicate, Bools] = Recent(_MASKS_KEPT)
        self._cell_counts: dict[int, dict[Any, int]] = {}
        self._ties: dict[tuple[int, ...], dict[Column, Tie]] = {}

    def _one_hot(self, name: Hashable, members: list[int]) -> Column | None:
        """Return a group as one feature if its columns are flags that never overlap."""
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
        return CategoricalColumn(name, _feature_values(self.table, source), source, self.reference)


class BinnedInstance:
    """The explained row, with each feature's bins refined around the row's value."""

    def __init__(self, dataset: Dataset, row: tuple[Any, ...], dtypes: Sequence[Any]) -> None:
        self.dataset, self.row, self.dtypes = dataset, row, dtypes
        self.binned = [self._bin_value(column) for column in dataset.columns]
        self._positions = [column.positions[0] for column in dataset.columns]
        self._own_bins = np.array([binned.bin for binned in self.binned], dtype=np.uint8)[:, None]
        self.coordinates = np.array([binned.coordinate for binned in self.binned])[:, None]

    def bins(self, source_rows: SourceRows) -> Ints:
        """Return the bins of some samples, with shape (n_features, n_samples)."""
        return self._look_up([each.bins for each in self.binned], self._own_bins, source_rows)

    def bins_of_rows(self, rows: Ints) -> Ints:
        """Return the bins of some unchanged rows of the table."""
        bins = [binned.bins(rows) for binned in self.binned]
        return np.array(bins, dtype=np.uint8).reshape(len(bins), len(rows))

    def coordinates_of(self, source_rows: SourceRows) -> Floats:
        of_rows = [column.coordinates for column in self.dataset.columns]
        return self._look_up(of_rows, self.coordinates, source_rows)

    def distances(self, source_rows: SourceRows) -> Floats:
        """Return each sample's distance from the row in each feature, from 0 to 1."""
        coordinates = self.coordinates_of(source_rows)
        gaps = np.abs(coordinates - self.coordinates)
        # Keep this distance small, or nearly empty rows would always rank as the most different.
        one_is_missing = (coordinates == NOWHERE) != (self.coordinates == NOWHERE)
        return np.where(one_is_missing, 0.2, gaps.clip(max=1))

    def _look_up(
        self, of_rows: Sequence[Callable[[Ints], Array]], own: Array, source_rows: SourceRows
    ) -> Array:
        """Apply each feature's function to its source rows, and use `own` for the explained row."""
        values = np.empty((len(own), source_rows.shape[1]), dtype=own.dtype)
        for index, position in enumerate(self._positions):
            values[index] = of_rows[index](source_rows[position])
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


def feature_value(column: Column, row: Sequence[Any]) -> Any:
    """Return a feature's value in a row."""
    source = column.source
    if source.position is None:
        flags = ((dummy, row[dummy.position]) for dummy in source.dummies)
        chosen = [dummy for dummy, flag in flags if not is_missing(flag) and flag == 1]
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


def _feature_values(table: Table, source: Source) -> "pd.Series[Any]":
    """Return a feature's values in every row of a table."""
    if source.position is not None:
        return respell(table.columns[source.position], source.spelling)
    flags = {dummy.column: table.columns[dummy.position].to_numpy() for dummy in source.dummies}
    return source.read(pd.DataFrame(flags), None)


def _reference_rows(table: Table, rng: np.random.Generator) -> Ints:
    return rng.choice(table.size, min(table.size, REFERENCE_ROWS), replace=False)


class Tie(NamedTuple):
    """A column as a linear function of other columns, such as a total.

    If `is_product` is True, the function relates the logarithms, as it does for a ratio.
    """

    sources: list[Column]
    is_product: bool
    coefficients: Floats
    decimals: int
    dtype: "np.dtype[np.generic]"

    def values(self, keys: Mapping[Column, Array]) -> Array:
        terms = np.array([keys[each] for each in self.sources], dtype=float)
        with np.errstate(all="ignore"):
            terms = np.log(terms) if self.is_product else terms
            linear = self.coefficients[0] + self.coefficients[1:] @ terms
            exact: Floats = np.exp(linear) if self.is_product else linear
            return np.round(exact, self.decimals).astype(self.dtype)


def linear_ties(group: Sequence[Column], rows: Ints) -> dict[Column, Tie]:
    """Find the columns of a group that are functions of its earlier columns."""
    numbers = [c for c in group if isinstance(c, OrderedColumn) and c.kind in ("number", "integer")]
    rows = rows[:_TIE_ROWS]
    if len(numbers) < 2 or len(rows) < _TIE_ROWS_PER_COLUMN * len(numbers):
        return {}
    keys: dict[Column, Array] = {c: c.keys[rows] for c in numbers if c.is_finite(rows).all()}
    digits = _TIE_DIGITS - 4 * any(each.dtype == np.float32 for each in keys.values())
    free, ties = list(keys)[:1], {}
    for column in list(keys)[1:]:
        table = np.array([keys[each] for each in (*free, column)], dtype=float)
        decimals = digits - int(np.log10(np.abs(table[-1]).max() or 1))
        for is_product in (False, True)[: 1 + bool((table > 0).all())]:
            *terms, target = np.log(table) if is_product else table
            design = np.column_stack([np.ones(len(rows)), *terms])
            fitted = np.linalg.lstsq(design, target, rcond=None)[0]
            tie = Tie(list(free), is_product, fitted, decimals, np.dtype(float))
            if np.abs(tie.values(keys) - table[-1]).max() <= 10.0**-decimals:
                decimals = decimals if column.kind == "number" else 0
                ties[column] = tie._replace(decimals=decimals, dtype=column.keys.dtype)
                break
        else:
            free.append(column)
    return ties
