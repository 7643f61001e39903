"""The changes that a counterfactual can make to one row, and what each of them costs.

A move gives one feature group a new value. A plan is a set of moves on different feature groups,
and so describes one changed row. `Moves` lists the candidate moves for a row, refines them on
request, and builds the rows for plans.
"""

from collections.abc import Iterable
from itertools import compress, pairwise
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget._utils.values import is_missing
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.reasons import Difference
from anchors_widget.rules.predicates import ColumnPredicate, OneOf, Range
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.surrogate import Surrogate
from anchors_widget.tabular.counterfactuals.constraints import Limits
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import FeatureGroup, feature_value
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.examples import PublicCells
from anchors_widget.tabular.row_space import RowSpace

# The sorted indices of some moves in `Moves.all`. The empty plan is the unchanged row.
Plan: TypeAlias = tuple[int, ...]

# The distance between two labels. The distance between two numbers is their percentile difference.
_LABEL_COST = 0.5
# Among equal distances, this weight favours the nearer number or the more common label.
_TIE_BREAK = 1e-4
# The feature groups share this many moves, so that each gets fewer in a wide table.
_MOVES, _MOVES_PER_GROUP = 6000, (2, 120)
# The moves for a group of several columns come from this many real rows.
_GROUP_ROWS = 2048
# To locate a decision boundary, we divide the last step before it into this many parts.
_FINER = 8


class Move(NamedTuple):
    """A new value for one feature group.

    Attributes
    ----------
    group
        The index of the feature group.
    source_row
        The source row index that holds the new value.
    size, distance
        The number of features that change, and their total distance from the row's values.
    cost
        The distance, plus a small term that breaks ties.
    is_allowed
        Whether a counterfactual may use the move.
    key
        The new key of an ordered feature, or the code of a new label. None for several features.
    is_fine
        Whether the move came from refining another move, so that it is not refined again.
    is_private
        Whether the value is rare or in an excluded column. We try it alone, and never show it.
    rounded
        For several columns, the source row index of each, which replaces `source_row`.
    """

    group: int
    source_row: int
    size: int
    distance: float
    cost: float
    is_allowed: bool
    key: Any = None
    is_fine: bool = False
    is_private: bool = False
    rounded: tuple[int, ...] = ()


class Moves:
    """The candidate moves for one row. `all` lists them, and `of_group` indexes them by group."""

    def __init__(self, space: RowSpace, limits: Limits, real: Ints) -> None:
        self._space, self._dataset, self._limits = space, space.dataset, limits
        self._row = space.binned_row
        self._cells = PublicCells(space)
        self._finer: dict[int, list[int]] = {}
        self.all: list[Move] = []
        self.of_group: list[list[int]] = []
        groups = self._dataset.feature_groups
        most = int(np.clip(_MOVES // len(groups), *_MOVES_PER_GROUP))
        # Labels have no order in which to refine a guess later, so we try more of them.
        most_labels = max(most, _MOVES // len(groups))
        for index, group in enumerate(groups):
            if not self._dataset.is_one_feature(group):
                moves = self._of_rows(index, real[:_GROUP_ROWS]) if group.features else []
                moves = thinned(sorted(moves, key=lambda move: (move.size, move.cost)), most)
            elif isinstance(column := self._column(index), OrderedColumn):
                keys = _grid(column, self._cells, self._within(group.features[0]))
                rare = sorted(set(_rare_keys(column, self._cells)) - set(keys))
                moves = self._of_keys(index, thinned(keys, most))
                moves += map(_private, self._of_keys(index, thinned(rare, most // 2)))
            else:
                assert isinstance(column, CategoricalColumn)
                moves = self._of_labels(index, column.by_count[: most_labels + 1].tolist())
            self.of_group.append(self._add(moves))

    def inputs(self, listed: list[Plan]) -> tuple[Inputs, Bools]:
        """Return the rows for the plans that `valid` accepts, and a mask of those plans."""
        table, groups = self._dataset.table, self._dataset.feature_groups
        width = max(1, *map(len, listed))
        plans = np.array([plan + (-1,) * (width - len(plan)) for plan in listed])
        # Short plans are padded with -1, which selects the last entries here and fills a spare row.
        leaders = [groups[move.group].positions[0] for move in self.all]
        firsts = np.array([*leaders, len(table.names)])
        sources = np.array([*(move.source_row for move in self.all), INSTANCE])
        build = self._cells.builder()
        rounded = [number for number in np.unique(plans[plans >= 0]) if self.all[number].rounded]

        def source_rows(some: Ints) -> SourceRows:
            chosen = np.full((len(table.names) + 1, some.shape[1]), INSTANCE, dtype=np.int32)
            chosen[firsts[some], np.arange(some.shape[1])] = sources[some]
            chosen = chosen[self._dataset.leader_of]
            for number in rounded:
                move = self.all[number]
                cells = np.ix_(groups[move.group].positions, (some == number).any(axis=0))
                chosen[cells] = np.array(move.rounded)[:, None]
            return np.asarray(chosen)

        is_valid = np.ones(len(plans), dtype=bool)
        if self._space.checks_validity:
            is_valid = self._space.are_valid(source_rows(plans.T), build)
        return Inputs(lambda some: build(source_rows(some)), plans[is_valid].T), is_valid

    def left_alone(self) -> list[FeatureGroup]:
        """Return the feature groups that have no allowed move, although the user set no limit."""
        dataset, limits = self._dataset, self._limits
        return [
            group
            for group, numbers in zip(dataset.feature_groups, self.of_group, strict=True)
            if not any(self.all[number].is_allowed for number in numbers)
            and not any(
                limits.holds_still(dataset, f) or f in limits.directions for f in group.features
            )
        ]

    def cost(self, plan: Plan) -> tuple[int, float]:
        """Return the number of features that a plan changes, and then its total cost."""
        moves = [self.all[number] for number in plan]
        return sum(move.size for move in moves), sum(move.cost for move in moves)

    def groups(self, plan: Plan) -> frozenset[int]:
        return frozenset(self.all[number].group for number in plan)

    def best_of(self, plans: Iterable[Plan], n: int) -> list[Plan]:
        """Return the `n` cheapest plans, skipping any that changes all of an earlier one's
        groups.
        """
        best: list[Plan] = []
        for plan in sorted(plans, key=self.cost):
            if len(best) < n and not any(self.groups(each) <= self.groups(plan) for each in best):
                best.append(plan)
        return best

    def nearer(self, number: int) -> list[int]:
        """Return the cheaper moves that could replace one, adding finer moves for a number."""
        move = self.all[number]
        cheaper = [
            other
            for other in self.of_group[move.group]
            if (self.all[other].size, self.all[other].cost) < (move.size, move.cost)
            and not self.all[other].is_private
        ]
        column, own = self._column(move.group), self._own_key(move.group)
        if move.key is None or not isinstance(column, OrderedColumn) or move.is_fine:
            return cheaper
        if number not in self._finer and own is not None:
            keys = [own, *(self.all[other].key for other in cheaper)]
            if own < move.key:
                low, high = max(key for key in keys if key < move.key), move.key
            else:
                low, high = move.key, min(key for key in keys if key > move.key)
            finer = self._of_keys(move.group, _between(column, self._cells, low, high))
            self._finer[number] = self._add([each._replace(is_fine=True) for each in finer])
        return cheaper + self._finer.get(number, [])

    def toward(self, row: int) -> list[int]:
        """Return the allowed moves that bring the explained row closest to a real row."""
        found: list[int] = []
        for index, numbers in enumerate(self.of_group):
            allowed = [number for number in numbers if self.all[number].is_allowed]
            if not allowed:
                continue
            column = self._column(index)
            if self.all[allowed[0]].key is None:
                moves = self._of_rows(index, np.array([row]))
                found += self._add([move for move in moves if move.is_allowed])
            elif isinstance(column, CategoricalColumn):
                code = int(column.codes[row])
                if code >= 0 and all(self.all[n].key != code for n in numbers):
                    numbers += self._add(self._of_labels(index, [code])[:1])
                found += [n for n in numbers if self.all[n].key == code and self.all[n].is_allowed]
            elif isinstance(column, OrderedColumn) and column.is_present(np.array([row]))[0]:
                own = self._own_key(index)
                keys = [self.all[number].key for number in allowed] + [own] * (own is not None)
                gaps = np.abs(column.percentiles(keys) - column.percentiles(column.keys[row]))
                found += allowed[(nearest := int(gaps.argmin())) : nearest + 1]
        return found

    def shifts(self, surrogate: Surrogate | None) -> Floats:
        """Return how much each move changes a surrogate's log odds."""
        shifts = np.zeros(len(self.all))
        for group, numbers in zip(self._dataset.feature_groups, self.of_group, strict=True):
            for feature in group.features if surrogate and numbers else ():
                column, value = self._dataset.columns[feature], self._row.binned[feature]
                moves = [self.all[number] for number in numbers]
                if isinstance(column, OrderedColumn) and moves[0].key is not None:
                    bins: Ints = column.edges.searchsorted([move.key for move in moves])
                else:
                    bins = column.bins(np.array([move.source_row for move in moves]))
                weights = cast(Surrogate, surrogate).of_feature(feature)
                shifts[numbers] += weights[bins] - weights[value.parents[value.bin]]
        return shifts

    def applied(
        self, plan: Plan
    ) -> tuple[tuple[Any, ...], tuple[int, ...], tuple[Difference, ...]]:
        """Return the changed row, the changed positions, and the features' old and new values."""
        dataset, row, changed, differences = self._dataset, list(self._row.row), [], []
        for move in sorted((self.all[number] for number in plan), key=lambda move: move.group):
            group = dataset.feature_groups[move.group]
            source_rows = move.rounded or (move.source_row,) * len(group.positions)
            for position, source_row in zip(group.positions, source_rows, strict=True):
                (value,) = self._cells.values(position, np.array([source_row]))
                if not _are_equal(value, row[position]):
                    row[position] = value
                    changed.append(position)
            for feature in group.features:
                column = dataset.columns[feature]
                if set(column.positions) & set(changed):
                    old = self._row.binned[feature].value
                    differences.append(Difference(column.name, old, feature_value(column, row)))
        return tuple(row), tuple(changed), tuple(differences)

    def _add(self, moves: list[Move]) -> list[int]:
        self.all += [move if self._movable(move.group) else _private(move) for move in moves]
        return list(range(len(self.all) - len(moves), len(self.all)))

    def _movable(self, group: int) -> list[int]:
        """Return a group's features that may change: not excluded, or else given a direction."""
        features = self._dataset.feature_groups[group].features
        return [f for f in features if self._dataset.offered[f] or f in self._limits.directions]

    def _column(self, group: int) -> Column:
        return self._dataset.columns[self._dataset.feature_groups[group].features[0]]

    def _within(self, feature: int) -> ColumnPredicate | None:
        return getattr(self._limits.directions.get(feature), "within", None)

    def _own_key(self, group: int) -> Any:
        return self._row.binned[self._dataset.feature_groups[group].features[0]].key

    def _of_keys(self, group: int, listed: list[Any]) -> list[Move]:
        """Return the moves that give an ordered feature each of some keys."""
        column, feature = self._column(group), self._dataset.feature_groups[group].features[0]
        assert isinstance(column, OrderedColumn)
        own, keys = self._row.binned[feature], np.array(listed, dtype=column.keys.dtype)
        keys = keys[keys != own.key]
        distances, is_allowed = self._judge_keys(feature, column, keys)
        costs = distances + _TIE_BREAK * np.abs(column.scaled(keys) - max(own.coordinate, -5))
        rows = self._cells.source_rows(column, keys)
        return _single_moves(group, rows, distances, costs, is_allowed, keys)

    def _of_labels(self, group: int, codes: list[int]) -> list[Move]:
        """Return the moves to some labels, and to any that the user asked for."""
        column, feature = self._column(group), self._dataset.feature_groups[group].features[0]
        assert isinstance(column, CategoricalColumn)
        within = self._within(feature)
        asked = [column.code_of[v] for v in getattr(within, "values", ()) if v in column.code_of]
        codes = codes + asked
        # We never propose a missing value, except in a one-hot set, where it is the dropped label.
        codes += [-1] * bool(column.source.dummies and column.has_missing)
        rows = np.array([column.rows_by_value[code] for code in dict.fromkeys(codes)], dtype=int)
        distances, is_allowed = self._judge_rows(feature, rows)
        shares = column.counts[column.codes[rows]] / column.counts.sum()
        costs = distances + _TIE_BREAK * (1 - shares)
        keys = column.codes[rows].tolist()
        moves = _single_moves(group, rows, distances, costs, is_allowed, keys)
        moves = [move for move in moves if move.distance]
        return [m if column.code_is_common[m.key] or m.key in asked else _private(m) for m in moves]

    def _of_rows(self, group: int, rows: Ints) -> list[Move]:
        """Return the moves that give a group the values of each real row, with rare ones
        rounded.
        """
        dataset, members = self._dataset, self._dataset.feature_groups[group]
        features = self._movable(group)
        columns = [dataset.columns[feature] for feature in features]
        if not columns:
            return []
        is_public = self._cells.can_lend(features, rows)
        source_rows, judged = np.full((len(dataset.table.names), len(rows)), INSTANCE), []
        rounded = self._cells.lend(features, rows, {})
        for feature, column, lent in zip(features, columns, rounded, strict=True):
            keys = lent.keys
            if isinstance(column, OrderedColumn) and keys is not None:
                keys = np.where(is_public, keys, column.keys[rows])
            judged.append(self._judge_rows(feature, rows, keys))
            sources = np.where(is_public, lent.source_rows, rows)
            source_rows[list(column.positions)] = np.where(judged[-1][0], sources, INSTANCE)
        distances, is_allowed = (np.array(each) for each in zip(*judged, strict=True))
        # Rows with equal codes give the same move, so we keep only the first of them.
        firsts = source_rows[[column.positions[0] for column in columns]]
        codes = np.where(firsts < 0, firsts, [column.value_codes(rows) for column in columns])
        sizes, totals = np.count_nonzero(distances, axis=0).tolist(), distances.sum(axis=0).tolist()
        return [
            Move(
                group,
                int(rows[i]),
                sizes[i],
                totals[i],
                totals[i],
                bool(is_allowed[:, i].all() and is_public[i]),
                is_private=not is_public[i],
                rounded=tuple(source_rows[members.positions, i].tolist()),
            )
            for i in np.unique(codes, axis=1, return_index=True)[1]
            if sizes[i]
        ]

    def _judge_rows(
        self, feature: int, rows: Ints, keys: Array | None = None
    ) -> tuple[Floats, Bools]:
        """Return the distance to each row's value of a feature, and whether it is allowed.

        If `keys` is given, it replaces the rows' own values.
        """
        column, own = self._dataset.columns[feature], self._row.binned[feature].key
        if isinstance(column, OrderedColumn):
            keys = column.keys[rows] if keys is None else keys
            distances, is_allowed = self._judge_keys(feature, column, keys)
            is_gap = ~column.is_present(rows)
            distances[is_gap] = 0 if own is None else _LABEL_COST
            is_allowed[is_gap] = own is None
            return distances, is_allowed
        assert isinstance(column, CategoricalColumn)
        stays = column.codes[rows] == own
        is_allowed = np.full(len(rows), not self._limits.holds_still(self._dataset, feature))
        if within := self._within(feature):
            is_allowed &= column.meets(within, rows)
        return _LABEL_COST * ~stays, is_allowed | stays

    def _judge_keys(self, feature: int, column: OrderedColumn, keys: Array) -> tuple[Floats, Bools]:
        """Return the distance to each key of an ordered feature, and whether it is allowed."""
        own, way = self._row.binned[feature].key, self._limits.directions.get(feature)
        is_allowed = np.full(len(keys), not self._limits.holds_still(self._dataset, feature))
        if way and way.within:
            is_allowed &= column.keys_meet(way.within, keys)
        if way and way.sign and own is not None:  # A missing value has no direction.
            is_allowed &= keys > own if way.sign > 0 else keys < own
        if own is None:
            return np.full(len(keys), _LABEL_COST), is_allowed
        gaps = np.abs(column.percentiles(keys) - column.percentiles(own))
        return np.where(keys == own, 0.0, np.maximum(gaps, 1e-9)), is_allowed | (keys == own)


def _grid(column: OrderedColumn, cells: PublicCells, within: ColumnPredicate | None) -> list[Any]:
    """Return the keys to try for a column: public values, and those that the user asked for."""
    distinct = column.finite_keys
    if not len(distinct):
        return []
    if not cells.takes_new_values(column):
        asked = distinct[column.keys_meet(within, distinct)] if isinstance(within, OneOf) else ()
        return sorted({*np.intersect1d(cells.keys(column), distinct), *asked})
    low, high = distinct[[0, -1]].tolist()
    slack = (high / 50 - low / 50) if column.kind == "number" else (high - low) // 50
    ends = (column.scale.roundest(*span)[0] for span in ((low, low + slack), (high - slack, high)))
    keys = [cut.shown for cut in column.cuts]
    keys += [
        *filter(column.may_show_key, (low, high, *ends)),
        *thinned(list(column.common_keys), _FINER),
    ]
    keys = list(compress(keys, ~column.is_in_gap(np.array(keys))))
    if isinstance(within, Range):
        for name, bound in within.comparisons():
            key = column.scale.key(bound)
            is_exact = column.kind != "integer"
            keys.append(key if is_exact else int((np.ceil if name == "ge" else np.floor)(key)))
    elif isinstance(within, OneOf):
        keys += map(column.scale.key, within.values)
    return sorted({key for key in keys if distinct[0] <= key <= distinct[-1]})


def _rare_keys(column: OrderedColumn, cells: PublicCells) -> list[Any]:
    """Return private keys, which we try only to learn whether they flip the prediction."""
    distinct = column.finite_keys
    if cells.takes_new_values(column):
        return [key for key in {*distinct[:1], *distinct[-1:]} if not column.may_show_key(key)]
    return list(np.setdiff1d(distinct, cells.keys(column)))


def _between(column: OrderedColumn, cells: PublicCells, low: Any, high: Any) -> list[Any]:
    """Return a few round keys between two others, spaced no more finely than the data."""
    distinct = column.finite_keys
    if not cells.takes_new_values(column) or len(distinct) < 2:
        keys = cells.keys(column)
        return thinned(list(keys[(keys > low) & (keys < high)]), _FINER)
    start, end = (float(np.clip(key, distinct[0], distinct[-1])) for key in (low, high))
    parts = int(min(_FINER, round((end - start) / float(np.diff(distinct).min()), 6)))
    edges = np.linspace(start, end, 2 * parts + 1)[1:-1:2]  # One span surrounds each cut.
    whole = column.kind != "number"
    spans = ((np.ceil(a), np.floor(b)) if whole else (a, b) for a, b in pairwise(edges))
    found = (column.scale.roundest(*span) for span in spans if span[0] <= span[1])
    keys = np.array([key for key, step in found if column.may_show_key(key, step)])
    return sorted(set(keys[~column.is_in_gap(keys)]) - {low, high})


def thinned(items: list[Any], most: int) -> list[Any]:
    """Return at most `most` evenly spaced items, including the first and the last."""
    kept = np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))
    return [items[index] for index in kept]


def _private(move: Move) -> Move:
    return move._replace(is_allowed=False, is_private=True)


def _single_moves(
    group: int, rows: Ints, distances: Floats, costs: Floats, allowed: Bools, keys: Iterable[Any]
) -> list[Move]:
    """Make moves of a single feature from an array for each field."""
    lists = [each.tolist() for each in (rows, distances, costs, allowed)]
    return [Move(group, row, 1, *rest) for row, *rest in zip(*lists, keys, strict=True)]


def _are_equal(first: Any, second: Any) -> bool:
    if is_missing(first) or is_missing(second):
        return is_missing(first) and is_missing(second)
    return bool(np.all(first == second))
