"""Reading the options that name columns: `groups`, `categorical` and `exclude`."""

import os.path
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from anchors_widget._utils.validation import brief, check_flag, check_list
from anchors_widget._utils.values import plain

_SEPARATORS = "_=:. -"


class ColumnOptions:
    """The options, with each column as its position."""

    def __init__(
        self, names: Sequence[Hashable], categorical: Any, exclude: Any, groups: Any
    ) -> None:
        self._names = names
        self.positions = {name: position for position, name in enumerate(names)}
        self.groups: dict[Hashable, list[int]] = {}
        self._read_groups(groups)
        self.categorical = self._read_categorical(categorical)
        self.excluded = self._read_exclude(exclude)

    def _position(self, argument: str, name: Any) -> int:
        name = plain(name)
        if isinstance(name, Hashable) and not isinstance(name, bool):
            if name in self.positions:
                return self.positions[name]
            if isinstance(name, int) and 0 <= name < len(self._names):
                return name
        raise ValueError(
            f"{argument} must list columns by name, {brief(list(self._names))}, or by position; "
            f"got {brief(name)}."
        )

    def _positions(self, argument: str, names: Any) -> list[int]:
        listed = [] if names is None else check_list(argument, names, "column names")
        return [self._position(argument, name) for name in listed]

    def _read_exclude(self, exclude: Any) -> set[int]:
        excluded: set[int] = set()
        for name in [] if exclude is None else check_list("exclude", exclude, "column names"):
            is_group = isinstance(name, Hashable) and name in self.groups
            excluded.update(self.groups[name] if is_group else [self._position("exclude", name)])
        return excluded

    def _read_categorical(self, categorical: Any) -> dict[int, bool]:
        if not isinstance(categorical, Mapping):
            return dict.fromkeys(self._positions("categorical", categorical), True)
        return {
            self._position("categorical", name): check_flag(f"categorical[{name!r}]", flag)
            for name, flag in categorical.items()
        }

    def add_group(self, positions: list[int]) -> None:
        """It is named by the start that its columns' names share, or else by those names."""
        names = [str(self._names[position]) for position in positions]
        stem = common_stem(names).rstrip(_SEPARATORS)
        is_free = stem and stem not in self.groups and stem not in self.positions
        self.groups[stem if is_free else "/".join(names)] = positions

    def _read_groups(self, groups: Any) -> None:
        if isinstance(groups, Mapping):
            for name, members in groups.items():
                self.groups[name] = self._positions(f"groups[{name!r}]", members)
        elif groups is not None:
            for members in check_list("groups", groups, "lists of column names"):
                self.add_group(self._positions("each of groups", members))
        listed = Counter(position for group in self.groups.values() for position in group)
        if repeated := [self._names[position] for position, times in listed.items() if times > 1]:
            raise ValueError(f"groups must not overlap; {repeated[0]!r} is listed more than once.")
        self.groups = {name: group for name, group in self.groups.items() if group}


def common_stem(names: list[str]) -> str:
    """The start that dummy columns share, up to its last separator: "colour_"."""
    shared = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return shared[: max(shared.rfind(mark) for mark in _SEPARATORS) + 1]
