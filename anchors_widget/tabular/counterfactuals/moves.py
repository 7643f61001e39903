"""The changes that a counterfactual can make to one row, and what each of them costs.

A move gives one feature group a new value. A plan is a set of moves on different feature groups,
and so describes one changed row. `Moves` lists the candidate moves for a row, refines them on
request, and builds the rows for plans.
"""

from collections.abc import Callable, Iterable
from itertools import compress, pairwise, zip_longest
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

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
from anchors_widget.tabular.examples import Cells, PublicCells
from anchors_widget.tabular.row_space import RowSpace

# The sorted indices of some moves in `Moves.all`. The empty plan is the unchanged row.
Plan: TypeAlias = tuple[int, ...]

# The distance between two labels. The distance between two numbers is their percentile difference.
_LABEL_COST = 0.5
# Among equal distances, this weight favours the nearer number or the more common label.
_TIE_BREAK = 1e-4
# The feature groups share this many moves, so that each gets fewer in a wide table.
_MOVES, _MOVES_PER_GROUP = 6000, (2, 40)
# The moves for a group of several columns come from this many real rows.
_GROUP_ROWS = 2048
# To locate a decision boundary, we divide the last step before it into this many parts.
_FINER = 8
# A margin reaches this share of a change further, and at least this far in percentile rank.
_MARGIN_SHARE, _MARGIN_RANK = 0.5, 0.05


class Move(NamedTuple):
    """A new value for one feature group."""

    group: int
    source_rows: tuple[int, ...]  # For each column of the group.
    keys: tuple[Any, ...]  # For each feature of the group that may change.
    size: int  # The number of features that do change.
    distance: float
    cost: float  # The distance, plus a small term that breaks ties.
    is_allowed: bool  # Whether a counterfactual may use the move.
    is_private: bool  # A rare, excluded or protected value. We try it alone, and never show it.

    @property
    def rank(self) -> tuple[int, float]:
        return self.size, self.cost


class Moves:
    """The candidate moves for one row. `all` lists them, and `of_group` indexes them by group."""

    def __init__(self, space: RowSpace, limits: Limits, real: Ints) -> None:
        self._space, self._dataset, self._limits = space, space.dataset, limits
        self._row, self._cells = space.binned_row, PublicCells(space)
        self._groups, dataset = space.dataset.feature_groups, space.dataset
        # An excluded feature may change only if it has a direction. A group in which none may
        # change is still tried, to report whether it could flip the prediction.
        self._is_open = dataset.offered | np.isin(range(len(dataset.columns)), [*limits.directions])
        self._features = [
            list(compress(group.features, self._is_open[group.features])) or group.features
            for group in self._groups
        ]
        self._finer: dict[int, list[int]] = {}
        self._further: dict[int, list[int]] = {}
        self.all: list[Move] = []
        self.of_group = [self._add(self._candidates(i, real)) for i in range(len(self._groups))]

    def inputs(self, listed: list[Plan]) -> tuple[Inputs, Bools]:
        """Return the rows for the plans that `valid` accepts, and a mask of those plans."""
        # Plans and moves are padded with -1. That selects a last, empty move and a spare column.
        plans, build = _padded([*listed, (-1,)])[:, :-1], self._cells.builder()
        positions = _padded([*(self._groups[move.group].positions for move in self.all), (-1,)])
        sources = _padded([*(move.source_rows for move in self.all), (-1,)])

        def source_rows(some: Ints) -> SourceRows:
            chosen = np.full((len(self._row.row) + 1, some.shape[1]), INSTANCE, dtype=np.int32)
            chosen[positions[:, some], np.arange(some.shape[1])] = sources[:, some]
            return chosen[:-1]

        is_valid = np.ones(len(listed), dtype=bool)
        if self._space.checks_validity:
            is_valid = self._space.are_valid(source_rows(plans), build)
        return Inputs(lambda some: build(source_rows(some)), plans[:, is_valid]), is_valid

    def left_alone(self) -> list[FeatureGroup]:
        """Return the feature groups that have no allowed move, although the user set no limit."""
        limited = {*self._limits.directions, *self._limits.fixed, *np.flatnonzero(~self._is_open)}
        return [
            group
            for group, numbers in zip(self._groups, self.of_group, strict=True)
            if not self._allowed(numbers) and limited.isdisjoint(group.features)
        ]

    def cost(self, plan: Plan) -> tuple[int, float]:
        """Return the number of features that a plan changes, and then its total cost."""
        moves = [self.all[number] for number in plan]
        return sum(move.size for move in moves), sum(move.cost for move in moves)

    def groups(self, plan: Plan) -> frozenset[int]:
        return frozenset(self.all[number].group for number in plan)

    def allows(self, plan: Plan) -> bool:
        return all(self.all[number].is_allowed for number in plan)

    def best_of(
        self, plans: Iterable[Plan], n: int, key: Callable[[Plan], Any] | None = None
    ) -> list[Plan]:
        """Return the `n` cheapest plans. None changes all the groups that a cheaper one does."""
        best: list[Plan] = []
        for plan in sorted(plans, key=key or self.cost):
            if len(best) < n and not any(self.groups(each) <= self.groups(plan) for each in best):
                best.append(plan)
        return best

    def nearer(self, number: int) -> list[int]:
        """Return the cheaper moves that could replace one, adding finer moves for a number."""
        move = self.all[number]
        public = (each for each in self.of_group[move.group] if not self.all[each].is_private)
        cheaper = [each for each in public if self.all[each].rank < move.rank]
        column, own = self._alone(move.group), self._row.binned[self._features[move.group][0]].key
        if number not in self._finer and isinstance(column, OrderedColumn) and own is not None:
            (new,), tried = move.keys, [own, *(self.all[other].keys[0] for other in cheaper)]
            same_side = [key for key in tried if (key < new) == (own < new)]
            span = sorted([new, max(same_side) if own < new else min(same_side)])
            keys = _between(column, self._cells, *span)
            self._finer[number] = self._add(self._to_keys(move.group, keys))
            self.of_group[move.group] += self._finer[number]
        return cheaper + self._finer.get(number, [])

    def farther(self, number: int) -> list[int]:
        """Return the allowed moves that could replace one and cost more, the nearest first."""
        move = self.all[number]
        others = sorted(self._allowed(self.of_group[move.group]), key=lambda n: self.all[n].rank)
        return [each for each in others if self.all[each].rank > move.rank]

    def margin_of(self, plan: Plan, count: int) -> list[Plan] | None:
        """Return plans in which the numbers go somewhat further, alone and together.

        None if the plan changes a number in a group of several columns, which has no one direction.
        """
        for move in (self.all[number] for number in plan):
            columns = (self._dataset.columns[feature] for feature in self._features[move.group])
            if not self._alone(move.group) and any(isinstance(c, OrderedColumn) for c in columns):
                return None
        beyond = [self._beyond(number, count) for number in plan]
        together = [
            [
                [number, *further][min(step + 1, len(further))]
                for number, further in zip(plan, beyond, strict=True)
            ]
            for step in range(count)
        ]
        alone = [
            swapped(plan, n, each)
            for n, further in zip(plan, beyond, strict=True)
            for each in further
        ]
        return [*alone, *(tuple(sorted(each)) for each in together)]

    def _beyond(self, number: int, count: int) -> list[int]:
        """Return private moves to the data's values within the margin, or else to the next one."""
        move = self.all[number]
        column, own = self._alone(move.group), self._row.binned[self._features[move.group][0]].key
        if number not in self._further and isinstance(column, OrderedColumn) and own is not None:
            (new,), keys = move.keys, column.finite_keys
            keys = keys[keys > new] if new > own else keys[keys < new][::-1]
            is_near = _distances(column, new, keys) <= _MARGIN_RANK
            is_near |= np.abs(keys - float(new)) <= _MARGIN_SHARE * abs(float(new) - float(own))
            near = thinned(list(keys[: max(is_near.sum(), 1)]), count)
            self._further[number] = self._add(self._to_keys(move.group, near, is_private=True))
        return self._further.get(number, [])

    def toward(self, rows: Ints) -> list[Plan]:
        """Return, for each real row, the allowed plan that brings the explained row closest."""
        chosen = []
        for features, numbers in zip(self._features, self.of_group, strict=True):
            options = self._allowed(numbers)
            gaps = np.zeros((1 + len(options), len(rows)))  # The first option is to make no move.
            for place, feature in enumerate(features if options else ()):
                column = self._dataset.columns[feature]
                keys, real = np.array([self.all[n].keys[place] for n in options]), column.keys[rows]
                own = _distances(column, self._row.binned[feature].key, real)
                has_value = column.is_present(rows) | bool(column.source.dummies)
                gaps += np.vstack([own, _distances(column, keys[:, None], real)]) * has_value
            chosen.append(np.array([-1, *options])[gaps.argmin(axis=0)])
        return [tuple(each[each >= 0].tolist()) for each in np.transpose(chosen)]

    def shifts(self, surrogate: Surrogate) -> Floats:
        """Return how much each move changes a surrogate's log odds."""
        shifts = np.zeros(len(self.all))
        for features, numbers in zip(self._features, self.of_group, strict=True):
            for place, feature in enumerate(features if numbers else ()):
                keys = np.array([self.all[number].keys[place] for number in numbers])
                bins = self._dataset.columns[feature].bins_of_keys(keys)
                weights, own = surrogate.of_feature(feature), self._row.binned[feature]
                shifts[numbers] += weights[bins] - weights[own.parents[own.bin]]
        return shifts

    def applied(self, plan: Plan) -> tuple[dict[int, Any], tuple[Difference, ...]]:
        """Return the new value at each changed position, and the features' old and new values."""
        row, changes, differences = self._row.row, {}, []
        for move in sorted(self.all[number] for number in plan):
            group = self._groups[move.group]
            for position, source_row in zip(group.positions, move.source_rows, strict=True):
                (value,) = self._cells.values(position, np.array([source_row]))
                if not _are_equal(value, row[position]):
                    changes[position] = value
            changed = [changes.get(position, value) for position, value in enumerate(row)]
            for feature in group.features:
                column, old = self._dataset.columns[feature], self._row.binned[feature].value
                if changes.keys() & column.positions:
                    differences.append(Difference(column.name, old, feature_value(column, changed)))
        return changes, tuple(differences)

    def _add(self, moves: list[Move]) -> list[int]:
        self.all += moves
        return list(range(len(self.all) - len(moves), len(self.all)))

    def _allowed(self, numbers: list[int]) -> list[int]:
        return [number for number in numbers if self.all[number].is_allowed]

    def _alone(self, group: int) -> Column | None:
        """Return a group's feature, if the group is exactly one feature."""
        return self._dataset.only_feature(self._groups[group])

    def _candidates(self, group: int, real: Ints) -> list[Move]:
        """List the first moves to try for a group."""
        column, features, cells = self._alone(group), self._features[group], self._cells
        share = _MOVES // len(self._groups)
        most = int(np.clip(share, *_MOVES_PER_GROUP))
        if not features:
            return []
        within = getattr(self._limits.directions.get(features[0]), "within", None)
        if isinstance(column, OrderedColumn):
            public, rare = _keys_to_try(column, cells, within)
            hidden = self._to_keys(group, thinned(rare, most // 2), is_private=True)
            return self._to_keys(group, thinned(public, most)) + hidden
        if isinstance(column, CategoricalColumn):
            # Labels have no order in which to refine a guess later, so we try more of them.
            asked = column.distinct[column.keys_meet(within, column.distinct) if within else []]
            keys = pd.unique(np.append(column.by_count[: max(most, share) + 1], asked))
            # We propose a missing value only in a one-hot set, where it is the dropped label.
            keys = np.append(keys, -1) if column.source.dummies and column.has_missing else keys
            rows = column.rows_by_value[keys]
            rarity = 1 - column.binning.mass[column.bins(rows)]
            is_private = ~column.is_common(rows) & ~np.isin(keys, asked)
            return self._moves(group, [Cells.of(column, rows)], is_private, rarity)
        rows = real[:_GROUP_ROWS]
        is_public = cells.can_round(features, rows)
        rare_cells = [Cells.of(self._dataset.columns[f], rows[~is_public]) for f in features]
        moves = self._moves(group, cells.rounded(features, rows[is_public], {}), False)
        moves += self._moves(group, rare_cells, True)
        distinct = {(move.distance, repr(move.keys)): move for move in reversed(moves)}.values()
        return thinned(sorted(distinct, key=lambda move: move.rank), most)

    def _to_keys(self, group: int, listed: list[Any], is_private: bool = False) -> list[Move]:
        """Return the moves that give a group of one ordered feature each of some keys."""
        column, (feature,) = cast(OrderedColumn, self._alone(group)), self._features[group]
        keys = np.array(listed, dtype=column.keys.dtype)
        new = Cells(self._cells.source_rows(column, keys), keys, np.ones(len(keys), dtype=bool))
        gaps = np.abs(column.scaled(keys) - max(self._row.binned[feature].coordinate, -5))
        return self._moves(group, [new], is_private, gaps)

    def _moves(
        self, group: int, new: list[Cells], is_private: Bools | bool, tie_break: Floats | float = 0
    ) -> list[Move]:
        """Make a move from each sample in `new`, which has the cells of each of the features."""
        positions, features = self._groups[group].positions, self._features[group]
        source_rows = np.full((len(positions), len(new[0].keys)), INSTANCE)
        distances, is_allowed = np.zeros((len(features), len(new[0].keys))), True
        for place, (feature, cells) in enumerate(zip(features, new, strict=True)):
            column, own = self._dataset.columns[feature], self._row.binned[feature].key
            to_missing = _LABEL_COST * (own is not None)
            gaps = np.where(cells.is_present, _distances(column, own, cells.keys), to_missing)
            places, distances[place] = list(map(positions.index, column.positions)), gaps
            source_rows[places] = np.where(gaps, cells.source_rows, INSTANCE)
            is_allowed &= self._limits.allows(self._dataset, feature, own, cells) | (gaps == 0)
            is_private = is_private | (gaps > 0) & (feature in self._limits.protected)
        hidden = np.broadcast_to(is_private | ~self._is_open[features[0]], len(new[0].keys))
        sizes, totals = np.count_nonzero(distances, axis=0), distances.sum(axis=0)
        fields = (sizes, totals, totals + _TIE_BREAK * tie_break, is_allowed & ~hidden, hidden)
        keys = zip(*(cells.keys for cells in new), strict=True)
        moves = zip(source_rows.T.tolist(), keys, *(each.tolist() for each in fields), strict=True)
        return [Move(group, tuple(rows), *rest) for rows, *rest in compress(moves, sizes)]


def _distances(column: Column, old: Any, new: Array) -> Floats:
    """Return the distance from a key, or from None for a missing value, to each of some keys."""
    if old is None or not isinstance(column, OrderedColumn):
        return np.asarray(_LABEL_COST * (new != old))
    gaps = np.abs(column.percentiles(new) - column.percentiles(old))
    return np.where(new == old, 0.0, np.maximum(gaps, 1e-9))


def _keys_to_try(
    column: OrderedColumn, cells: PublicCells, within: ColumnPredicate | None
) -> tuple[list[Any], list[Any]]:
    """Return the keys to propose, and rare ones that we try only to learn whether they flip.

    We propose public values, and those that the user asked for.
    """
    distinct = column.finite_keys
    keys = list(distinct[column.keys_meet(within, distinct)]) if isinstance(within, OneOf) else []
    if not cells.takes_new_values(column) or not len(distinct):
        keys = sorted({*np.intersect1d(cells.grid(column), distinct), *keys})
        return keys, list(np.setdiff1d(distinct, keys))
    low, high = distinct[[0, -1]].tolist()
    slack = (high / 50 - low / 50) if column.kind == "number" else (high - low) // 50
    ends = (column.scale.roundest(*span)[0] for span in ((low, low + slack), (high - slack, high)))
    public = [cut.shown for cut in column.cuts] + thinned(list(column.common_keys), _FINER)
    public += filter(column.may_show_key, (low, high, *ends))
    keys += compress(public, ~column.is_in_gap(np.array(public)))
    for name, bound in within.comparisons() if isinstance(within, Range) else ():
        key, to_integer = column.scale.key(bound), np.ceil if name == "ge" else np.floor
        keys.append(int(to_integer(key)) if column.kind == "integer" else key)
    return sorted({key for key in keys if low <= key <= high}), sorted({low, high} - set(keys))


def _between(column: OrderedColumn, cells: PublicCells, low: Any, high: Any) -> list[Any]:
    """Return a few round keys between two others, spaced no more finely than the data."""
    distinct = column.finite_keys
    if not cells.takes_new_values(column) or len(distinct) < 2:
        keys = cells.grid(column)
        return thinned(list(keys[(keys > low) & (keys < high)]), _FINER)
    start, end = (float(np.clip(key, distinct[0], distinct[-1])) for key in (low, high))
    parts = int(min(_FINER, round((end - start) / float(np.diff(distinct).min()), 6)))
    edges = np.linspace(start, end, 2 * parts + 1)[1:-1:2]  # One span surrounds each cut.
    whole = column.kind != "number"
    spans = ((np.ceil(a), np.floor(b)) if whole else (a, b) for a, b in pairwise(edges))
    found = (column.scale.roundest(*span) for span in spans if span[0] <= span[1])
    keys = np.array([key for key, step in found if column.may_show_key(key, step)])
    return sorted(set(keys[~column.is_in_gap(keys)]) - {low, high})


def swapped(plan: Plan, number: int, *others: int) -> Plan:
    """Return a plan with one move taken out, and any others put in."""
    return tuple(sorted((*(each for each in plan if each != number), *others)))


def thinned(items: list[Any], most: int) -> list[Any]:
    """Return at most `most` evenly spaced items, including the first and the last."""
    kept = np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))
    return [items[index] for index in kept]


def _padded(lists: Iterable[Iterable[int]]) -> Ints:
    """Make an array with a column for each list, filling the short ones with -1."""
    return np.array(list(zip_longest(*lists, fillvalue=-1)))


def _are_equal(first: Any, second: Any) -> bool:
    if is_missing(first) or is_missing(second):
        return is_missing(first) and is_missing(second)
    return bool(np.all(first == second))
