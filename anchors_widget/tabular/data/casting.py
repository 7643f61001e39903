"""Converting single values to the type of their column.

`fit_value` casts a value of the explained row to its column's dtype without changing it.
`parse_value` reads a value that a user typed. `spelled_like` formats a new value like the other
cells of a column that stores numbers or dates as text.
"""

import datetime as dt
import math
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype, pandas_dtype

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import as_datetimes, as_decimal, folded, is_missing, plain
from anchors_widget.rules.source import Spelling, respell
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import storage_dtype
from anchors_widget.tabular.data.scales import as_duration

_TIME_UNITS = ("s", "ms", "us", "ns")

_EXAMPLES = {
    "date": "a date such as 2024-03-31",
    "duration": "a duration with its unit, such as 3 days or 90 min",
}
_NUMBER = re.compile(r"[-+]?(?:[\d.,][\d., \xa0]*)?\d(?:[eE][-+]?\d+)?")


class NativeNull(float):
    """A null in a polars or Arrow float column. We treat it as NaN, but the model gets a null."""


class NativeNaN(float):
    """A NaN in a polars or Arrow float column, which a model may treat differently from a null."""


def fit_value(name: Hashable, value: Any, dtype: Any) -> tuple[Any, Any]:
    """Return a value as its column would store it, and the dtype that can hold it.

    The dtype is the column's own unless the value needs a wider one. This also undoes the upcasting
    in a pandas row, which has 3.0 for 3 and 1.0 for True.
    """
    _check_not_rounded(name, value, dtype)
    given, value = value, float(value) if isinstance(value, float) else plain(value)
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            return _category(value, dtype)
        if dtype == np.dtype(object):
            return value, dtype
        if is_missing(value):
            return _missing(dtype)
        if dtype.kind in "iufb" and isinstance(value, int | float | Decimal):
            options = _as_numbers(given if isinstance(given, np.floating) else value, dtype)
        elif dtype.kind in "mM" and isinstance(value, str | dt.date | dt.timedelta):
            options = _as_times(value, dtype)
        elif dtype.kind in "iufbmM" or (is_string_dtype(dtype) and not isinstance(value, str)):
            raise TypeError
        else:
            is_text = is_string_dtype(dtype)
            return value if is_text else plain(pd.array([value], dtype=dtype)[0]), dtype
        if found := next(options, None):
            return found
    except (TypeError, ValueError, ArithmeticError):
        raise ValueError(
            f"The row's {name!r} must fit that column of the data, which holds {dtype}; "
            f"got {brief(value)}."
        ) from None
    raise inexact(name, value, dtype)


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


def _as_times(value: Any, dtype: Any) -> Iterator[tuple[Any, Any]]:
    """Yield a time in each unit that holds it exactly: the column's own, and then finer ones."""
    exact = pd.Timestamp(value) if dtype.kind == "M" else pd.Timedelta(value)
    if is_missing(exact):
        yield _missing(dtype)
    own = next((i for i, unit in enumerate(_TIME_UNITS) if f"[{unit}" in str(dtype)), 3)
    for wider in chain([dtype], (_in_unit(dtype, unit) for unit in _TIME_UNITS[own + 1 :])):
        with suppress(ValueError):
            is_arrow = isinstance(dtype, pd.ArrowDtype)
            cells = pd.Series([exact]).astype(wider) if is_arrow else pd.array([exact], dtype=wider)
            back: Any = type(exact)(held := plain(cells[0]))
            # A time without a zone is taken to be in the column's zone.
            is_naive = isinstance(exact, pd.Timestamp) and exact.tz is None
            if exact == (back.tz_localize(None) if is_naive else back):
                yield held, wider


def _in_unit(dtype: Any, unit: Any) -> Any:
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeTZDtype(unit, dtype.tz)
    return pandas_dtype(re.sub(r"\[\w+", f"[{unit}", str(dtype), count=1))


def _as_numbers(value: Any, dtype: Any) -> Iterator[tuple[Any, Any]]:
    """Yield a number in each dtype that holds it exactly: the column's own, and then 64 bits."""
    exact = value.item() if isinstance(value, np.floating) else value
    # A Python 0.1 is accepted as the float32 that prints as 0.1. A numpy float must match exactly.
    is_written = not isinstance(value, np.floating | int)
    is_whole = dtype.kind in "iu" and math.isfinite(exact) and exact == int(exact)
    for name in (None, "int64" if is_whole else "float64")[: 1 + (dtype.kind != "b")]:
        with np.errstate(all="ignore"):
            held = np.array(value).astype(name or storage_dtype(dtype))[()]
        is_exact = held.item() == exact or held != held
        if is_exact or (is_written and Decimal(str(held)) == Decimal(str(value))):
            yield plain(held), _same_family(dtype, name) if name else dtype


def _same_family(dtype: Any, name: str) -> Any:
    """Return the numpy, Arrow, sparse or nullable dtype of a name, whichever `dtype` is."""
    if isinstance(dtype, pd.SparseDtype):
        return cast(Any, dtype).update_dtype(name)
    if isinstance(dtype, pd.ArrowDtype):
        return pandas_dtype(f"{name}[pyarrow]")
    return pandas_dtype(name if isinstance(dtype, np.dtype) else name.capitalize())


def parse_value(column: Column, text: str) -> Any:
    """Parse text that a user typed as a value of a column. Empty text is a missing value."""
    if not text.strip():
        return None
    if column.levels is not None:
        return _label(column, column.levels, text)
    with suppress(TypeError, ValueError, OverflowError):
        if column.kind == "duration":
            return as_duration(text)
        if column.kind == "date":  # Only ISO dates, because 01/02/2024 is ambiguous.
            (moment,) = as_datetimes(pd.Series([text])).dropna()
            return column.scale.value(column.scale.key(moment))
        if text.strip().lstrip("-").isdecimal():
            return int(text)
        (number,) = respell(pd.Series([text]), "decimal_point").dropna()
        return number
    example = _EXAMPLES.get(column.kind, "a number")
    raise ValueError(f"{column.name} takes {example}; got “{text:.60}”.")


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
        return folded(format_value(value))

    def loosely(value: Any) -> str:
        """Ignore separators, and read yes and no as the flags that they are shown for."""
        flags = {"yes": "true", "no": "false"}
        return flags.get(folded(value), shown(value).replace(",", ""))

    for same in (str, shown, loosely):
        for level in levels:
            if same(level) == same(text):
                return level
    raise ValueError(f"{column.name} takes one of its labels in the data; got “{text:.60}”.")
