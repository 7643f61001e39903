"""Rounding numbers, and writing values, shares and lists as text.

All rounding for display goes through `_shortened`. It is told which other numbers are shown nearby,
and changes a number by less than half its distance to each of them. So rounding never changes the
order of two numbers, and never moves a number across a bound.
"""

import datetime as dt
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from functools import cache
from typing import Any

import pandas as pd

from anchors_widget._utils.values import as_decimal, is_missing, is_number, plain

_NAMES_A_YEAR = re.compile(
    r"(?i)(?<!per[ _-])(year|yr)(?!s\b|s_|ly)|vintage|cohort|season|built|born|founded"
)
# A number with at most this many decimals was probably recorded that way, so it is not rounded.
_TYPED_DECIMALS = 5
# Numbers of at least this size are printed with an exponent.
_HUGE = 10**15


def roundest(low: float, high: float) -> tuple[float, float]:
    """Return the roundest number from `low` to `high`, and the step that it is a multiple of.

    Steps are 1, 5, 10, 50 and so on, and a larger step is rounder.
    """
    if low <= 0 <= high:
        return 0.0, math.inf
    if high < 0:
        mirrored, size = roundest(-high, -low)
        return -mirrored, size
    start, end = Decimal(repr(low)), Decimal(repr(high))
    # The interval holds at most one multiple of a step that is wider than it, so start there.
    exponent = (end - start).adjusted() + 1 if end > start else end.adjusted()
    if (multiple := _first_multiple(start, exponent, 1)) <= end:
        return type(low)(multiple), _step_of(multiple)
    while True:
        exponent -= 1
        for digit in (5, 1):
            if (multiple := _first_multiple(start, exponent, digit)) <= end:
                return type(low)(multiple), digit * 10.0**exponent


def round_span(values: Iterable[float]) -> tuple[float, ...]:
    """Return round ends for an axis that holds some values. Empty if they are all equal."""
    finite = _finite(values)
    if not finite or (low := min(finite)) == (high := max(finite)):
        return ()
    step = _step(1, (high - low).adjusted())
    return float(math.floor(low / step) * step), float(math.ceil(high / step) * step)


def _first_multiple(start: Decimal, exponent: int, digit: int) -> Decimal:
    step = _step(digit, exponent)
    return (start / step).to_integral_value(ROUND_CEILING) * step


@cache
def _step(digit: int, exponent: int) -> Decimal:
    return Decimal(digit).scaleb(exponent)


def _step_of(number: Decimal) -> float:
    """Return the largest step, among 0.5, 1, 5, 10 and so on, that divides a number."""
    _, digits, exponent = number.normalize().as_tuple()
    return (5.0 if digits[-1] == 5 else 1.0) * 10.0 ** int(exponent)


def _shortened(
    exact: Decimal, decimals: int, bounds: Iterable[Any], among: Iterable[Any], away_from: Any
) -> Decimal:
    """Round to `decimals` places, or to more if needed to keep the order with nearby numbers."""
    mode = ROUND_HALF_EVEN
    neighbours = [*_finite(bounds), *(x for x in _finite([*among, away_from]) if x != exact)]
    for origin in _finite([away_from]):
        mode = ROUND_CEILING if exact > origin else ROUND_FLOOR
    gap = min((abs(exact - each) for each in neighbours), default=math.inf)
    for places in range(decimals, -int(exact.as_tuple().exponent)):
        near = exact.scaleb(places).to_integral_value(mode).scaleb(-places)
        if 2 * abs(near - exact) < gap:
            return near
    return exact


def _finite(values: Iterable[Any]) -> list[Decimal]:
    """Convert the finite numbers among some values to decimals, and drop the rest."""
    numbers = (Decimal(as_decimal(each)) for each in map(plain, values) if is_number(each))
    return [each for each in numbers if each.is_finite()]


def rounded(
    value: Any, *, bounds: Iterable[Any] = (), among: Iterable[Any] = (), away_from: Any = None
) -> Any:
    """Round a value for display. A number with many decimals keeps about four digits.

    Parameters
    ----------
    value
        Integers and non-numbers are returned unchanged. A tuple is rounded item by item.
    bounds
        Numbers that are printed in full, such as a rule's bounds. The result lies on the same side
        of each as the value does, or equals it if the value does.
    among
        Other numbers that are rounded with the same `among`. The results keep their order.
    away_from
        A number to round away from, so that a change from it is never understated.
    """
    if isinstance(value := plain(value), tuple):
        return tuple(map(rounded, value))
    if isinstance(value, int) or not (finite := _finite([value])):
        return value
    exact, size = finite[0], finite[0].adjusted()
    if abs(exact) >= _HUGE:
        decimals = 3 - size
    elif (scaled := exact.scaleb(_TYPED_DECIMALS)) == scaled.to_integral_value():
        return value
    else:
        decimals = max(3 - size, 0) if size >= 0 else 2 - size
    return type(value)(_shortened(exact, decimals, bounds, among, away_from))


def format_number(number: Any, digits: int | None = None) -> str:
    """Format a number in full, or rounded to `digits` significant digits."""
    if isinstance(number, float):
        if math.isinf(number):
            return "∞" if number > 0 else "-∞"
        if digits and math.isfinite(number):
            decimals = digits - 1 - (exact := Decimal(repr(float(number)))).adjusted()
            decimals = max(decimals, 0) if abs(exact) < _HUGE else decimals
            number = float(_shortened(exact, decimals, (), (), None))
        if number and not 1e-5 <= abs(number) < _HUGE:
            return repr(number)
        number = int(number) if number.is_integer() else Decimal(repr(number))
    return format(number, ",f" if isinstance(number, Decimal) else ",d")


def format_value(value: Any, digits: int | None = None) -> str:
    if is_missing(value):
        return "missing"
    if isinstance(value, str):
        # Quotes reveal outer spaces, and distinguish the text "missing" from a missing value.
        return f"“{value}”" if value != value.strip() or value in ("", "missing") else value
    if is_number(value):
        # A number that could be a year gets no thousands separator.
        text = format_number(value, digits)
        return text.replace(",", "") if re.fullmatch(r"(1,[89]|2,0)(?!00)\d\d", text) else text
    if isinstance(value, dt.datetime):
        return _format_moment(pd.Timestamp(value))
    if isinstance(value, dt.timedelta):
        return _format_duration(pd.Timedelta(value))
    return str(value)


def format_cell(feature: Hashable, value: Any, is_code: bool = False) -> str:
    """Format a value of a feature. A code or a year, unlike an amount, has no thousands separator.

    The feature's name also decides between 2000, a year, and 2,000.
    """
    text = format_value(value)
    is_code |= bool(re.match(r"[12],\d{3}(?!,)", text) and _NAMES_A_YEAR.search(str(feature)))
    return text.replace(",", "") if is_code and is_number(value) else text


def format_label(label: Hashable) -> str:
    """Format a row's index label. A numeric label gets no thousands separator."""
    if isinstance(label, tuple):
        return ", ".join(map(format_label, label))
    return format_value(label) if isinstance(label, dt.datetime) else str(label)


def join_words(words: Sequence[str], conjunction: str) -> str:
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def percent(
    share: float | None,
    decimals: int = 1,
    *,
    bounds: Iterable[float] = (),
    among: Iterable[float | None] = (),
    away_from: float | None = None,
) -> str:
    """Format a share as a percentage. The keyword arguments are those of `rounded`.

    The result is 0% or 100% only if the share is exactly that. The exception is an end of an
    interval, which is rounded outward with `away_from` and may reach either.
    """
    if share is None or not (finite := _finite([share])):
        return "–"
    ends = (0, 1) if away_from is None else ()
    near = _shortened(finite[0], decimals + 2, [*bounds, *ends], among, away_from).normalize()
    if near in (0, 1):
        return f"{near:.0%}"
    if 0 < min(near, 1 - near) < Decimal("0.0001"):
        return "<0.01%" if near < 0.5 else ">99.99%"
    return f"{near:.{max(decimals, -2 - int(near.as_tuple().exponent))}%}"


def exact_percent(share: float) -> str:
    """Format a setting, such as the threshold, as a percentage without rounding it."""
    return percent(share := round(share, 12), 0, bounds=[share])


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
