"""Fitting one value of the explained row to its column's dtype, with nothing lost."""

import datetime as dt
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, plain


def fit_value(name: Hashable, value: Any, dtype: Any) -> tuple[Any, Any]:
    """The value as the column holds it, and the column's own dtype unless only a wider one can.

    A Series that pandas upcast has 3.0 for 3 and 1.0 for True; this undoes that.
    """
    value = plain(value)
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            return _category(value, dtype)
        if dtype == np.dtype(object):
            return value, dtype
        if is_missing(value):
            return _missing(dtype)
        if dtype.kind in "iufb":
            return _number(value, dtype)
        if dtype.kind in "mM" and not isinstance(value, str | dt.date | dt.timedelta):
            raise TypeError
        if pd.api.types.is_string_dtype(dtype):
            if not isinstance(value, str):
                raise TypeError
            return value, dtype
        return plain(
            pd.Series([value]).astype(dtype).iloc[0]
            if dtype.kind == "M" and isinstance(dtype, pd.ArrowDtype)
            else pd.array([value], dtype=dtype)[0]
        ), dtype
    except (TypeError, ValueError, ArithmeticError):
        raise ValueError(
            f"The row's {name!r} must fit that column of the data, which holds {dtype}; "
            f"got {brief(value)}."
        ) from None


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


def _number(value: Any, dtype: Any) -> tuple[Any, Any]:
    if not isinstance(value, int | float | Decimal):
        raise TypeError
    storage = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    if storage.kind == "b":
        if value not in (0, 1):
            raise ValueError
        return bool(value), dtype
    if storage.kind == "f":
        with np.errstate(over="raise"):
            return plain(storage.type(value)), dtype
    limits, is_numpy = np.iinfo(storage), isinstance(dtype, np.dtype)
    if abs(value) == float("inf") or value != int(value):
        return float(value), np.dtype(float) if is_numpy else pd.Float64Dtype()
    if limits.min <= int(value) <= limits.max:
        return int(value), dtype
    return int(np.int64(int(value))), np.dtype(np.int64) if is_numpy else pd.Int64Dtype()
