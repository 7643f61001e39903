"""A rule: predicates joined by AND."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from anchors_widget._utils.types import Bools
from anchors_widget.rules.parse import NO_CONDITION, parse_predicates
from anchors_widget.rules.predicates import ColumnPredicate, Predicate, meaning, phrases
from anchors_widget.rules.query import EVERY_ROW, write_query
from anchors_widget.rules.source import count_rows


class Rule(Sequence[Predicate]):
    """Conditions that must all hold, at most one for each feature.

    Parameters
    ----------
    *conditions : str, predicate, or an iterable of them
        Text uses the comparisons of `DataFrame.query`, plus "is missing". A printed rule is read
        as the same rule, or is refused.

    Examples
    --------
    >>> rule = Rule("30 < age <= 40 and housing in ['rent', 'other']")
    >>> print(rule)
    age > 30 and ≤ 40 AND housing is rent or other
    >>> rule.matches({"age": 35, "housing": "rent"}).tolist()
    [True]
    """

    def __init__(self, *conditions: str | Predicate | Iterable[str | Predicate]) -> None:
        self._predicates = tuple(_flatten(conditions))
        if len(set(self.features)) < len(self):
            repeated = Counter(self.features).most_common(1)[0][0]
            raise ValueError(
                f"A rule has at most one condition for each feature; {repeated!r} has more."
            )

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(predicate.feature for predicate in self._predicates)

    def matches(self, rows: Any) -> Bools:
        """Say, for each row, whether it meets every condition."""
        if not self:
            return np.ones(count_rows(rows), dtype=bool)
        meets: Bools = np.logical_and.reduce([predicate.matches(rows) for predicate in self])
        return meets

    def to_query(self) -> str:
        """The rule as an expression for `DataFrame.query`.

        Raises
        ------
        ValueError
            If pandas has no way to name one of the columns, or the rule is not about a table.
        """
        tabular = [predicate for predicate in self if isinstance(predicate, ColumnPredicate)]
        if len(tabular) < len(self):
            raise ValueError("Only a rule about the columns of a table can be a pandas query.")
        return " and ".join(map(write_query, tabular)) or EVERY_ROW

    @overload
    def __getitem__(self, index: int) -> Predicate: ...
    @overload
    def __getitem__(self, index: slice) -> "Rule": ...
    def __getitem__(self, index: int | slice) -> "Predicate | Rule":
        return (
            Rule(self._predicates[index]) if isinstance(index, slice) else self._predicates[index]
        )

    def __iter__(self) -> Iterator[Predicate]:
        return iter(self._predicates)

    def __len__(self) -> int:
        return len(self._predicates)

    def __eq__(self, other: object) -> bool:
        """Rules with the same conditions are equal in any order."""
        return isinstance(other, Rule) and set(map(meaning, self)) == set(map(meaning, other))

    def __hash__(self) -> int:
        return hash(frozenset(map(meaning, self)))

    def __str__(self) -> str:
        return " AND ".join(phrases(self)) or NO_CONDITION

    def __repr__(self) -> str:
        return f"<Rule: {self}>"


def _flatten(conditions: Iterable[Any]) -> Iterable[Predicate]:
    for condition in conditions:
        if isinstance(condition, Predicate):
            yield condition
        elif isinstance(condition, str):
            yield from parse_predicates(condition)
        elif isinstance(condition, Iterable) and not isinstance(condition, dict | bytes):
            yield from _flatten(condition)
        else:
            raise TypeError(
                "A rule is made of text such as 'age > 30', or of predicates such as "
                f"Range('age', low=30); got {condition!r}."
            )
