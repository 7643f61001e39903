"""Writing predicates in the language of `DataFrame.query`."""

import datetime as dt
import keyword
import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pandas as pd

from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range
from anchors_widget.rules.source import TEXT_DATE, TEXT_NUMBERS, Dummy

_SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
# This query selects every row under any kind of index, which a bare True does not.
EVERY_ROW = "~index.isin([])"


def write_query(predicate: ColumnPredicate) -> str:
    """Write one condition as a query."""
    listed = predicate.values if isinstance(predicate, OneOf | NoneOf) else ()
    if dummies := predicate.source.dummies:
        present, test = _any_set(dummies), _any_set([d for d in dummies if d.label in listed])
        missing = f"~{present}"
    else:
        column = _column(predicate)
        present, missing = f"{column}.notna()", f"{column}.isna()"
        test = _membership(column, listed)
        if isinstance(predicate, Range):
            test = " and ".join(_comparison(column, *pair) for pair in predicate.comparisons())
        elif isinstance(predicate, OneOf) and len(listed) == 1 and isinstance(listed[0], str):
            test = f"{column} == {_literal(listed[0])}"
    if isinstance(predicate, Missing):
        return present if predicate.negated else missing
    if isinstance(predicate, NoneOf):
        return f"~{test}" if predicate.or_missing else f"~{test} and {present}"
    return f"({test} or {missing})" if predicate.or_missing else test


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


def _any_set(dummies: Sequence[Dummy]) -> str:
    """Write the test that one of some columns of a one-hot set is 1."""
    flags = " or ".join(f"{_name(dummy.column)} == 1" for dummy in dummies)
    return f"({flags or f'~({EVERY_ROW})'})"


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
    # A name that contains a backtick could close its own quotes and be run as code.
    if isinstance(name, str) and name.isprintable() and "`" not in name:
        written = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
        # Which names work differs between pandas versions, so ask the one installed.
        with suppress(Exception):
            found = pd.DataFrame({name: [0, 1]}).query(f"{written} > 0 and {written}.notna()")
            if list(found.index) == [1]:
                return written
    raise ValueError(
        f"DataFrame.query cannot refer to the column {name!r}. "
        "Use rows[rule.matches(rows)], or rename the column."
    )
