"""The constraints on a counterfactual: the options `fixed`, `directions` and `protected`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from anchors_widget._utils.formatting import join_words
from anchors_widget._utils.types import Bools
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.display_data import Wording
from anchors_widget.rules.predicates import ColumnPredicate, OneOf, Range
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.examples import Cells


class Direction(NamedTuple):
    """The values that one feature may change to. Keeping its value is always allowed."""

    words: str  # A description, in which {} stands for `asked`.
    sign: int = 0  # 1 if the value can only go up, and -1 if it can only go down.
    within: ColumnPredicate | None = None  # The condition that a new value must meet.
    asked: ColumnPredicate | None = None  # The same condition, as the user wrote it.


@dataclass(frozen=True)
class Limits:
    """The features that are fixed, and the directions of others, by their indices."""

    fixed: frozenset[int] = frozenset()
    directions: dict[int, Direction] = field(default_factory=dict)
    protected: frozenset[int] = frozenset()  # These are fixed, whatever a call asks for.

    def overridden(self, dataset: Dataset, fixed: Any, directions: Any) -> "Limits":
        """Apply the arguments of one call to these defaults.

        Each argument that is given replaces its own default. It also takes precedence over the
        other argument's default, for any column that both name.
        """
        held = self.fixed if fixed is None else features_named(dataset, "fixed", fixed)
        if directions is None:
            going = {f: way for f, way in self.directions.items() if f not in held}
        else:
            going = _read_directions(dataset, directions)
        if fixed is not None and (both := held.intersection(going)):
            raise ValueError(
                f"{dataset.columns[min(both)].name!r} is both in fixed and in directions. Take it "
                "out of one of them."
            )
        going = {f: way for f, way in going.items() if f not in self.protected}
        return Limits(held.difference(going) | self.protected, going, self.protected)

    def holds_still(self, dataset: Dataset, feature: int) -> bool:
        """Return whether a feature is fixed. An excluded one is, unless it has a direction."""
        return feature in self.fixed or not (dataset.offered[feature] or feature in self.directions)

    def allows(self, dataset: Dataset, feature: int, own: Any, new: Cells) -> Bools:
        """Return whether a feature may change from the key `own` to each of some values."""
        column, way = dataset.columns[feature], self.directions.get(feature)
        # No value may be removed. A one-hot set with no flag has a value: the dropped label.
        is_allowed = new.is_present | bool(column.source.dummies)
        if way and way.within:
            is_allowed &= column.keys_meet(way.within, new.keys)
        if way and way.sign and own is not None:  # A missing value has no direction.
            is_allowed &= new.keys > own if way.sign > 0 else new.keys < own
        return is_allowed & (not self.holds_still(dataset, feature))

    def in_words(self, dataset: Dataset, wording: Wording) -> tuple[str, ...]:
        named: dict[str, list[str]] = {}
        for index in sorted(dataset.index.values(), key=lambda index: index in self.directions):
            name = wording.name(dataset.columns[index].name)
            if way := self.directions.get(index):
                asked = wording.phrase(way.asked).removeprefix("is ") if way.asked else ""
                named.setdefault(way.words.format(asked), []).append(name)
            elif self.holds_still(dataset, index):
                named.setdefault("cannot change", []).append(name)
        return tuple(f"{join_words(names, 'and')} {words}" for words, names in named.items())


def features_named(dataset: Dataset, argument: str, names: Any) -> frozenset[int]:
    """Return the features that an argument's list of names stands for."""
    listed = check_list(argument, names, "column names")
    return frozenset(f for name in listed for f in _features(dataset, argument, name))


def protected_names(dataset: Dataset, given: Any) -> tuple[Hashable, ...]:
    """Name the protected features, and every group that has one."""
    features = features_named(dataset, "protected", given)
    names, columns = [dataset.columns[f].name for f in sorted(features)], dataset.table.names
    for group in dataset.feature_groups:
        # An ID or free text is no feature, but it can still be a reason.
        is_named = any(
            each in given for each in (group.name, *(columns[p] for p in group.positions))
        )
        names += [group.name] * (is_named or not features.isdisjoint(group.features))
    return tuple(dict.fromkeys(names))


def _features(dataset: Dataset, argument: str, name: Any) -> list[int]:
    """Return the features of a column, feature or group. A one-hot column stands for its set."""
    name, names = plain(name), dataset.table.names
    if isinstance(name, Hashable) and not isinstance(name, bool):
        if name in dataset.index:
            return [dataset.index[name]]
        if name in names or (isinstance(name, int) and 0 <= name < len(names)):
            place = names.index(name) if name in names else cast(int, name)
            return [i for i, column in enumerate(dataset.columns) if place in column.positions]
        for group in dataset.feature_groups:
            if group.name == name:
                return group.features
    raise ValueError(f"{argument} must name columns among {brief(list(names))}; got {brief(name)}.")


def _read_directions(dataset: Dataset, directions: Any) -> dict[int, Direction]:
    if not isinstance(directions, Mapping):
        raise TypeError(
            "directions must be a dict from columns to 'up', 'down', a (low, high) pair or a list "
            f"of labels; got {brief(directions)}."
        )
    read = {}
    for name, way in directions.items():
        if len(found := _features(dataset, "directions", name)) != 1:
            raise ValueError(
                f"directions must name single features, and {name!r} is "
                + ("a group. Name its columns." if found else "never changed, as it is kept out.")
            )
        column = dataset.columns[found[0]]
        labels = {dummy.column: dummy.label for dummy in column.source.dummies}
        if name in labels and name != column.name and str(way) in ("up", "down"):
            way = [each for each in labels.values() if (each == labels[name]) == (way == "up")]
        read[found[0]] = _read_direction(column, way)
    return read


def _read_direction(column: Column, way: Any) -> Direction:
    argument, labels = f"directions[{column.name!r}]", column.levels
    is_ordered = column.kind != "category"
    if str(way) in ("up", "down") and is_ordered:
        return Direction(f"can only go {way}", 1 if way == "up" else -1)
    if str(way) in ("up", "down") and set(labels or ()) <= {0, 1}:
        return Direction(f"can only go {way}", within=OneOf(column.name, [int(way == "up")]))
    # For an ordered category, a list of two means two labels, so only a tuple is a range.
    if is_ordered and isinstance(way, tuple if labels else tuple | list) and len(way) == 2:
        return _read_range(column, argument, *way)
    is_listed = isinstance(way, list | tuple | set | np.ndarray) and len(way) > 0
    if not is_listed or (labels is None and isinstance(way, tuple)):
        kinds = ("a list of its labels, which have no order", "'up', 'down' or a (low, high) pair")
        raise ValueError(f"{argument} must be {kinds[is_ordered]}; got {brief(way)}.")
    labels = labels or list(map(column.scale.value, column.distinct))
    if wrong := [label for label in way if is_missing(label) or plain(label) not in labels]:
        raise ValueError(f"{argument} must list values among {brief(labels)}; got {brief(wrong)}.")
    within = OneOf(column.name, list(way))
    return Direction("can only become {}", within=within, asked=within)


def _read_range(column: Column, argument: str, low: Any, high: Any) -> Direction:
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
