"""One cell of a user's table: as a plain Python value, and as text."""

import datetime as dt
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_ORDINARY = frozenset({bool, int, float, str, type(None)})


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or value is pd.NA or value is pd.NaT


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def plain(value: Any) -> Any:
    """Replace a numpy scalar by the Python or pandas value that means the same."""
    if type(value) in _ORDINARY:
        return value
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    if isinstance(value, np.float32 | np.float16 | np.longdouble):
        return float(str(value))  # 0.6, where .item() gives 0.6000000238418579
    return value.item() if isinstance(value, np.generic) else value


def format_number(number: Any, digits: int | None = None) -> str:
    """Print a number in full, or cut to `digits` significant ones where only its size matters."""
    if isinstance(number, float):
        if math.isinf(number):
            return "∞" if number > 0 else "-∞"
        if digits and abs(number) < 1e15:
            whole_digits = len(str(int(abs(number))))
            number = float(f"{number:.{max(digits, whole_digits)}g}")
        if number and not 1e-5 <= abs(number) < 1e15:
            return f"{number:.{digits}g}" if digits else repr(number)
        number = int(number) if number.is_integer() else Decimal(repr(number))
    grouping = "" if 1000 <= number < 2100 else ","  # what could be a year reads as one
    return format(number, grouping + ("f" if isinstance(number, Decimal) else "d"))


def format_value(value: Any, digits: int | None = None) -> str:
    if is_missing(value):
        return "missing"
    if isinstance(value, str):
        # Quotes show what would otherwise be invisible, or be taken for an empty cell.
        return f"“{value}”" if value != value.strip() or value in ("", "missing") else value
    if is_number(value):
        return format_number(value, digits)
    if isinstance(value, dt.datetime):
        return _format_moment(pd.Timestamp(value))
    if isinstance(value, dt.timedelta):
        return _format_duration(pd.Timedelta(value))
    return str(value)


def join_words(words: Sequence[str], conjunction: str) -> str:
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def _format_moment(moment: pd.Timestamp) -> str:
    text = moment.tz_localize(None).isoformat(sep=" ").removesuffix(" 00:00:00")
    if text.count(":") == 2:
        text = text.removesuffix(":00")
    return f"{text} {moment.tzname()}" if moment.tzinfo else text


def _format_duration(duration: pd.Timedelta) -> str:
    if duration < pd.Timedelta(0):
        return "-" + _format_duration(-duration)
    days, hours, minutes, *_ = duration.components
    seconds = (duration - duration.floor("min")) / pd.Timedelta(seconds=1)
    parts = zip((days, hours, minutes, seconds), ("d", "h", "min", "s"), strict=True)
    return " ".join(f"{format_number(size)} {unit}" for size, unit in parts if size) or "0 s"
