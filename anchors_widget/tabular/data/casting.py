"""Converting single values to the type of their column.

`fit_value` casts a value of the explained row to its column's dtype without changing it.
`parse_value` reads a value that a user typed. `spelled_like` formats a new value like the other
cells of a column that stores numbers or dates as text.
"""

import datetime as dt
import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import as_datetimes, as_decimal, is_missing, plain
from anchors_widget.rules.source import Spelling, respell
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn, storage_dtype
from anchors_widget.tabular.data.scales import as_duration

_TIME_UNITS = ("s", "ms", "us", "ns")

_EXAMPLES = {
    "date": "a date such as 2024-03-31",
    "duration": "a duration with its unit, such as 3 days or 90 min",
    "number": "a number",
    "integer": "a number",
}
_NUMBER = re.compile(r"[-+]?(?:[\d.,][\d., \xa0]*)?\d(?:[eE][-+]?\d+)?")


class NativeNull(float):
    """A null in a polars or Arrow float column. We treat it as NaN, but the model gets a null."""


class NativeNaN(float):
    """A NaN in a polars or Arrow float column, which a model may treat differently from a null."""


class _InexactError(Exception):
    """The value is of the right kind, but no dtype of the column's family can hold it exactly."""


def fit_value(name: Hashable, value: Any, dtype: Any) -> tuple[Any, Any]:
    """Return a value as its column would store it, and the dtype that can hold it.

    The dtype is the column's own unless the value needs a wider one. This also undoes the upcasting
    in a pandas row, which has 3.0 for 3 and 1.0 for True.
    """
    given, value = value, float(value) if isinstance(value, float) else plain(value)
    _check_not_rounded(name, given, dtype)
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            return _category(value, dtype)
        if dtype == np.dtype(object):
            return value, dtype
        if is_missing(value):
            return _missing(dtype)
        if dtype.kind in "iufb":
            return _number(given if isinstance(given, np.floating) else value, dtype)
        if dtype.kind in "mM" and not isinstance(value, str | dt.date | dt.timedelta):
            raise TypeError
        if pd.api.types.is_string_dtype(dtype):
            if not isinstance(value, str):
                raise TypeError
            return value, dtype
        if dtype.kind in "mM":
            return _time(value, dtype)
        return plain(pd.array([value], dtype=dtype)[0]), dtype
    except _InexactError:
        raise inexact(name, value, dtype) from None
    except (TypeError, ValueError, ArithmeticError):
        raise ValueError(
            f"The row's {name!r} must fit that column of the data, which holds {dtype}; "
            f"got {brief(value)}."
        ) from None


def inexact(name: Hashable, value: Any, dtype: Any) -> ValueError:
    """Return the error for a value that cannot reach the model unchanged."""
    return ValueError(
        f"The row's {name!r} must fit that column of the data, which holds {dtype}; got "
        f"{brief(value)}, which would reach the model changed. Convert the row's value to that "
        "dtype yourself, or give the data a dtype that holds it."
    )


def _check_not_rounded(name: Hashable, value: Any, dtype: Any) -> None:
    """Refuse a float for an integer column if it is so large that it may have been rounded."""
    held = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    is_float = isinstance(value, float | np.floating)
    if held.kind in "iu" and is_float and np.spacing(np.abs(value)) > 1:
        raise ValueError(
            f"The row's {name!r} is the float {brief(float(value))}, but that column holds whole "
            "numbers, and a float this large has lost its last digits. Pass the row as a one-row "
            "frame, such as data.iloc[[0]]."
        )


def _category(value: Any, dtype: pd.CategoricalDtype) -> tuple[Any, Any]:
    if is_missing(value):
        return float("nan"), dtype
    position = dtype.categories.get_loc(value) if value in dtype.categories else None
    if isinstance(position, int | np.integer):
        return plain(dtype.categories[position]), dtype
    # Add the new category last, so that the known categories keep their codes.
    return value, pd.CategoricalDtype([*dtype.categories, value], dtype.ordered)


def _missing(dtype: Any) -> tuple[Any, Any]:
    if not isinstance(dtype, np.dtype):
        return dtype.na_value, dtype
    if dtype.kind in "mM":
        return pd.NaT, dtype
    wider = {"i": np.dtype(float), "u": np.dtype(float), "b": np.dtype(object)}
    return float("nan"), wider.get(dtype.kind, dtype)


def _time(value: Any, dtype: Any) -> tuple[Any, Any]:
    """Fit a time in the column's unit, or else in the first finer unit that holds it exactly."""
    exact = pd.Timestamp(value) if dtype.kind == "M" else pd.Timedelta(value)
    if is_missing(exact):
        return _missing(dtype)
    is_arrow = isinstance(dtype, pd.ArrowDtype)
    own = next((unit for unit in _TIME_UNITS if f"[{unit}" in str(dtype)), None)
    finer = _TIME_UNITS[_TIME_UNITS.index(own) + 1 :] if own else ()
    for unit in (own, *finer):
        wider = dtype if unit == own else _in_unit(dtype, unit)
        try:
            cells = pd.Series([exact]).astype(wider) if is_arrow else pd.array([exact], dtype=wider)
            held = plain(cells[0])
        except ValueError:
            continue
        back: Any = type(exact)(held)
        # A time without a zone is taken to be in the column's zone.
        if dtype.kind == "M" and getattr(exact, "tz", None) is None:
            back = back.tz_localize(None)
        if back == exact:
            return held, wider
    raise _InexactError


def _in_unit(dtype: Any, unit: str | None) -> Any:
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeTZDtype(cast(Any, unit), dtype.tz)
    return pd.api.types.pandas_dtype(re.sub(r"\[\w+", f"[{unit}", str(dtype), count=1))


def _float(value: Any, storage: np.dtype[Any], dtype: Any) -> tuple[Any, Any]:
    """Fit a float in the column's precision if that holds it exactly, or else in 64 bits."""
    if isinstance(value, float) and storage == np.float64:
        return float(value), dtype
    # A Python 0.1 is accepted as the float32 that prints as 0.1. A numpy float must match exactly.
    is_written = not isinstance(value, np.floating | int)
    for width in (storage, np.dtype(float)):
        with np.errstate(over="ignore"):
            held = width.type(value)
        exact = value.item() if isinstance(value, np.floating) else value
        is_as_written = is_written and Decimal(str(held)) == Decimal(str(value))
        if held.item() == exact or is_as_written or np.isnan(held):
            return plain(held), dtype if width == storage else _float64_like(dtype)
    raise _InexactError


def _float64_like(dtype: Any) -> Any:
    if isinstance(dtype, pd.ArrowDtype):
        return pd.api.types.pandas_dtype("double[pyarrow]")
    if isinstance(dtype, pd.SparseDtype):
        return cast(Any, dtype).update_dtype(float)
    return np.dtype(float) if isinstance(dtype, np.dtype) else pd.Float64Dtype()


def _number(value: Any, dtype: Any) -> tuple[Any, Any]:
    if not isinstance(value, int | float | Decimal | np.floating):
        raise TypeError
    storage = storage_dtype(dtype)
    if storage.kind == "b":
        if value not in (0, 1):
            raise ValueError
        return bool(value), dtype
    if storage.kind == "f":
        return _float(value, storage, dtype)
    limits, is_numpy = np.iinfo(storage), isinstance(dtype, np.dtype)
    if abs(value) == float("inf") or value != int(value):
        return _float(value, np.dtype(float), np.dtype(float) if is_numpy else pd.Float64Dtype())
    if limits.min <= int(value) <= limits.max:
        return int(value), dtype
    return int(np.int64(int(value))), np.dtype(np.int64) if is_numpy else pd.Int64Dtype()


def parse_value(column: Column, text: str) -> Any:
    """Parse text that a user typed as a value of a column. Empty text is a missing value."""
    if not text.strip():
        return None
    if column.levels is not None:
        return _label(column, column.levels, text)
    assert isinstance(column, OrderedColumn)
    try:
        if column.kind == "duration":
            return as_duration(text)
        if column.kind == "date":  # Only ISO dates, because 01/02/2024 is ambiguous.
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
    """Convert a number or date to the type and format of `example`, a cell of its column."""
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
    digits = moment.strftime("%Y%m%d%H%M%S%f").ljust(30, "0")
    places = sum(map(str.isdigit, example))
    if places < 8 or digits[places:].strip("0"):  # The example has too few digits.
        return str(moment).removesuffix(" 00:00:00").replace("-", "/" if "/" in example else "-")
    unused = iter(digits)
    return re.sub(r"\d", lambda _: next(unused), example)


def _number_like(value: Any, example: str, point: str) -> str:
    """Format a number with the symbols, thousands separator and decimal places of an example.

    The result has more decimal places than the example if the number needs them.
    """
    found, number = _NUMBER.search(example), Decimal(as_decimal(value)).normalize()
    whole, _, decimals = (found[0] if found else "").partition(point)
    places = max(len(decimals), len(f"{number:f}".partition(".")[2]))
    separator = next((mark for mark in whole if mark in "., \xa0"), "")
    text = f"{number:,.{places}f}".translate({ord(","): separator, ord("."): point})
    return example.replace(found[0], text, 1) if found else text


def _label(column: Column, levels: list[Any], text: str) -> Any:
    """Find the label that some text names, trying an exact match before looser ones."""

    def shown(value: Any) -> str:
        return format_value(value).strip().casefold()

    for same in (str, shown, lambda value: shown(value).replace(",", "")):
        for level in levels:
            if same(level) == same(text):
                return level
    raise ValueError(f"{column.name} takes one of its labels in the data; got “{text:.60}”.")
