"""Writing predicates in the language of `DataFrame.query`."""

import datetime as dt
import keyword
import math
import re
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pandas as pd

from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range
from anchors_widget.rules.source import TEXT_DATE, TEXT_NUMBERS

_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
# This query selects every row under any kind of index, which a bare True does not.
EVERY_ROW = "~index.isin([])"


def write_query(predicate: ColumnPredicate) -> str:
    """Write one condition as a query."""
    if predicate.source.dummies:
        return _dummies_query(predicate)
    column = _column(predicate)
    if isinstance(predicate, Missing):
        return f"{column}.notna()" if predicate.negated else f"{column}.isna()"
    if isinstance(predicate, Range):
        test = " and ".join(_comparison(column, *pair) for pair in predicate.comparisons())
    else:
        assert isinstance(predicate, OneOf | NoneOf)
        test = _membership(column, predicate.values)
        if isinstance(predicate, NoneOf):
            return f"~{test}" if predicate.or_missing else f"~{test} and {column}.notna()"
        if len(predicate.values) == 1 and isinstance(predicate.values[0], str):
            test = f"{column} == {_literal(predicate.values[0])}"
    return f"({test} or {column}.isna())" if predicate.or_missing else test


def _column(predicate: ColumnPredicate) -> str:
    """Write an expression for a column's values, converted as `Source.read` converts them."""
    name, spelling = _name(predicate.feature), predicate.source.spelling
    if spelling == "objects":
        return f"{name}.where({name}.notna()).astype('float')"
    if spelling == "dates":
        return f"{name}.astype('datetime64[us]')"
    if spelling == "durations":
        return f"{name}.where({name}.notna(), None).astype('timedelta64[us]')"
    if spelling == "date_text":
        return f"{_extract(name, TEXT_DATE)}.astype('datetime64[us]')"
    if spelling:
        pattern, edits = TEXT_NUMBERS[spelling]
        edited = "".join(f".str.replace({old!r}, {new!r})" for old, new in edits)
        return f"{_extract(name, pattern)}{edited}.astype('float')"
    dtype = predicate.source.compared_as
    return f"{name}.astype({dtype!r})" if dtype else name


def _extract(name: str, pattern: str) -> str:
    return f"{name}.astype('string').str.extract({pattern!r}, expand=False)"


def _comparison(column: str, operator: str, bound: Any) -> str:
    if isinstance(bound, dt.date | dt.timedelta) or column.endswith(")"):
        # Unlike an operator, a method parses text as a date and keeps a cast under both engines.
        return f"{column}.{operator}({_literal(bound)})"
    return f"{column} {_SIGNS[operator]} {_literal(bound)}"


def _membership(column: str, values: Sequence[Any]) -> str:
    if column.endswith(("'float32')", "'float16')")):  # isin would compare in double precision
        return "(" + " or ".join(f"{column}.eq({_literal(value)})" for value in values) + ")"
    if not all(isinstance(value, str | bytes | int | float) for value in values):
        # Such values have no literal, so they are compared as they print.
        zoned = column.endswith("UTC]')")
        texts = [str(pd.Timestamp(value).tz_convert("UTC") if zoned else value) for value in values]
        column, values = f"{column}.astype('object').astype('string')", texts
    return f"{column}.isin([{', '.join(map(_literal, values))}])"


def _dummies_query(predicate: ColumnPredicate) -> str:
    """Write a condition on a one-hot set in terms of its 0/1 columns."""

    def any_set(wanted: Sequence[Any] | None) -> str:
        chosen = [d for d in predicate.source.dummies if wanted is None or d.label in wanted]
        flags = " or ".join(f"{_name(dummy.column)} == 1" for dummy in chosen)
        return f"({flags or f'~({EVERY_ROW})'})"

    if isinstance(predicate, Missing):
        return any_set(None) if predicate.negated else f"~{any_set(None)}"
    assert isinstance(predicate, OneOf | NoneOf)
    if isinstance(predicate, OneOf):
        test = any_set(predicate.values)
        return f"({test} or ~{any_set(None)})" if predicate.or_missing else test
    test = f"~{any_set(predicate.values)}"
    return test if predicate.or_missing else f"{test} and {any_set(None)}"


def _literal(value: Any) -> str:
    if isinstance(value, dt.date | dt.timedelta):
        return repr(str(value))
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    # Escape backticks, which pandas treats as quotes even inside a string. Also escape a semicolon
    # before a symbol, which could start a spreadsheet formula in a CSV file.
    return re.sub(r";(?= *[^\w '\"])", r"\\x3b", repr(value)).replace("`", r"\x60")


@lru_cache(maxsize=1024, typed=True)
def _name(name: Hashable) -> str:
    if isinstance(name, str):
        bare = name.isidentifier() and not keyword.iskeyword(name)
        # A name that contains a backtick could close its own quotes and be run as code.
        if bare or "`" not in name:
            written = name if bare else f"`{name}`"
            if _pandas_finds(name, written):
                return written
    raise ValueError(
        f"DataFrame.query cannot refer to the column {name!r}. "
        "Use rows[rule.matches(rows)], or rename the column."
    )


def _pandas_finds(name: str, written: str) -> bool:
    # Which names work differs between pandas versions, so ask the one installed.
    if not name.isprintable():
        return False
    try:
        found = pd.DataFrame({name: [0, 1]}).query(f"{written} > 0 and {written}.notna()")
    except Exception:
        return False
    return list(found.index) == [1]
