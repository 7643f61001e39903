"""A user's values in strict JSON, and equality between a value and its stored copy.

A value for which JSON has no type is written as an object with one key that names the type, such as
`{"date": "2024-06-01"}`. docs/json-format.md lists them all.
"""

import base64
import datetime as dt
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import cache
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.typing import NaTType, NAType

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import Array
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.evidence import Cost
from anchors_widget.rules.rule import Rule

_EXACT_IN_JAVASCRIPT = 2**53
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}
_LARGEST_EXPONENT = 10_000  # a decimal is displayed with all its digits, so its size is limited


def encode_value(value: Any) -> Any:
    """Turn any value into something that strict JSON can hold."""
    value = plain(value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int) and abs(value) <= _EXACT_IN_JAVASCRIPT:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, tuple):
        return list(map(encode_value, value))
    value = _without_object_array(value)
    for name, (kind, write, _) in _CODECS.items():
        if isinstance(value, kind):
            return {name: write(value)}
    return str(value)  # Any other object is stored as the text that it prints.


def decode_value(data: Any) -> Any:
    """Undo `encode_value`."""
    if isinstance(data, list):
        return tuple(map(decode_value, data))
    if not isinstance(data, dict):
        return data
    if len(data) != 1 or not data.keys() <= _CODECS.keys():
        raise ValueError(f"{data!r:.80} is not a known kind of value")
    ((name, content),) = data.items()
    return _CODECS[name][2](content)


def _without_object_array(value: Any) -> Any:
    """Replace an array by a list, unless it holds numbers."""
    is_other = isinstance(value, np.ndarray) and value.dtype.kind not in "biuf"
    return list(np.atleast_1d(value)) if is_other else value


def unpacked_bytes(data: Any) -> int:
    """Count the bytes that the encoded arrays would take in memory, without decompressing them."""
    if isinstance(data, dict):
        is_array = data.keys() == {"array"}
        return _array_bytes(data["array"]) if is_array else unpacked_bytes(list(data.values()))
    return sum(map(unpacked_bytes, data)) if isinstance(data, list) else 0


def _write_datetime(value: dt.datetime) -> list[Any]:
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return [pd.Timestamp(value).isoformat(), None if zone == "UTC" else zone]


def _read_datetime(content: list[Any]) -> Any:
    text, zone = content
    moment = pd.Timestamp(text)
    # Accept only the name of a time zone, since pandas would also accept the path of a file.
    if zone and not re.fullmatch(r"(?!dateutil/)[\w+-]+(/[\w+-]+)*", zone):
        raise ValueError(f"unknown time zone {zone!r}")
    return moment.tz_convert(zone) if zone else moment


def _write_duration(value: dt.timedelta) -> list[str]:
    return [str(pd.Timedelta(value).asm8.view("i8")), pd.Timedelta(value).unit]


def _write_array(value: Array) -> list[Any]:
    packed = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
    return [value.dtype.str, list(value.shape), packed]


def _read_array(content: list[Any]) -> Any:
    dtype, shape = np.dtype(content[0]), content[1]
    size = _array_bytes(content)
    raw = zlib.decompressobj().decompress(base64.b64decode(content[2]), size + 1)
    return np.frombuffer(raw, dtype).reshape(shape)


def _array_bytes(content: list[Any]) -> int:
    dtype, shape = np.dtype(content[0]), content[1]
    if dtype.kind not in "biuf" or not all(type(side) is int and side >= 0 for side in shape):
        raise ValueError("an array must hold numbers, and have a shape")
    return int(math.prod(shape) * dtype.itemsize)


def _read_decimal(text: str) -> Decimal:
    number = Decimal(text)
    if abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError(f"the decimal {text!r:.80} is out of range")
    return number


# For each name: its type, and how a value is written and read. A value takes the first that fits.
_CODECS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "integer": (int, str, int),
    "float": (float, str, float),
    "missing": (NAType | NaTType, lambda v: str(v).strip("<>"), _MISSING.__getitem__),
    "datetime": (dt.datetime, _write_datetime, _read_datetime),
    "duration": (dt.timedelta, _write_duration, lambda c: plain(np.timedelta64(int(c[0]), c[1]))),
    "array": (np.ndarray, _write_array, _read_array),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "decimal": (Decimal, str, _read_decimal),
    "complex": (complex, str, complex),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "interval": (
        pd.Interval,
        lambda v: encode_value((v.left, v.right, v.closed)),
        lambda c: pd.Interval(*decode_value(c)),
    ),
    "period": (pd.Period, lambda v: [str(v), v.freqstr], lambda c: pd.Period(*c)),
    "list": (list, lambda v: encode_value(tuple(v)), lambda c: list(decode_value(c))),
    "dict": (dict, lambda v: encode_value(tuple(v.items())), lambda c: dict(decode_value(c))),
}
_KEPT_AS_THEY_ARE: tuple[Any, ...] = (NoneType, tuple, *(kind for kind, _, _ in _CODECS.values()))


def same(a: Any, b: Any, within: tuple[tuple[int, int], ...] = ()) -> bool:
    """Compare two values or results part by part, so that each equals its stored copy.

    NaN equals NaN, arrays are compared by content, and a run's `Cost` is ignored. `within` holds
    the ids of the pairs of a user's objects that are already being compared, to stop at a cycle.
    """
    if a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b):
        return True
    a, b = (plain(without_private_message(_without_object_array(each))) for each in (a, b))
    if type(a) is type(b) and (names := _field_names(a.__class__)):
        return isinstance(a, Cost) or all(
            same(getattr(a, name), getattr(b, name), within) for name in names
        )
    if isinstance(a, dict) and isinstance(b, dict):
        a, b = list(a.items()), list(b.items())
    for kind in (tuple, list, Rule, np.ndarray):
        if isinstance(a, kind) != isinstance(b, kind):
            return False
    if isinstance(a, tuple | list | Rule):
        return len(a) == len(b) and all(same(x, y, within) for x, y in zip(a, b, strict=True))
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b, equal_nan=True)
    if any(kept := [isinstance(each, _KEPT_AS_THEY_ARE) for each in (a, b)]):
        is_alike = type(a) is type(b) and str(a) == str(b)  # This includes a NaN of any type.
        return is_alike or (all(kept) and not is_missing(a) and not is_missing(b) and bool(a == b))
    # Other objects are stored as text. If that is only an address, we compare their state.
    if type(a) is type(b) and str(a) == object.__repr__(a):
        pair = id(a), id(b)
        return pair in within or same(a.__getstate__(), b.__getstate__(), (*within, pair))
    return str(a) == str(b) or ({type(a), type(b)} <= {set, frozenset} and a == b)


@cache
def _field_names(cls: type) -> tuple[str, ...]:
    """List the stored fields of one of our dataclasses, including those that its `==` ignores."""
    is_ours = any(base.__module__.startswith("anchors_widget.") for base in cls.__mro__)
    every = fields(cls) if is_ours and is_dataclass(cls) else ()
    return tuple(field.name for field in every if field.metadata.get("is_stored", True))
