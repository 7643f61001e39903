"""A user's values in strict JSON. What JSON lacks is an object with one key that names its type."""

import base64
import datetime as dt
import math
import re
import zlib
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from anchors_widget._utils.values import is_missing, plain

_EXACT_IN_JAVASCRIPT = 2**53
_LARGEST_EXPONENT = 10_000  # a decimal is displayed in full


def encode_value(value: Any) -> Any:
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
    if is_numeric_array(value):
        packed = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
        return {"array": [value.dtype.str, list(value.shape), packed]}
    for kind, name, write in _WRITERS:
        if isinstance(value, kind):
            return {name: write(value)}
    return str(value)  # an object of the user's own is kept as the text that it prints


def decode_value(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(decode_value, data))
    if not isinstance(data, dict):
        return data
    if len(data) != 1 or not data.keys() <= _READERS.keys():
        raise ValueError(f"{data!r:.80} is not a known kind of value")
    ((name, content),) = data.items()
    return _READERS[name](content)


def is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def is_stored_as_text(value: Any) -> bool:
    """True of a string, and of an object for which JSON has no form but the text that it prints."""
    kept = (int, float, tuple, dt.timedelta, *(kind for kind, _, _ in _WRITERS))
    return not (is_missing(value) or isinstance(value, kept))


def unpacked_bytes(data: Any) -> int:
    """What the arrays in encoded data would take in memory. A small file can claim a great deal."""
    if isinstance(data, dict):
        is_array = data.keys() == {"array"}
        return _array_bytes(data["array"]) if is_array else unpacked_bytes(list(data.values()))
    return sum(map(unpacked_bytes, data)) if isinstance(data, list) else 0


def _read_datetime(content: list[Any]) -> Any:
    text, zone = content
    moment = pd.Timestamp(text)
    # A zone's name is looked up as such; pandas would also take a path for one.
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
