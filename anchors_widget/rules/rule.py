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
    """A sequence of conditions that must all hold, with at most one for each feature.

    Each condition is a predicate with a `feature` and a `matches(rows)` method. For a table it is a
    `Range`, `OneOf`, `NoneOf` or `Missing`. For a text it has a `word`, the word's `position`, and
    `any_case`, which says whether capitals are ignored. For an image it has a `mask`. Rules with
    the same conditions are equal in any order, and a slice of a rule is a rule.

    Parameters
    ----------
    *conditions : str, predicate, or an iterable of them
        Text uses the comparisons of `DataFrame.query`, plus "is missing". It is parsed and never
        run. It may have 5,000 characters, or 100,000 with its lists and quoted labels.

    Attributes
    ----------
    features : tuple
        The feature of each condition, in order.

    Notes
    -----
    `Rule(str(rule))` either equals `rule` or raises `ValueError`, as it does for a date or for a
    name of several words. To store any rule, pickle it.

    A printed rule puts an ambiguous label in quotes, as in `housing is “rent or own”`, and an
    ambiguous name in backticks. A value with no text form, such as a tuple, prints as `⟨(1, 2)⟩`.

    Examples
    --------
    >>> rule = Rule("30 < age <= 40 and housing in ['rent', 'other']")
    >>> print(rule)
    age > 30 and ≤ 40 AND housing is rent or other
    >>> import anchors_widget as aw
    >>> rule == Rule(aw.Range("age", 30, 40), aw.OneOf("housing", ["rent", "other"]))
    True
    >>> rule == Rule(str(rule))
    True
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
        """The feature of each condition, in order."""
        return tuple(predicate.feature for predicate in self._predicates)

    def matches(self, rows: Any) -> Bools:
        """Test which rows meet every condition.

        Parameters
        ----------
        rows : data frame, array, Series, dict, or list of rows
            One row or many. A rule about a text or an image takes texts or images.

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
            True for each row that meets the rule.

        Examples
        --------
        >>> Rule("age > 30").matches({"age": [25, 35]}).tolist()
        [False, True]
        """
        if not self:
            return np.ones(count_rows(rows), dtype=bool)
        meets: Bools = np.logical_and.reduce([predicate.matches(rows) for predicate in self])
        return meets

    def to_query(self) -> str:
        """Write the rule as an expression for `DataFrame.query`.

        Returns
        -------
        str
            An expression that selects the same rows as `matches`.

        Raises
        ------
        ValueError
            If pandas has no way to name one of the columns, or the rule is not about a table.

        Notes
        -----
        On a column of `Decimal`, `matches` takes `v <= 1.2` to include 1.2, but pandas does not. To
        query such a column, use the rule that `explain` or `evaluate` returns, which knows how the
        column is stored.

        Examples
        --------
        >>> Rule("30 < age <= 40").to_query()
        'age > 30 and age <= 40'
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
        found = self._predicates[index]
        return Rule(found) if isinstance(found, tuple) else found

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
