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
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.evidence import Cost
from anchors_widget.rules.rule import Rule

_EXACT_IN_JAVASCRIPT = 2**53
_LARGEST_EXPONENT = 10_000  # a decimal is displayed with all its digits, so its size is limited


def encode_value(value: Any) -> Any:
    """Turn any value into something that strict JSON can hold."""
    value = plain(value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) <= _EXACT_IN_JAVASCRIPT else {"integer": str(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, tuple):
        return [encode_value(item) for item in value]
    if value is pd.NA or value is pd.NaT:
        return {"missing": "NA" if value is pd.NA else "NaT"}
    if isinstance(value, dt.datetime):
        moment = pd.Timestamp(value)
        zone = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
        return {"datetime": [moment.isoformat(), None if zone == "UTC" else zone]}
    if isinstance(value, dt.timedelta):
        duration = pd.Timedelta(value)
        return {"duration": [str(duration.asm8.view("i8")), duration.unit]}
    if _is_numeric_array(value):
        packed = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
        return {"array": [value.dtype.str, list(value.shape), packed]}
    for kind, name, write in _WRITERS:
        if isinstance(value, kind):
            return {name: write(value)}
    return str(value)  # any other object is stored as the text that it prints


def decode_value(data: Any) -> Any:
    """Undo `encode_value`."""
    if isinstance(data, list):
        return tuple(map(decode_value, data))
    if not isinstance(data, dict):
        return data
    if len(data) != 1 or not data.keys() <= _READERS.keys():
        raise ValueError(f"{data!r:.80} is not a known kind of value")
    ((name, content),) = data.items()
    return _READERS[name](content)


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _is_stored_as_text(value: Any) -> bool:
    """Whether a value is a string, or an object that `encode_value` can only store as text."""
    kept = (int, float, tuple, dt.timedelta, *(kind for kind, _, _ in _WRITERS))
    return not (is_missing(value) or isinstance(value, kept))


def unpacked_bytes(data: Any) -> int:
    """Count the bytes that the encoded arrays would take in memory, without decompressing them."""
    if isinstance(data, dict):
        is_array = data.keys() == {"array"}
        return _array_bytes(data["array"]) if is_array else unpacked_bytes(list(data.values()))
    return sum(map(unpacked_bytes, data)) if isinstance(data, list) else 0


def _read_datetime(content: list[Any]) -> Any:
    text, zone = content
    moment = pd.Timestamp(text)
    # Accept only the name of a time zone, since pandas would also accept the path of a file.
    if zone and not re.fullmatch(r"(?!dateutil/)[\w+-]+(/[\w+-]+)*", zone):
        raise ValueError(f"unknown time zone {zone!r}")
    return moment.tz_convert(zone) if zone else moment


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


_WRITERS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (dt.date, "date", lambda value: value.isoformat()),
    (dt.time, "time", lambda value: value.isoformat()),
    (Decimal, "decimal", str),
    (complex, "complex", str),
    (UUID, "uuid", str),
    (bytes, "bytes", lambda value: value.hex()),
    (pd.Interval, "interval", lambda value: encode_value((value.left, value.right, value.closed))),
    (pd.Period, "period", lambda value: [str(value), value.freqstr]),
    (list | np.ndarray, "list", lambda value: encode_value(tuple(value))),
    (dict, "dict", lambda value: encode_value(tuple(value.items()))),
]
_READERS: dict[str, Callable[[Any], Any]] = {
    "integer": int,
    "float": float,
    "missing": {"NA": pd.NA, "NaT": pd.NaT}.__getitem__,
    "datetime": _read_datetime,
    "duration": lambda content: pd.Timedelta(np.timedelta64(int(content[0]), content[1])),
    "array": _read_array,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "decimal": _read_decimal,
    "complex": complex,
    "uuid": UUID,
    "bytes": bytes.fromhex,
    "interval": lambda content: pd.Interval(*decode_value(content)),
    "period": lambda content: pd.Period(*content),
    "list": lambda content: list(decode_value(content)),
    "dict": lambda content: dict(decode_value(content)),
}


def same(a: Any, b: Any, within: tuple[tuple[int, int], ...] = ()) -> bool:
    """Compare two values or results part by part, so that each equals its stored copy.

    NaN equals NaN, arrays are compared by content, and a run's `Cost` is ignored. `within` holds
    the ids of the pairs of a user's objects that are already being compared, to stop at a cycle.
    """
    if a is b:
        return True
    if type(a) is type(b) and type(a) in (int, float, str) and a == b:  # the commonest case
        return True
    a, b = _comparable(a), _comparable(b)
    if type(a) is type(b) and (names := _field_names(a.__class__)):
        return isinstance(a, Cost) or all(
            same(getattr(a, name), getattr(b, name), within) for name in names
        )
    if isinstance(a, dict) and isinstance(b, dict):
        a, b = list(a.items()), list(b.items())
    for kind in (tuple, list, Rule):
        if isinstance(a, kind) or isinstance(b, kind):
            are_alike = isinstance(a, kind) and isinstance(b, kind) and len(a) == len(b)
            return are_alike and all(same(x, y, within) for x, y in zip(a, b, strict=True))
    if _is_numeric_array(a) or _is_numeric_array(b):
        return _is_numeric_array(a) == _is_numeric_array(b) and np.array_equal(a, b, equal_nan=True)
    if _is_stored_as_text(a) and _is_stored_as_text(b):
        return _same_objects(a, b, within)
    if type(a) is type(b) and str(a) == str(b):  # a NaN of any type
        return True
    return not any(is_missing(each) or _is_stored_as_text(each) for each in (a, b)) and bool(a == b)


def _same_objects(a: Any, b: Any, within: tuple[tuple[int, int], ...]) -> bool:
    """Compare a user's objects by their text, or by their state if they have no text."""
    if all(isinstance(each, str) for each in (a, b)):
        return bool(a == b)
    if type(a) is type(b) and str(a) == object.__repr__(a):  # the text is only an address
        pair = id(a), id(b)
        return pair in within or same(a.__getstate__(), b.__getstate__(), (*within, pair))
    if all(isinstance(each, set | frozenset) for each in (a, b)) and a == b:
        return True  # equal sets may print in different orders
    return str(a) == str(b)


def _comparable(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not _is_numeric_array(value):
        return list(np.atleast_1d(value))  # as JSON gives it back
    return plain(without_private_message(value))


@cache
def _field_names(cls: type) -> tuple[str, ...]:
    """List the stored fields of one of our dataclasses, including those that its `==` ignores."""
    is_ours = any(base.__module__.startswith("anchors_widget.") for base in cls.__mro__)
    every = fields(cls) if is_ours and is_dataclass(cls) else ()
    return tuple(field.name for field in every if field.metadata.get("is_stored", True))
