"""Ordered values as plain numbers, and the round values at which a column is cut.

A `Scale` maps a column's values to numbers that we call keys, such as dates to nanoseconds. It also
knows which keys are round, such as the first day of a month. `cuts_for` uses it to choose the bins.
"""

import math
import re
from collections.abc import Callable, Iterable
from datetime import tzinfo
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import roundest
from anchors_widget._utils.privacy import is_round
from anchors_widget._utils.types import Array
from anchors_widget._utils.values import plain
from anchors_widget.results.display_data import Kind

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# 9999-12-31 in seconds. Databases use this date for "never".
_LAST_DAY = 253_402_214_400
# A step is round if the dates span at most this many of it, so a day is round within 200 days.
_ROUND_STEPS_IN_SPREAD = 200

# In a column with at most this many distinct values, each value gets its own bin.
_EVERY_GAP = 110
# Otherwise we cut near these quantiles of the rows, which are denser in the tails.
_TAIL = np.array([0.0005, 0.001, 0.002, 0.004, 0.007, 0.011])
_BY_ROWS = np.concatenate([_TAIL, np.linspace(0, 1, 65), 1 - _TAIL])
# We also cut near these quantiles of the distinct values, in case one value fills most rows.
_BY_VALUES = np.linspace(0, 1, 25)

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]
# Says whether a key is public, given the key and the step that it is a multiple of.
MayShow: TypeAlias = Callable[[Any, float], bool]


class Scale:
    """The scale of integers. Subclasses map other values to keys, and define what is round."""

    kind: Kind = "integer"
    levels: list[Any] | None = None
    most: float = math.inf  # The greatest key that has a value.

    def key(self, value: Any) -> Any:
        if not isinstance(value, int | float | Decimal):
            raise TypeError(value)
        return float(value) if isinstance(value, Decimal) else value

    def value(self, key: Any) -> Any:
        return plain(key)

    def before(self, key: Any) -> Any:
        """Return the greatest key that is less than this one."""
        return key - 1

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        """Return the roundest key from `low` to `high`, and the step that it is a multiple of."""
        key, step = roundest(int(low), int(high))
        return int(key), step

    def is_round(self, key: Any, step: float, spread: float, is_in_data: bool) -> bool:
        """Return whether a key has few enough significant digits to be public.

        If no row has the key, we count digits relative to the column's `spread`. This allows useful
        cuts in a column such as latitude, whose values all share their first digits.
        """
        return is_round(step, min(abs(float(key)), math.inf if is_in_data else spread))


class FloatScale(Scale):
    kind: Kind = "number"

    def __init__(self, dtype: "np.dtype[Any]") -> None:
        self._type = dtype.type
        self.most = float(np.finfo(dtype).max)

    def key(self, value: Any) -> Any:
        # Convert to the column's precision, as pandas does when it compares with a number.
        with np.errstate(over="ignore"):
            return self._type(super().key(value))

    def before(self, key: Any) -> Any:
        with np.errstate(under="ignore"):
            return np.nextafter(self._type(key), self._type(-np.inf))

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        value, step = roundest(self._held(low), self._held(high))
        return self._type(value), step

    def _held(self, end: Any) -> Any:
        """Round an end of an interval to the column's precision, so that the ends cannot cross."""
        if not -self.most <= (end := float(end)) <= self.most:
            end = math.copysign(self.most, end)
        return end if self._type is np.float64 else plain(self._type(end))


def as_duration(value: Any) -> pd.Timedelta:
    """Parse a duration. Anything but "0" needs a unit, or pandas would assume nanoseconds."""
    if isinstance(value, int | float) or re.fullmatch(r"(?!\s*0\s*$)[\d\s.,+-]*", str(value)):
        raise TypeError(f"{value!r} has no unit")
    return cast(pd.Timedelta, pd.Timedelta(value))


def _ticks(time: pd.Timestamp | pd.Timedelta, unit: TimeUnit) -> float:
    """Count the units in a time. A time that is finer than the unit gets a half-integer key."""
    whole = time.as_unit(unit)
    ticks = int(whole.asm8.view("i8"))
    return ticks if whole == time else ticks + (0.5 if whole < time else -0.5)  # type: ignore[operator]


class DurationScale(Scale):
    kind: Kind = "duration"

    def __init__(self, unit: TimeUnit) -> None:
        self._unit, self._second = unit, _TICKS_A_SECOND[unit]

    def key(self, value: Any) -> Any:
        return _ticks(as_duration(value), self._unit)

    def value(self, key: Any) -> Any:
        return pd.Timedelta(np.timedelta64(int(key), self._unit))

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        low, high = int(low), int(high)
        for seconds in (86_400, 3_600, 60):
            size = seconds * self._second
            if -(-low // size) <= high // size:
                count, step = super().roundest(-(-low // size), high // size)
                return count * size, step * size
        return super().roundest(low, high)


class DateScale(Scale):
    kind: Kind = "date"
    _STEPS = (("Y", 3.2e7), ("M", 2.6e6), ("D", 86_400), ("h", 3_600), ("m", 60), ("s", 1))

    def __init__(self, unit: TimeUnit, zone: tzinfo | None) -> None:
        self._unit, self._zone, self._second = unit, zone, _TICKS_A_SECOND[unit]
        self.most = min(_LAST_DAY * self._second, np.iinfo(np.int64).max - 86_400 * self._second)

    def key(self, value: Any) -> Any:
        moment = pd.Timestamp(value)
        if isinstance(value, int | float) or (moment.tzinfo and self._zone is None):
            raise TypeError(value)
        if moment.tzinfo is None:
            moment = moment.tz_localize(self._zone, ambiguous=True, nonexistent="shift_forward")
        return _ticks(moment, self._unit)

    def value(self, key: Any) -> Any:
        moment = pd.Timestamp(np.datetime64(int(key), self._unit))
        return moment.tz_localize("UTC").tz_convert(self._zone) if self._zone else moment

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        wall_clock = self.value(high).tz_localize(None).asm8
        for unit, seconds in self._STEPS:
            start = wall_clock.astype(f"M8[{unit}]").astype(wall_clock.dtype)
            if low <= (key := self.key(start)) <= high:
                return key, seconds * self._second
        return super().roundest(low, high)

    def is_round(self, key: Any, step: float, spread: float, is_in_data: bool) -> bool:
        """A day in the data could be one person's birthday, so it must be the first of a month."""
        seconds = dict(self._STEPS)["M" if is_in_data else "D"]
        return step >= min(seconds * self._second, spread / _ROUND_STEPS_IN_SPREAD)


class LevelScale(Scale):
    """The scale of labels, whose keys are their positions in `levels`."""

    levels: list[Any]

    def __init__(self, levels: Iterable[Any], kind: Kind = "ordered") -> None:
        self.levels, self.kind = list(levels), kind
        self._codes = {level: code for code, level in enumerate(self.levels)}

    def key(self, value: Any) -> Any:
        # A level that the data lacks comes last, as it does in the frames that the model gets.
        return self._codes.get(value, len(self.levels))

    def value(self, key: Any) -> Any:
        return self.levels[min(int(key), len(self.levels) - 1)]

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        return int(low), math.inf

    def is_round(self, key: Any, step: float, spread: float, is_in_data: bool) -> bool:
        return False  # A level is public only if it is common.


class Cut(NamedTuple):
    """A boundary between two bins."""

    edge: Any  # The greatest key below the cut.
    shown: Any  # The round key that a rule prints: either the edge or the first key above it.
    step: float  # The step that `shown` is a multiple of.


def cut_between(scale: Scale, low: Any, high: Any, may_show: MayShow, own: Any) -> Cut | None:
    """Return the roundest public cut that separates `low` from `high`, if there is one.

    The explained row's key, `own`, counts as public.
    """
    start, end = low, high
    if high == math.inf:  # Look for a round key near the finite end.
        end = low + abs(low) / 2 + 1 if abs(low) < 1e30 else low
    elif low == -math.inf:
        start = high - abs(high) / 2 - 1 if abs(high) < 1e30 else high
    for span in ((start, end), (low, low), (high, high)):
        if math.isfinite(span[0]):
            key, step = scale.roundest(*span)
            if key == own or may_show(key, step):
                return Cut(scale.before(key) if key == high else key, key, step)
    return None


def cuts_for(scale: Scale, distinct: Array, counts: Array, may_show: MayShow) -> list[Cut]:
    """Choose a column's cuts: one between each pair of adjacent quantiles.

    Each cut is the roundest value in its interval, so a model's round threshold is likely to be
    one.
    """
    marks = np.arange(len(distinct))
    if len(distinct) > _EVERY_GAP:
        ends = np.cumsum(counts)
        common = np.flatnonzero(counts > ends[-1] / 25)
        by_rows = np.searchsorted(ends, _BY_ROWS * ends[-1])
        by_values = (_BY_VALUES * (len(distinct) - 1)).astype(int)
        beside = [common - 1, common + 1, [1, len(distinct) - 2]]
        marks = np.unique(np.concatenate([by_rows, by_values, *beside]).clip(0, len(distinct) - 1))
    keys = distinct[marks]
    if len(keys) == 2 and np.isinf(keys.astype(float)).all():
        return [Cut(0.0, 0.0, math.inf)]
    return [cut for pair in pairwise(keys) if (cut := cut_between(scale, *pair, may_show, None))]
