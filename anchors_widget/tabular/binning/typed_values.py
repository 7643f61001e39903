"""Values that a person typed."""

import datetime as dt
from typing import Any

import pandas as pd

from anchors_widget._utils.dates import as_datetimes
from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.values import is_missing
from anchors_widget.rules.source import Spelling, respell
from anchors_widget.tabular.binning.categorical import CategoricalColumn
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.binning.scales import LevelScale, as_duration

_EXAMPLES = {
    "date": "a date such as 2024-03-31",
    "duration": "a duration with its unit, such as 3 days or 90 min",
    "number": "a number",
    "integer": "a number",
}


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
    """A number or date as a column that holds them as text would spell it."""
    if isinstance(value, str) or is_missing(value) or spelling in (None, "objects", "durations"):
        return value
    if spelling == "date_text":
        return (
            str(value).removesuffix(" 00:00:00").replace("-", "/" if "/" in str(example) else "-")
        )
    if spelling == "dates":
        return value if isinstance(example, dt.datetime) else pd.Timestamp(value).date()
    return str(value).replace(".", "," if spelling == "decimal_comma" else ".")


def _label(column: Column, levels: list[Any], text: str) -> Any:
    def shown(value: Any) -> str:
        return format_value(value).strip().casefold()

    for same in (str, shown, lambda value: shown(value).replace(",", "")):
        for level in levels:
            if same(level) == same(text):
                return level
    raise ValueError(f"{column.name} takes one of its labels in the data; got “{text:.60}”.")
