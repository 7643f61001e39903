"""Fitting one value of the explained row to its column's dtype, with nothing lost."""

import datetime as dt
import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, plain

_TIME_UNITS = ("s", "ms", "us", "ns")


class NativeNull(float):
    """The null of a polars or Arrow float column, which is a NaN to everything but the model."""


class NativeNaN(float):
    """The NaN of such a column, which its model may treat otherwise than a null."""


class _InexactError(Exception):
    """The value is of the right kind, but no dtype like the column's holds it."""


def inexact(name: Hashable, value: Any, dtype: Any) -> ValueError:
    return ValueError(
        f"The row's {name!r} must fit that column of the data, which holds {dtype}; got "
        f"{brief(value)}, which would reach the model changed. Convert the row's value to that "
        "dtype yourself, or give the data a dtype that holds it."
    )


def fit_value(name: Hashable, value: Any, dtype: Any) -> tuple[Any, Any]:
    """The value as the column holds it, and the column's own dtype unless only a wider one can.

    A Series that pandas upcast has 3.0 for 3 and 1.0 for True; this undoes that.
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


def _check_not_rounded(name: Hashable, value: Any, dtype: Any) -> None:
    """Beyond some size, floats skip whole numbers, so an upcast one may now be another."""
    held = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    if (
        held.kind in "iu"
        and isinstance(value, float | np.floating)
        and np.spacing(np.abs(value)) > 1
    ):
        raise ValueError(
            f"The row's {name!r} is the float {brief(float(value))}, but that column holds whole "
            "numbers, and a float this large has lost its last digits. Pass the row as a one-row "
            "frame, such as data.iloc[[0]]."
        )


def _category(value: Any, dtype: pd.CategoricalDtype) -> tuple[Any, Any]:
    if is_missing(value):
        return float("nan"), dtype
    if value in dtype.categories and isinstance(
        position := dtype.categories.get_loc(value), int | np.integer
    ):
        return plain(dtype.categories[position]), dtype
    # At the end, so that the codes of the known categories stay as they are.
    return value, pd.CategoricalDtype([*dtype.categories, value], dtype.ordered)


def _missing(dtype: Any) -> tuple[Any, Any]:
    if not isinstance(dtype, np.dtype):
        return dtype.na_value, dtype
    if dtype.kind in "mM":
        return pd.NaT, dtype
    wider = {"i": np.dtype(float), "u": np.dtype(float), "b": np.dtype(object)}
    return float("nan"), wider.get(dtype.kind, dtype)


def _time(value: Any, dtype: Any) -> tuple[Any, Any]:
    """In the column's unit, or else in the first finer one that holds the value."""
    exact = pd.Timestamp(value) if dtype.kind == "M" else pd.Timedelta(value)
    if is_missing(exact):
        return _missing(dtype)
    is_arrow = isinstance(dtype, pd.ArrowDtype)
    own = next((unit for unit in _TIME_UNITS if f"[{unit}" in str(dtype)), None)
    finer = _TIME_UNITS[_TIME_UNITS.index(own) + 1 :] if own else ()
    for unit in (own, *finer):
        wider = dtype if unit == own else _in_unit(dtype, unit)
        try:
            held = plain(
                pd.Series([exact]).astype(wider).iloc[0]
                if is_arrow
                else pd.array([exact], dtype=wider)[0]
            )
        except ValueError:
            continue
        back: Any = type(exact)(held)
        # A time with no zone is read on the column's clock.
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
    """In the column's width if that holds the value, or else in 64 bits."""
    if isinstance(value, float) and storage == np.float64:
        return float(value), dtype
    # A bare 0.1 is how a float32 is written, here as in results. numpy's floats are as they are.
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
    storage = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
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
