"""Values, shares and lists in words."""

import datetime as dt
import math
import re
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any

import pandas as pd

from anchors_widget._utils.values import is_missing, is_number

_NAMES_A_YEAR = re.compile(
    r"(?i)(?<!per[ _-])(year|yr)(?!s\b|s_|ly)|vintage|cohort|season|built|born"
)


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
    return format(number, ",f" if isinstance(number, Decimal) else ",d")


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


def format_cell(feature: Hashable, value: Any, digits: int | None = None) -> str:
    """Only a feature's name tells the year 2000 from the amount 2,000."""
    text = format_value(value, digits)
    is_year = is_number(value) and re.match(r"[12],\d{3}(?!,)", text)
    return text.replace(",", "") if is_year and _NAMES_A_YEAR.search(str(feature)) else text


def format_label(label: Hashable) -> str:
    """A row's index label, which is a name even if it is a number."""
    if isinstance(label, tuple):
        return ", ".join(map(format_label, label))
    return format_value(label) if isinstance(label, dt.datetime) else str(label)


def join_words(words: Sequence[str], conjunction: str) -> str:
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def percent(share: float | None, decimals: int = 1) -> str:
    """A share that reads 0% or 100% only if it is exactly that."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    for places in range(decimals, 3):
        if 0 < round(100 * share, places) < 100:
            return f"{share:.{places}%}"
    return "<0.01%" if share < 0.5 else ">99.99%"


def exact_percent(share: float) -> str:
    """A setting, such as the threshold, which must not be rounded."""
    return f"{round(100 * share, 4):g}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def one_in(share: float, noun: str) -> str:
    """A share as people say it: "about 1 row in 8", or "about 6 rows in 10"."""
    if share > 0.95:
        return f"nearly all {noun}s"
    if share > 0.55 or 0.36 < share < 0.45:
        return f"about {round(10 * share)} {noun}s in 10"
    return f"about 1 {noun} in {float(f'{1 / share:.2g}'):,.0f}"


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
