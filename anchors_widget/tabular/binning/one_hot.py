"""Recognising the columns that one-hot encode a category, as `pd.get_dummies` makes them."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Bools
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate
from anchors_widget.rules.source import equals_flag
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.frames.tables import Table

_SEPARATOR = re.compile(r"[_=:. -]")
_FIRST_ROWS = 64  # that are looked at before the whole column is
# Rows that would have two flags set if the flags were unrelated. To see none is then no chance.
_OVERLAP, _OVERLAP_BY_NAME = 15, 4


def flags_of(table: Table, position: int) -> Bools | None:
    """A column's cells as booleans. None unless every one is 0 or 1."""
    column = table.columns[position]
    for cells in (column.head(_FIRST_ROWS), column):
        is_set = equals_flag(cells, True)
        if not (is_set | equals_flag(cells, False)).all():
            return None
    return is_set


def find_one_hot_sets(table: Table, skipped: Collection[int]) -> Iterator[list[int]]:
    """The positions of each set of flags whose names start alike, or that stand side by side."""
    numeric = (
        p for p, dtype in enumerate(table.dtypes) if dtype.kind in "iufb" and p not in skipped
    )
    flags = {p: found for p in numeric if (found := flags_of(table, p)) is not None}
    by_prefix: dict[str, list[int]] = {}
    for position in flags:
        for prefix in _prefixes(table.names[position]):
            by_prefix.setdefault(prefix, []).append(position)

    def candidates() -> Iterator[tuple[list[int], float]]:
        """The surest first, each with the overlap that it must fall short of."""
        yield from ((run, _OVERLAP_BY_NAME) for run, is_complete in _runs(flags) if is_complete)
        yield from ((by_prefix[each], _OVERLAP_BY_NAME) for each in sorted(by_prefix, key=len))
        # Two flags with unrelated names may merely exclude each other.
        yield from ((run, _OVERLAP) for run, _ in _runs(flags) if len(run) > 2)

    for members, least_overlap in candidates():
        members = [position for position in members if position in flags]
        if _is_one_hot([flags[position] for position in members], least_overlap):
            yield members
            for position in members:
                del flags[position]


def _runs(flags: dict[int, Bools]) -> list[tuple[list[int], bool]]:
    """Neighbouring flags of which no row has two, and whether every row has one."""
    runs: list[tuple[list[int], Bools]] = []
    for position, flag in flags.items():
        if not runs or runs[-1][0][-1] != position - 1 or (runs[-1][1] & flag).any():
            runs.append(([], np.zeros_like(flag)))
        runs[-1][0].append(position)
        runs[-1][1][flag] = True
    return [(run, bool(taken.all())) for run, taken in runs]


def on_one_hot_sets(columns: Sequence[Column], rule: Iterable[Predicate]) -> list[Predicate]:
    """Conditions on single flags, as in "housing_rent == 1", become one on their set's labels."""
    sets = {
        dummy.column: (column, dummy.label) for column in columns for dummy in column.source.dummies
    }
    conditions: dict[Hashable, Predicate] = {}
    for condition in rule:
        if condition.feature not in sets or any(condition.feature == c.name for c in columns):
            conditions[condition.feature] = condition
            continue
        column, label = sets[condition.feature]
        may_be_unset, may_be_set = condition.matches(pd.DataFrame({condition.feature: [0, 1]}))
        before = conditions.get(column.name)
        if not may_be_unset:
            conditions[column.name] = OneOf(column.name, [label])
        elif not may_be_set and not isinstance(before, OneOf):
            labels = [*getattr(before, "values", ()), label]
            conditions[column.name] = NoneOf(column.name, labels, or_missing=True)
    return list(conditions.values())


def _prefixes(name: Hashable) -> list[str]:
    return [str(name)[: found.end()] for found in _SEPARATOR.finditer(str(name))]


def _is_one_hot(flags: list[Bools], least_overlap: float) -> bool:
    """No row has two of them, though many would by chance. A row may have none."""
    if len(flags) < 2 or np.sum(flags, axis=0).max() > 1:
        return False
    counts = np.sum(flags, axis=1, dtype=float)
    return bool((counts.sum() ** 2 - counts @ counts) / (2 * len(flags[0])) >= least_overlap)
