"""The changes that one row can take, what each costs, and the rows that some of them make."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from anchors_widget._utils.arrays import Array, Bools, Floats, Ints
from anchors_widget._utils.values import is_missing
from anchors_widget.model.batches import Inputs
from anchors_widget.records.counterfactuals_record import Difference
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors
from anchors_widget.search.proposer.surrogate import Surrogate
from anchors_widget.tabular.binning.categorical import CategoricalColumn
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.binning.dataset import Unit, feature_value
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.reasons.grid import between, grid, holds_text, thinned
from anchors_widget.tabular.reasons.limits import Limits
from anchors_widget.tabular.row_space import RowSpace

State: TypeAlias = tuple[int, ...]  # the numbers of a few moves on different units, in order

_LABEL_COST = 0.5  # against percentiles, which span 1
_TIE_BREAK = 1e-4  # toward the nearer of two values at one percentile, and the commoner label
_MOVES, _MOVES_A_UNIT = 6000, (2, 120)  # in all, so that a wide table gets fewer for each
_GROUP_ROWS = 2048


class Move(NamedTuple):
    unit: int
    donor: int
    size: int  # features changed
    distance: float
    cost: float  # the distance, with ties broken
    is_allowed: bool
    key: Any = None  # for an ordered feature, its new value; for a label, its code
    is_fine: bool = False
    is_borrowed: bool = False


class Moves:
    def __init__(self, space: RowSpace, limits: Limits, real: Ints) -> None:
        self._space, self._dataset, self._limits = space, space.dataset, limits
        self._row = space.binned_row
        self._extra = [[value] for value in self._row.row]
        self._finer: dict[int, list[int]] = {}
        self.all: list[Move] = []
        self.of_unit: list[list[int]] = []
        units = self._dataset.units
        most = int(np.clip(_MOVES // len(units), *_MOVES_A_UNIT))
        for index, unit in enumerate(units):
            if len(unit.features) != 1 or not self._is_plain(unit):
                moves = self._of_group(index, real[:_GROUP_ROWS]) if unit.features else []
                moves = thinned(sorted(moves, key=lambda move: (move.size, move.cost)), most)
            elif isinstance(column := self._column(index), OrderedColumn):
                keys = grid(column, self._within(unit.features[0]))
                moves = self._of_keys(index, thinned(keys, most))
            else:
                moves = self._of_labels(index, most)
            self.of_unit.append(self._add(moves))

    def inputs(self, listed: list[State]) -> tuple[Inputs, Bools]:
        """The rows of those states that are valid, and which those are."""
        table, units = self._dataset.table, self._dataset.units
        width = max(1, *map(len, listed))
        states = np.array([state + (-1,) * (width - len(state)) for state in listed])
        # The padding's entries come last, and write to a spare row.
        firsts = np.array([*(units[move.unit].positions[0] for move in self.all), len(table.names)])
        sources = np.array([*(move.donor for move in self.all), INSTANCE])
        build = partial(table.build, extra=table.extra(self._extra, self._row.dtypes))

        def donors(some: Ints) -> Donors:
            chosen = np.full((len(table.names) + 1, some.shape[1]), INSTANCE, dtype=np.int32)
            chosen[firsts[some], np.arange(some.shape[1])] = sources[some]
            return np.asarray(chosen[self._dataset.unit_of])

        is_valid = np.ones(len(states), dtype=bool)
        if self._space.checks_validity:
            is_valid = self._space.are_valid(donors(states.T), build)
        return Inputs(lambda some: build(donors(some)), states[is_valid].T), is_valid

    def cost(self, state: State) -> tuple[int, float]:
        moves = [self.all[number] for number in state]
        return sum(move.size for move in moves), sum(move.cost for move in moves)

    def units(self, state: State) -> frozenset[int]:
        return frozenset(self.all[number].unit for number in state)

    def best_of(self, states: Iterable[State], n: int) -> list[State]:
        """The cheapest, of which none changes all the features that an earlier one does."""
        best: list[State] = []
        for state in sorted(states, key=self.cost):
            if len(best) < n and not any(self.units(each) <= self.units(state) for each in best):
                best.append(state)
        return best

    def nearer(self, number: int) -> list[int]:
        """Moves that might do in place of one, at less cost."""
        move = self.all[number]
        cheaper = [
            other
            for other in self.of_unit[move.unit]
            if (self.all[other].size, self.all[other].cost) < (move.size, move.cost)
        ]
        column = self._column(move.unit)
        if move.key is None or not isinstance(column, OrderedColumn) or move.is_fine:
            return cheaper
        if number not in self._finer and (own := self._own_key(column)) is not None:
            keys = [own, *(self.all[other].key for other in cheaper)]
            before = (
                max(key for key in keys if key < move.key)
                if own < move.key
                else min(key for key in keys if key > move.key)
            )
            finer = self._of_keys(move.unit, between(column, *sorted((before, move.key))))
            self._finer[number] = self._add([each._replace(is_fine=True) for each in finer])
        return cheaper + self._finer.get(number, [])

    def toward(self, row: int) -> list[int]:
        """The allowed moves that bring the explained row nearest to a real one."""
        found: list[int] = []
        for index, numbers in enumerate(self.of_unit):
            allowed = [number for number in numbers if self.all[number].is_allowed]
            if not allowed:
                continue
            column = self._column(index)
            if self.all[allowed[0]].key is None:
                found += self._add(
                    [m for m in self._of_group(index, np.array([row])) if m.is_allowed]
                )
            elif isinstance(column, CategoricalColumn):
                found += [number for number in allowed if self.all[number].key == column.codes[row]]
            elif isinstance(column, OrderedColumn) and column.is_present(np.array([row]))[0]:
                own = self._own_key(column)
                keys = [self.all[number].key for number in allowed] + [own] * (own is not None)
                gaps = np.abs(column.percentiles(keys) - column.percentiles(column.keys[row]))
                found += allowed[(nearest := int(gaps.argmin())) : nearest + 1]
        return found

    def shifts(self, surrogate: Surrogate | None) -> Floats:
        """What each move does to a surrogate's log odds."""
        shifts = np.zeros(len(self.all))
        for unit, numbers in zip(self._dataset.units, self.of_unit, strict=True):
            for feature in unit.features if surrogate and numbers else ():
                column, value = self._dataset.columns[feature], self._row.binned[feature]
                moves = [self.all[number] for number in numbers]
                if isinstance(column, OrderedColumn) and moves[0].key is not None:
                    bins: Ints = column.edges.searchsorted([move.key for move in moves])
                else:
                    bins = column.bins(np.array([move.donor for move in moves]))
                weights = cast(Surrogate, surrogate).of_feature(feature)
                shifts[numbers] += weights[bins] - weights[value.parents[value.bin]]
        return shifts

    def applied(
        self, state: State
    ) -> tuple[tuple[Any, ...], tuple[int, ...], tuple[Difference, ...]]:
        """The changed row, the positions that changed, and its features before and after."""
        dataset, row, changed, differences = self._dataset, list(self._row.row), [], []
        for move in sorted((self.all[number] for number in state), key=lambda move: move.unit):
            unit = dataset.units[move.unit]
            for position in unit.positions:
                if move.donor < 0:
                    value = self._extra[position][INSTANCE - move.donor]
                else:
                    (value,) = dataset.table.values(position, np.array([move.donor]))
                if not _are_equal(value, row[position]):
                    row[position] = value
                    changed.append(position)
            for feature in unit.features:
                column = dataset.columns[feature]
                if set(column.positions) & set(changed):
                    old = self._row.binned[feature].value
                    differences.append(Difference(column.name, old, feature_value(column, row)))
        return tuple(row), tuple(changed), tuple(differences)

    def _add(self, moves: list[Move]) -> list[int]:
        self.all += moves
        return list(range(len(self.all) - len(moves), len(self.all)))

    def _is_plain(self, unit: Unit) -> bool:
        return len(self._dataset.columns[unit.features[0]].positions) == len(unit.positions)

    def _column(self, unit: int) -> Column:
        return self._dataset.columns[self._dataset.units[unit].features[0]]

    def _within(self, feature: int) -> ColumnPredicate | None:
        return getattr(self._limits.directions.get(feature), "within", None)

    def _own_key(self, column: OrderedColumn) -> Any:
        value = self._row.binned[self._dataset.index[column.name]].value
        return None if is_missing(value) else column.scale.key(value)

    def _of_keys(self, unit: int, listed: list[Any]) -> list[Move]:
        column, feature = self._column(unit), self._dataset.units[unit].features[0]
        assert isinstance(column, OrderedColumn)
        keys = np.array(listed, dtype=column.keys.dtype)
        keys = keys[keys != self._own_key(column)]
        distances, is_allowed = self._judge_keys(feature, column, keys)
        costs = distances + _TIE_BREAK * np.abs(
            column.scaled(keys) - max(self._row.binned[feature].coordinate, -5)
        )
        places = column.distinct.searchsorted(keys).clip(max=len(column.distinct) - 1)
        extra, is_borrowed = self._extra[column.positions[0]], holds_text(column)
        moves = []
        for key, place, distance, cost, allowed in zip(
            keys, places, distances.tolist(), costs.tolist(), is_allowed.tolist(), strict=True
        ):
            donor = int(column.holders[place])
            if column.distinct[place] != key:
                extra.append(column.scale.value(key))
                donor = -len(extra)
            moves.append(
                Move(unit, donor, 1, distance, cost, allowed, key, is_borrowed=is_borrowed)
            )
        return moves

    def _of_labels(self, unit: int, most: int) -> list[Move]:
        column, feature = self._column(unit), self._dataset.units[unit].features[0]
        assert isinstance(column, CategoricalColumn)
        within = self._within(feature)
        codes = column.named[: most + 1].tolist()
        codes += [
            column.code_of[each] for each in getattr(within, "values", ()) if each in column.code_of
        ]
        # A value is never taken away, but in a one-hot set no flag at all is one more label.
        codes += [-1] * bool(column.source.dummies and column.has_missing)
        rows = np.array([column.holders[code] for code in dict.fromkeys(codes)], dtype=int)
        distances, is_allowed = self._judge_rows(feature, rows)
        costs = distances + _TIE_BREAK * (
            1 - column.counts[column.codes[rows]] / column.counts.sum()
        )
        return [
            Move(unit, row, 1, distance, cost, allowed, int(column.codes[row]))
            for row, distance, cost, allowed in zip(
                rows.tolist(), distances.tolist(), costs.tolist(), is_allowed.tolist(), strict=True
            )
            if distance
        ]

    def _of_group(self, unit: int, rows: Ints) -> list[Move]:
        """A group takes all its values from one real row."""
        members = self._dataset.units[unit]
        judged = [self._judge_rows(feature, rows) for feature in members.features]
        distances, is_allowed = (np.array(each) for each in zip(*judged, strict=True))
        columns = [self._dataset.columns[feature] for feature in members.features]
        others = set(members.positions).difference(*(column.positions for column in columns))
        is_allowed &= not others & self._limits.fixed.keys()
        firsts = np.unique(
            [column.value_codes(rows) for column in columns], axis=1, return_index=True
        )[1]
        sizes, totals = np.count_nonzero(distances, axis=0), distances.sum(axis=0)
        return [
            Move(
                unit,
                int(rows[i]),
                int(sizes[i]),
                float(totals[i]),
                float(totals[i]),
                bool(is_allowed[:, i].all()),
                is_borrowed=True,
            )
            for i in firsts
            if sizes[i]
        ]

    def _judge_rows(self, feature: int, rows: Ints) -> tuple[Floats, Bools]:
        """How far one feature moves by taking each row's value, and whether it may."""
        column, own = self._dataset.columns[feature], self._row.binned[feature].value
        if isinstance(column, OrderedColumn):
            distances, is_allowed = self._judge_keys(feature, column, column.keys[rows])
            is_gap = ~column.is_present(rows)
            distances[is_gap], is_allowed[is_gap] = (
                _LABEL_COST * (not is_missing(own)),
                is_missing(own),
            )
            return distances, is_allowed
        assert isinstance(column, CategoricalColumn)
        stays = column.codes[rows] == (-1 if is_missing(own) else column.code_of.get(own, -2))
        is_allowed = np.full(len(rows), not self._limits.holds_still(self._dataset, feature))
        if within := self._within(feature):
            is_allowed &= column.meets(within, rows)
        return _LABEL_COST * ~stays, is_allowed | stays

    def _judge_keys(self, feature: int, column: OrderedColumn, keys: Array) -> tuple[Floats, Bools]:
        own, way = self._own_key(column), self._limits.directions.get(feature)
        is_allowed = np.full(len(keys), not self._limits.holds_still(self._dataset, feature))
        if way and way.within:
            is_allowed &= column.keys_meet(way.within, keys)
        if way and way.sign:  # a missing value has no side to leave by
            is_allowed &= own is not None and (keys > own if way.sign > 0 else keys < own)
        if own is None:
            return np.full(len(keys), _LABEL_COST), is_allowed
        gaps = np.abs(column.percentiles(keys) - column.percentiles(own))
        return np.where(keys == own, 0.0, np.maximum(gaps, 1e-9)), is_allowed | (keys == own)


def _are_equal(first: Any, second: Any) -> bool:
    if is_missing(first) or is_missing(second):
        return is_missing(first) and is_missing(second)
    return bool(np.all(first == second))
