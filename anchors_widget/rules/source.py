"""Reading one feature's values from any container of rows."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, OptionalKey
from anchors_widget._utils.values import as_datetimes

# How a column stores numbers or dates when its dtype is not numeric or temporal, such as "$1,200".
Spelling: TypeAlias = Literal[
    "objects", "decimal_point", "decimal_comma", "dates", "date_text", "durations"
]

_AROUND_NUMBER = r"^\s*[$€£]?\s*([-+]?(?:{})(?:[eE][-+]?[0-9]+)?)\s*[%$€£]?\s*$"
# For each spelling: a pattern that extracts the number, and replacements that make it parseable.
TEXT_NUMBERS: dict[str, tuple[str, tuple[tuple[str, str], ...]]] = {
    "decimal_point": (
        _AROUND_NUMBER.format(r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+"),
        ((",", ""),),
    ),
    "decimal_comma": (
        _AROUND_NUMBER.format("(?:[0-9]{1,3}(?:[. \xa0][0-9]{3})+|[0-9]+)(?:,[0-9]+)?"),
        ((".", ""), (" ", ""), ("\xa0", ""), (",", ".")),
    ),
}
# We only accept dates that start with the year, because 01/02/2024 is ambiguous.
TEXT_DATE = (
    r"^\s*([12][0-9]{3}[-/](?:0[1-9]|1[0-2])[-/](?:0[1-9]|[12][0-9]|3[01])"
    r"(?:[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?)\s*$"
)


@dataclass(frozen=True)
class Dummy:
    """One column of a one-hot set, and the label that it stands for."""

    label: Hashable
    column: Hashable
    position: int


@dataclass(frozen=True)
class Source:
    """How to find and convert a feature's values, when its name is not enough.

    Attributes
    ----------
    position : int, optional
        The position of the column, for arrays.
    spelling : str, optional
        How the column stores numbers or dates that its dtype does not declare.
    dummies : tuple of Dummy
        The columns of a one-hot set.
    compared_as : str, optional
        The dtype to compare values in, if the column's own would give wrong results.
    is_code : bool
        Whether its numbers are codes or years, which are printed without a thousands separator.
    """

    position: int | None = None
    spelling: Spelling | None = None
    dummies: tuple[Dummy, ...] = ()
    compared_as: str | None = None
    is_code: OptionalKey[bool] = False

    def read(self, rows: Any, feature: Hashable) -> "pd.Series[Any]":
        rows = _as_rows(rows)
        if not self.dummies:
            column = respell(_column(rows, feature, self.position), self.spelling)
            dtype = self.compared_as or comparable_dtype(column.dtype)
            # pandas may have upcast a float32 0.6 to 0.60000002, which would fail "≤ 0.6".
            return column.astype(dtype) if dtype and _can_cast(column, dtype) else column  # type: ignore[call-overload]
        flags = [equals_flag(_column(rows, d.column, d.position), True) for d in self.dummies]
        labels = np.full(len(flags[0]), None, dtype=object)
        for dummy, is_set in zip(self.dummies, flags, strict=True):
            labels[is_set] = dummy.label
        return pd.Series(labels, dtype=object)


def equals_flag(column: "pd.Series[Any]", flag: bool) -> Bools:
    """Return which cells equal a flag, whether they are booleans or the numbers 0 and 1."""
    if not isinstance(column.dtype, np.dtype):
        column = column.astype(object)  # Arrow's `isin` refuses values of another type.
    return column.isin([int(flag), flag]).to_numpy(bool)


def comparable_dtype(dtype: Any) -> str | None:
    """Return the dtype in which to compare a column with a bound, if it needs a cast.

    Narrow floats are compared in their own precision. Arrow's times cannot be compared with text.
    """
    storage = getattr(dtype, "numpy_dtype", dtype)
    if dtype.kind == "f" and storage in (np.float32, np.float16):
        return str(storage)
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "mM":
        unit, zone = (getattr(dtype.pyarrow_dtype, name, None) for name in ("unit", "tz"))
        return f"datetime64[{unit}, UTC]" if zone else str(storage).replace("[D]", "[s]")
    return None


def _can_cast(column: "pd.Series[Any]", dtype: str) -> bool:
    return column.dtype.kind == "f" if dtype[0] == "f" else isinstance(column.dtype, pd.ArrowDtype)


def respell(column: "pd.Series[Any]", spelling: Spelling | None) -> "pd.Series[Any]":
    """Convert a column to the numbers or dates that it spells. Other cells become missing."""
    if spelling is None or column.dtype.kind in "iuf":
        return column
    if spelling == "durations":
        return pd.to_timedelta(column.astype(object).where(column.notna(), None), errors="coerce")
    if spelling == "objects":
        return pd.to_numeric(column.where(column.notna()), errors="coerce").astype(float)
    if spelling == "dates":
        return as_datetimes(column)
    codes, distinct = pd.factorize(column)
    texts = pd.Series([str(text) for text in distinct], dtype=object)
    if spelling == "date_text":
        dates = as_datetimes(texts.str.extract(TEXT_DATE)[0])
        return pd.Series(dates.array.take(codes, allow_fill=True))
    pattern, edits = TEXT_NUMBERS[spelling]
    digits = texts.str.extract(pattern)[0]
    for old, new in edits:
        digits = digits.astype(object).fillna("nan").str.replace(old, new)
    return pd.Series(np.append(digits.to_numpy(float), np.nan)[codes])


def count_rows(rows: Any) -> int:
    rows = _as_rows(rows)
    one_row = isinstance(rows, pd.Series | Mapping | str) or getattr(rows, "ndim", 2) == 1
    return 1 if one_row else len(rows)


def to_pandas(series: Any) -> "pd.Series[Any]":
    """Convert a narwhals series to pandas, without needing pyarrow."""
    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), list(dtype.categories), ordered=True))
    if isinstance(dtype, nw.String | nw.Categorical) and series.null_count() < len(series):
        # Use categorical codes, because Python strings would take more memory than the table.
        text = series.cast(nw.String)
        labels = text.drop_nulls().unique(maintain_order=True).to_list()
        codes = text.replace_strict(labels, range(len(labels)), return_dtype=nw.Int32)
        categories = pd.Index(labels, dtype=object)
        return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), categories))
    if isinstance(dtype, nw.Int128 | nw.UInt128):  # numpy has no such integers
        return pd.Series(series.to_list(), dtype=object)
    if isinstance(dtype, nw.Boolean) and not series.null_count():
        return pd.Series(series.to_numpy(), dtype=bool)
    if dtype.is_integer() and series.null_count():
        filled, missing = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(filled, missing))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        moments = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(pd.DatetimeIndex(moments, tz="UTC").tz_convert(dtype.time_zone))
    is_time = isinstance(dtype, nw.Date | nw.Datetime | nw.Duration)
    if dtype.is_integer() or dtype.is_float() or is_time:
        return pd.Series(series.to_numpy(), copy=False)
    return pd.Series(series.to_list(), dtype=object)


def _as_rows(rows: Any) -> Any:
    """Convert records, a list of lists or a dict of columns to a frame or an array."""
    if isinstance(rows, Mapping) and rows and all(map(pd.api.types.is_list_like, rows.values())):
        return pd.DataFrame(dict(rows))
    if isinstance(rows, list | tuple) and rows:
        if all(isinstance(row, Mapping | pd.Series) for row in rows):
            return pd.DataFrame(list(rows))
        if all(isinstance(row, list | tuple) for row in rows):
            return np.array(rows, dtype=object)
    return rows


def _column(rows: Any, name: Hashable, position: int | None) -> "pd.Series[Any]":
    if isinstance(rows, list | tuple) and position is not None:
        rows = np.array(rows, dtype=object) if rows else np.empty((0, position + 1))
    if isinstance(rows, np.ndarray):
        if position is None and re.fullmatch(r"x[0-9]+", str(name)):
            position = int(str(name)[1:])  # These are the default names of an array's columns.
        if position is None:
            raise TypeError(
                f"An array has no column named {name!r}. Pass a data frame, or use the rule that "
                "explain or evaluate returns, which knows the columns' positions."
            )
        if position >= rows.shape[-1]:
            raise ValueError(
                f"The rule needs {name!r}, the column at position {position}; the rows have "
                f"only {rows.shape[-1]} columns."
            )
        return pd.Series(np.atleast_2d(np.asarray(rows))[:, position], copy=False)
    is_direct = isinstance(rows, pd.DataFrame | pd.Series | Mapping)
    frame = None if is_direct else nw.from_native(rows, eager_only=True, pass_through=True)
    if not is_direct and not isinstance(frame, nw.DataFrame):
        raise TypeError(
            f"rows must be a data frame, an array, a Series or a dict; got {type(rows).__name__}."
        )
    if name not in getattr(rows if is_direct else frame, "columns", rows):
        raise ValueError(f"The rows have no column {name!r}, which the rule needs.")
    if isinstance(rows, pd.DataFrame):
        if not isinstance(column := rows[name], pd.Series):
            raise ValueError(f"The rows have more than one column named {name!r}.")
        return column
    if isinstance(frame, nw.DataFrame):
        return to_pandas(frame.get_column(str(name)))
    return pd.Series([rows[name]])
