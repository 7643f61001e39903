"""The constraints on a counterfactual: the validated options `fixed` and `directions`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from anchors_widget._utils.formatting import join_words
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.display_data import Wording
from anchors_widget.rules.predicates import ColumnPredicate, OneOf, Range
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.ordered import OrderedColumn


@dataclass(frozen=True)
class Direction:
    """The values that one feature may change to. Keeping its value is always allowed."""

    words: str  # A description, in which {} stands for `asked`.
    sign: int = 0  # 1 if the value can only go up, and -1 if it can only go down.
    within: ColumnPredicate | None = None  # The condition that a new value must meet.
    asked: ColumnPredicate | None = None  # The same condition, as the user wrote it.


@dataclass(frozen=True)
class Limits:
    """The name of each fixed column by position, and the direction of each feature by index."""

    fixed: dict[int, Hashable] = field(default_factory=dict)
    directions: dict[int, Direction] = field(default_factory=dict)

    def overridden(self, dataset: Dataset, fixed: Any, directions: Any) -> "Limits":
        """Apply the arguments of one call to these defaults.

        Each argument that is given replaces its own default. It also takes precedence over the
        other argument's default, for any column that both name.
        """
        held = self.fixed if fixed is None else _read_fixed(dataset, fixed)
        going = self.directions if directions is None else _read_directions(dataset, directions)
        both = [index for index in going if dataset.columns[index].positions[0] in held]
        if both and fixed is not None and directions is not None:
            raise ValueError(
                f"{dataset.columns[both[0]].name!r} is both in fixed and in directions. Take it "
                "out of one of them."
            )
        if directions is None:
            return Limits(held, {index: way for index, way in going.items() if index not in both})
        freed = {position for index in both for position in dataset.columns[index].positions}
        return Limits({place: name for place, name in held.items() if place not in freed}, going)

    def holds_still(self, dataset: Dataset, feature: int) -> bool:
        """Return whether a feature is fixed. An excluded one is, unless it has a direction."""
        is_excluded = not dataset.offered[feature] and feature not in self.directions
        return is_excluded or dataset.columns[feature].positions[0] in self.fixed

    def in_words(self, dataset: Dataset, wording: Wording) -> tuple[str, ...]:
        named: dict[str, list[str]] = {}
        for index in sorted(dataset.index.values(), key=lambda index: index in self.directions):
            column = dataset.columns[index]
            if self.holds_still(dataset, index):
                named.setdefault("cannot change", []).append(wording.name(column.name))
            elif way := self.directions.get(index):
                asked = wording.phrase(way.asked).removeprefix("is ") if way.asked else ""
                named.setdefault(way.words.format(asked), []).append(wording.name(column.name))
        return tuple(f"{join_words(names, 'and')} {words}" for words, names in named.items())


def _positions(dataset: Dataset, argument: str, name: Any) -> list[int]:
    """Return the positions of a column, feature or group. A one-hot column stands for its set."""
    name, names = plain(name), dataset.table.names
    if isinstance(name, Hashable) and not isinstance(name, bool):
        if name in dataset.index:
            return list(dataset.column(name).positions)
        if name in names or (isinstance(name, int) and 0 <= name < len(names)):
            place = names.index(name) if name in names else cast(int, name)
            holding = (list(each.positions) for each in dataset.columns if place in each.positions)
            return next(holding, [place])
        for group in dataset.feature_groups:
            if group.name == name:
                return group.positions
    raise ValueError(f"{argument} must name columns among {brief(list(names))}; got {brief(name)}.")


def _read_fixed(dataset: Dataset, fixed: Any) -> dict[int, Hashable]:
    listed = check_list("fixed", fixed, "column names")
    return {place: name for name in listed for place in _positions(dataset, "fixed", name)}


def _read_directions(dataset: Dataset, directions: Any) -> dict[int, Direction]:
    if not isinstance(directions, Mapping):
        raise TypeError(
            "directions must be a dict from columns to 'up', 'down', a (low, high) pair or a list "
            f"of labels; got {brief(directions)}."
        )
    read = {}
    for name, way in directions.items():
        positions = _positions(dataset, "directions", name)
        found = [i for i, column in enumerate(dataset.columns) if column.positions[0] in positions]
        if len(found) != 1:
            raise ValueError(
                f"directions must name single features, and {name!r} is "
                + ("a group. Name its columns." if found else "never changed, as it is kept out.")
            )
        column = dataset.columns[found[0]]
        labels = {dummy.column: dummy.label for dummy in column.source.dummies}
        is_one_flag = name in labels and name != column.name
        if is_one_flag and isinstance(way, str) and way in ("up", "down"):
            way = [each for each in labels.values() if (each == labels[name]) == (way == "up")]
        read[found[0]] = _read_direction(column, way)
    return read


def _read_direction(column: Column, way: Any) -> Direction:
    argument = f"directions[{column.name!r}]"
    scale = column.scale if isinstance(column, OrderedColumn) else None
    labels = column.levels
    is_flag = labels is not None and set(labels) <= {0, 1}
    if isinstance(way, str) and way in ("up", "down") and (scale or is_flag):
        if scale:
            return Direction(f"can only go {way}", 1 if way == "up" else -1)
        return Direction(f"can only go {way}", within=OneOf(column.name, [int(way == "up")]))
    is_listed = isinstance(way, list | tuple | set | np.ndarray) and len(way) > 0
    # For an ordered category, a list of two means two labels, so only a tuple is a range.
    is_pair = isinstance(way, tuple if labels else tuple | list) and len(way) == 2
    if is_pair and isinstance(column, OrderedColumn):
        return _read_range(column, argument, *way)
    if not is_listed or (scale and not labels and isinstance(way, tuple)):
        allowed = "a list of its labels, which have no order"
        if scale:
            allowed = "'up', 'down' or a (low, high) pair"
        raise ValueError(f"{argument} must be {allowed}; got {brief(way)}.")
    if labels is None:
        assert isinstance(column, OrderedColumn)
        labels = list(map(column.scale.value, column.distinct))
    if unknown := [label for label in way if is_missing(label) or plain(label) not in labels]:
        raise ValueError(
            f"{argument} must list values among {brief(labels)}; got {brief(unknown)}."
        )
    within = OneOf(column.name, list(way))
    return Direction("can only become {}", within=within, asked=within)


def _read_range(column: OrderedColumn, argument: str, low: Any, high: Any) -> Direction:
    try:
        asked = Range(column.name, low, high, low_closed=True)
        within = column.check_predicate(asked)
        keys = [column.scale.key(bound) for _, bound in asked.comparisons()]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"{argument} must be a (low, high) pair of values like the column's ({column.kind}), "
            f"one of which may be None; got {brief((low, high))}."
        ) from None
    if keys[0] > keys[-1]:
        raise ValueError(f"{argument} must have its low bound first; got {brief((low, high))}.")
    return Direction("must be {} if it changes", within=within, asked=asked)
