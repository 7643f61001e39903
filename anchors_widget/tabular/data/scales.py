"""Ordered values as plain numbers ("keys"), and the round values at which a column is cut."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import roundest
from anchors_widget._utils.privacy import is_round
from anchors_widget._utils.types import Array
from anchors_widget._utils.values import plain
from anchors_widget.results.display_data import Kind

_LAST_DAY = 253_402_214_400  # 9999-12-31 in seconds, which databases use for "never"
_ROUND_STEPS_IN_SPREAD = 200  # so a day is round among dates that span up to 200 days

_EVERY_GAP = 110  # with no more distinct values than this, each gets its own bin
_TAIL = np.array([0.0005, 0.001, 0.002, 0.004, 0.007, 0.011])
_BY_ROWS = np.concatenate([_TAIL, np.linspace(0, 1, 65), 1 - _TAIL])
_BY_VALUES = np.linspace(0, 1, 25)  # these spread over the rest where one value dominates


MayShow: TypeAlias = Callable[
    [Any, float], bool
]  # given a key, and the step that it is a multiple of


class Scale:
    """Whole numbers. Other scales differ in how they map to keys, and in what is round."""

    kind: Kind = "integer"
    most: float = math.inf  # the greatest key that has a value

    def key(self, value: Any) -> Any:
        if not isinstance(value, int | float | Decimal):
            raise TypeError(value)
        return float(value) if isinstance(value, Decimal) else value

    def value(self, key: Any) -> Any:
        return plain(key)

    def before(self, key: Any) -> Any:
        """The greatest key under this one."""
        return key - 1

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        """The roundest key from `low` to `high`, and the step of which it is a multiple."""
        key, step = roundest(int(low), int(high))
        return int(key), step

    def is_round(self, key: Any, step: float, spread: float, is_in_data: bool) -> bool:
        """Where no row has the key, digits count from the column's `spread`, as for a latitude."""
        return is_round(step, min(abs(float(key)), math.inf if is_in_data else spread))


class FloatScale(Scale):
    kind: Kind = "number"

    def __init__(self, dtype: "np.dtype[Any]") -> None:
        self._type = dtype.type
        self.most = float(np.finfo(dtype).max)

    def key(self, value: Any) -> Any:
        # In the column's own precision, which is how pandas compares it with a number.
        if abs(key := super().key(value)) <= self.most:
            return self._type(key)
        with np.errstate(over="ignore"):
            return self._type(key)

    def before(self, key: Any) -> Any:
        with np.errstate(under="ignore"):
            return np.nextafter(self._type(key), self._type(-np.inf))

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        value, step = roundest(self._held(low), self._held(high))
        return self._type(value), step

    def _held(self, end: Any) -> Any:
        """In the column's precision, or two ends could cross when one of them is rounded."""
        if not -self.most <= (end := float(end)) <= self.most:
            end = math.copysign(self.most, end)
        return end if self._type is np.float64 else plain(self._type(end))


def as_duration(value: Any) -> pd.Timedelta:
    """Text must have a unit, unless it is zero: pandas would take "10" for nanoseconds."""
    if isinstance(value, str) and re.fullmatch(r"[\d\s.,+-]*", value) and value.strip() != "0":
        raise ValueError(f"{value!r} has no unit")
    duration: pd.Timedelta = pd.Timedelta(value)
    return duration


def _ticks(time: pd.Timestamp | pd.Timedelta, unit: Any) -> float:
    """A time that is finer than the unit lies halfway between two ticks."""
    whole = time.as_unit(unit)
    ticks = int(whole.asm8.view("i8"))
    return ticks if whole == time else ticks + (0.5 if whole < time else -0.5)  # type: ignore[operator]


class DurationScale(Scale):
    kind: Kind = "duration"

    def __init__(self, unit: Any) -> None:
        self._unit = unit
        self._second = int(np.timedelta64(1, "s") / np.timedelta64(1, unit))

    def key(self, value: Any) -> Any:
        if isinstance(value, int | float):
            raise TypeError(value)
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

    def __init__(self, unit: Any, zone: Any) -> None:
        self._unit, self._zone = unit, zone
        self._second = int(np.timedelta64(1, "s") / np.timedelta64(1, unit))
        self.most = min(_LAST_DAY * self._second, np.iinfo(np.int64).max - 86_400 * self._second)

    def key(self, value: Any) -> Any:
        if isinstance(value, int | float):
            raise TypeError(value)
        moment = pd.Timestamp(value)
        if moment.tzinfo is None:
            moment = moment.tz_localize(self._zone, ambiguous=True, nonexistent="shift_forward")
        elif self._zone is None:
            raise TypeError(value)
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
        """A whole day can be one person's birthday, so that takes the first of a month."""
        seconds = dict(self._STEPS)["M" if is_in_data else "D"]
        return step >= min(seconds * self._second, spread / _ROUND_STEPS_IN_SPREAD)


class LevelScale(Scale):
    kind: Kind = "ordered"

    def __init__(self, levels: Sequence[Any]) -> None:
        self.levels = list(levels)
        self._codes = {level: code for code, level in enumerate(self.levels)}

    def key(self, value: Any) -> Any:
        # A level that the data lacks goes last, as it does in the frames that the model gets.
        return self._codes.get(value, len(self.levels))

    def value(self, key: Any) -> Any:
        return self.levels[min(int(key), len(self.levels) - 1)]

    def roundest(self, low: Any, high: Any) -> tuple[Any, float]:
        return int(low), math.inf

    def is_round(self, key: Any, step: float, spread: float, is_in_data: bool) -> bool:
        return False  # a level is a label


class Cut(NamedTuple):
    edge: Any  # keys up to this one lie below the cut
    shown: Any  # the round key: the edge, or the first key above it
    step: float


def cut_between(scale: Scale, low: Any, high: Any, may_show: MayShow) -> Cut | None:
    """The roundest cut that has `low` below it and `high` above, among those that may be shown."""
    cut = _roundest_cut(scale, low, high)
    if may_show(cut.shown, cut.step):
        return cut
    for key in filter(math.isfinite, (low, high)):
        if may_show(key, step := scale.roundest(key, key)[1]):
            return Cut(scale.before(key) if key == high else key, key, step)
    return None


def _roundest_cut(scale: Scale, low: Any, high: Any) -> Cut:
    if high == math.inf:
        high = low + abs(low) / 2 + 1 if abs(low) < 1e30 else low
        key, step = scale.roundest(low, high)
        return Cut(key, key, step)
    if low == -math.inf:
        key, step = scale.roundest(high - abs(high) / 2 - 1 if abs(high) < 1e30 else high, high)
    else:
        key, step = scale.roundest(low, high)
    return Cut(scale.before(key) if key == high else key, key, step)


def cuts_for(scale: Scale, distinct: Array, counts: Array, may_show: MayShow) -> list[Cut]:
    """One cut between each two neighbours among some quantiles.

    As each is the roundest value in its gap, any round boundary of a model's is among them.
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
    return [cut for pair in pairwise(keys) if (cut := cut_between(scale, *pair, may_show))]
