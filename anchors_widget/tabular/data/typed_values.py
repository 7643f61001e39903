"""Values between text and their column's type: those that a person typed, and made-up ones."""

import datetime as dt
import re
from decimal import Decimal
from typing import Any

import pandas as pd

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.values import as_datetimes, as_decimal, is_missing
from anchors_widget.rules.source import Spelling, respell
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.scales import LevelScale, as_duration

_EXAMPLES = {
    "date": "a date such as 2024-03-31",
    "duration": "a duration with its unit, such as 3 days or 90 min",
    "number": "a number",
    "integer": "a number",
}
_NUMBER = re.compile(r"[-+]?(?:[\d.,][\d., \xa0]*)?\d(?:[eE][-+]?\d+)?")


def parse_value(column: Column, text: str) -> Any:
    """Text as a value of a column's kind. Empty text is a missing value."""
    if not text.strip():
        return None
    if isinstance(column, CategoricalColumn):
        return _label(column, column.levels, text)
    assert isinstance(column, OrderedColumn)
    if isinstance(column.scale, LevelScale):
        return _label(column, column.scale.levels, text)
    try:
        if column.kind == "duration":
            return as_duration(text)
        if column.kind == "date":  # ISO only, as 01/02/2024 could be either month
            (moment,) = as_datetimes(pd.Series([text])).dropna()
            return column.scale.value(column.scale.key(moment))
        if text.strip().lstrip("-").isdecimal():
            return int(text)
        number = float(respell(pd.Series([text]), "decimal_point").iloc[0])
        if number == number:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{column.name} takes {_EXAMPLES[column.kind]}; got “{text:.60}”.")


def spelled_like(value: Any, example: Any, spelling: Spelling | None) -> Any:
    """A number or date in the type and format of `example`, which is a cell of its column."""
    if isinstance(value, str) or is_missing(value) or spelling in (None, "durations"):
        return value
    if spelling == "dates":
        return value if isinstance(example, dt.datetime) else pd.Timestamp(value).date()
    if spelling == "date_text":
        return _date_like(pd.Timestamp(value), str(example))
    if spelling == "objects" and not isinstance(example, Decimal):
        return int(value) if isinstance(example, int) and value % 1 == 0 else value
    text = _number_like(value, str(example), "," if spelling == "decimal_comma" else ".")
    return Decimal(text) if spelling == "objects" else text


def _date_like(moment: pd.Timestamp, example: str) -> str:
    digits, places = (
        moment.strftime("%Y%m%d%H%M%S%f").ljust(30, "0"),
        sum(map(str.isdigit, example)),
    )
    if places < 8 or digits[places:].strip("0"):  # the example has no room for it
        return str(moment).removesuffix(" 00:00:00").replace("-", "/" if "/" in example else "-")
    unused = iter(digits)
    return re.sub(r"\d", lambda _: next(unused), example)


def _number_like(value: Any, example: str, point: str) -> str:
    """With the example's signs around it, its thousands separator, and at least its decimals."""
    found, number = _NUMBER.search(example), Decimal(as_decimal(value)).normalize()
    whole, _, decimals = (found[0] if found else "").partition(point)
    places = max(len(decimals), len(f"{number:f}".partition(".")[2]))
    separator = next((mark for mark in whole if mark in "., \xa0"), "")
    text = f"{number:,.{places}f}".translate({ord(","): separator, ord("."): point})
    return example.replace(found[0], text, 1) if found else text


def _label(column: Column, levels: list[Any], text: str) -> Any:
    def shown(value: Any) -> str:
        return format_value(value).strip().casefold()

    for same in (str, shown, lambda value: shown(value).replace(",", "")):
        for level in levels:
            if same(level) == same(text):
                return level
    raise ValueError(f"{column.name} takes one of its labels in the data; got “{text:.60}”.")
