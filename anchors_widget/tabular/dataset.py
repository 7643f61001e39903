"""The data as features: which there are, which move together, and which may enter a rule."""

import copy
import os.path
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget.explaining.checks import brief, check_flag, check_list
from anchors_widget.rules.arrays import Ints
from anchors_widget.rules.evidence import Notice
from anchors_widget.rules.source import Dummy, Source, respell
from anchors_widget.rules.values import plain
from anchors_widget.tabular.column import Column
from anchors_widget.tabular.inference import infer_column
from anchors_widget.tabular.labelled import LabelColumn
from anchors_widget.tabular.tables import Table

REFERENCE_ROWS = 32_768  # cuts, histograms and associations come from this many at most


class Dataset:
    def __init__(
        self, table: Table, categorical: Any, exclude: Any, groups: Any, rng: np.random.Generator
    ) -> None:
        self.table = table
        self.reference = _reference_rows(table, rng)
        self.notices: list[Notice] = []
        self.columns: list[Column] = []
        self._positions = {name: position for position, name in enumerate(table.names)}
        named_groups = self._read_groups(groups)
        forced = self._read_categorical(categorical)
        names = [] if exclude is None else check_list("exclude", exclude, "column names")
        excluded = {
            position
            for name in names
            for position in named_groups.get(name) or [self._position("exclude", name)]
        }
        one_hot = [self._one_hot(name, members) for name, members in named_groups.items()]
        merged = {position: column for column in one_hot if column for position in column.positions}
        for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
            if position in merged:
                self.columns += [merged[position]] * (position == min(merged[position].positions))
                continue
            column, notice = infer_column(
                name, position, values, self.reference, forced.get(position)
            )
            self.columns += [column] if column else []
            self.notices += [notice] if notice and position not in excluded else []
        self.index = {column.name: index for index, column in enumerate(self.columns)}
        self.offered = np.array([not excluded & set(c.positions) for c in self.columns], dtype=bool)

        # Units are the sets of table columns that are always replaced from one donor row.
        self.unit_of = np.arange(len(table.names))
        for members in named_groups.values():
            self.unit_of[members] = members[0]
        slots: dict[int, list[int]] = {}
        for index, column in enumerate(self.columns):
            slots.setdefault(int(self.unit_of[column.positions[0]]), []).append(index)
        self.slots = [tuple(axes) for axes in slots.values()]

    def over(self, table: Table, rng: np.random.Generator) -> "Dataset":
        """The same features in other rows, such as held-out ones."""
        other = copy.copy(self)
        other.table, other.reference = table, _reference_rows(table, rng)
        other.columns = [
            column.over(_feature_values(table, column.source), other.reference)
            for column in self.columns
        ]
        return other

    def _position(self, argument: str, name: Any) -> int:
        name, width = plain(name), len(self.table.names)
        if isinstance(name, Hashable) and not isinstance(name, bool):
            if name in self._positions:
                return self._positions[name]
            if isinstance(name, int) and 0 <= name < width:
                return name
        raise ValueError(
            f"{argument} must list columns by name, {brief(list(self.table.names))}, or by "
            "position; "
            f"got {brief(name)}."
        )

    def _read_categorical(self, categorical: Any) -> dict[int, bool]:
        if not isinstance(categorical, Mapping):
            names = (
                []
                if categorical is None
                else check_list("categorical", categorical, "column names")
            )
            return {self._position("categorical", name): True for name in names}
        return {
            self._position("categorical", name): check_flag(f"categorical[{name!r}]", flag)
            for name, flag in categorical.items()
        }

    def _read_groups(self, groups: Any) -> dict[Hashable, list[int]]:
        if not isinstance(groups, Mapping):
            sets = [] if groups is None else check_list("groups", groups, "lists of column names")
            lists = [check_list("each of groups", members, "column names") for members in sets]
            groups = {}
            for members in lists:
                names = [str(self.table.names[self._position("groups", m)]) for m in members]
                stem = _common_stem(names).rstrip("_=:. -")
                groups[
                    stem
                    if stem and stem not in groups and stem not in self._positions
                    else "/".join(names)
                ] = members
        read = {
            name: [
                self._position("groups", m)
                for m in check_list(f"groups[{name!r}]", members, "column names")
            ]
            for name, members in groups.items()
        }
        members = [position for group in read.values() for position in group]
        if repeated := [self.table.names[p] for p in members if members.count(p) > 1]:
            raise ValueError(f"groups must not overlap; {repeated[0]!r} is listed more than once.")
        return {name: group for name, group in read.items() if group}

    def _one_hot(self, name: Hashable, members: list[int]) -> Column | None:
        """One feature in place of a group whose columns are flags, at most one set in any row."""
        columns = [self.table.columns[position] for position in members]
        if len(members) < 2 or not all(
            column.isin([0, 1, False, True]).all() for column in columns
        ):
            return None
        if sum(column.to_numpy(dtype=np.int16) for column in columns).max() > 1:  # type: ignore[union-attr]
            return None
        if self._positions.get(name, members[0]) not in members:
            raise ValueError(
                f"A one-hot group needs a name of its own; {name!r} is another column's."
            )
        names = [self.table.names[position] for position in members]
        stem = _common_stem([str(column) for column in names])
        labels = [str(column).removeprefix(stem) or str(column) for column in names]
        source = Source(dummies=tuple(map(Dummy, labels, names, members)))
        return LabelColumn(name, _feature_values(self.table, source), source, self.reference)


def feature_value(column: Column, row: Sequence[Any]) -> Any:
    """A feature's value in the explained row."""
    source = column.source
    if source.position is None:
        chosen = [dummy for dummy in source.dummies if row[dummy.position] in (1, True)]
        if len(chosen) > 1:
            raise ValueError(
                f"The row must set at most one column of the one-hot group {column.name!r}; "
                f"it sets {brief([dummy.column for dummy in chosen])}."
            )
        return chosen[0].label if chosen else None
    value = row[source.position]
    if source.spelling is None or (source.spelling == "objects" and isinstance(value, int | float)):
        return value
    return plain(source.read({column.name: value}, column.name).iloc[0])


def _feature_values(table: Table, source: Source) -> "pd.Series[Any]":
    if source.position is not None:
        return respell(table.columns[source.position], source.spelling)
    flags = {dummy.column: table.columns[dummy.position].to_numpy() for dummy in source.dummies}
    return source.read(pd.DataFrame(flags), None)


def _reference_rows(table: Table, rng: np.random.Generator) -> Ints:
    return rng.choice(table.size, min(table.size, REFERENCE_ROWS), replace=False)


def _common_stem(names: list[str]) -> str:
    """The start that dummy columns share, up to its last separator: "colour_"."""
    shared = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return shared[: max(shared.rfind(mark) for mark in "_=:. -") + 1]
