"""Reading one feature out of whatever holds the user's rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

# How a column holds numbers or dates that its dtype does not declare.
Spelling: TypeAlias = Literal["objects", "decimal_point", "decimal_comma", "dates"]

_AROUND_NUMBER = r"^\s*[$€£]?\s*([-+]?(?:{})(?:[eE][-+]?[0-9]+)?)\s*[%$€£]?\s*$"
# For each spelling of numbers: the pattern that finds one, and the edits that make it a float.
TEXT_NUMBERS: dict[str, tuple[str, tuple[tuple[str, str], ...]]] = {
    "decimal_point": (
        _AROUND_NUMBER.format(r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+"),
        ((",", ""),),
    ),
    "decimal_comma": (
        _AROUND_NUMBER.format(r"(?:[0-9]{1,3}(?:\.[0-9]{3})+|[0-9]+)(?:,[0-9]+)?"),
        ((".", ""), (",", ".")),
    ),
}


@dataclass(frozen=True)
class Dummy:
    """One column of a one-hot set, and the label that it stands for."""

    label: Hashable
    column: Hashable
    position: int


@dataclass(frozen=True)
class Source:
    """Where a feature's values are, when its name alone does not say."""

    position: int | None = None
    spelling: Spelling | None = None
    dummies: tuple[Dummy, ...] = ()

    def read(self, rows: Any, feature: Hashable) -> "pd.Series[Any]":
        if not self.dummies:
            return respell(_column(rows, feature, self.position), self.spelling)
        labels: Any = None
        for dummy in self.dummies:
            is_set = _column(rows, dummy.column, dummy.position).isin([1, True]).to_numpy(bool)
            if labels is None:
                labels = np.full(len(is_set), None, dtype=object)
            labels[is_set] = dummy.label
        return pd.Series(labels, dtype=object)


def respell(column: "pd.Series[Any]", spelling: Spelling | None) -> "pd.Series[Any]":
    """Turn a column into the numbers or dates that it spells. Other cells become missing."""
    if spelling is None or column.dtype.kind in "iuf":
        return column
    if spelling == "objects":
        return pd.to_numeric(column.where(column.notna()), errors="coerce").astype(float)
    if spelling == "dates":
        return pd.to_datetime(column.astype(object), errors="coerce", format="ISO8601")
    pattern, edits = TEXT_NUMBERS[spelling]
    codes, texts = pd.factorize(column)
    digits = pd.Series([str(text) for text in texts], dtype=object).str.extract(pattern)[0]
    for old, new in edits:
        digits = digits.astype(object).fillna("nan").str.replace(old, new)
    return pd.Series(np.append(digits.to_numpy(float), np.nan)[codes])


def count_rows(rows: Any) -> int:
    one_row = isinstance(rows, pd.Series | Mapping | str) or getattr(rows, "ndim", 2) == 1
    return 1 if one_row else len(rows)


def to_pandas(series: Any) -> "pd.Series[Any]":
    """Convert a narwhals series, with no need for pyarrow."""
    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), list(dtype.categories), ordered=True))
    if isinstance(dtype, nw.String | nw.Categorical) and series.null_count() < len(series):
        # As codes, since a million Python strings would outweigh the table.
        text = series.cast(nw.String)
        labels = text.drop_nulls().unique(maintain_order=True).to_list()
        codes = text.replace_strict(labels, range(len(labels)), return_dtype=nw.Int32)
        categories = pd.Index(labels, dtype=object)
        return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), categories))
    if dtype.is_integer() and series.null_count():
        filled, missing = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(filled, missing))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        moments = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(pd.DatetimeIndex(moments, tz="UTC").tz_convert(dtype.time_zone))
    if (
        dtype.is_integer()
        or dtype.is_float()
        or isinstance(dtype, nw.Date | nw.Datetime | nw.Duration)
    ):
        return pd.Series(series.to_numpy(), copy=False)
    return pd.Series(series.to_list(), dtype=object)


def _column(rows: Any, name: Hashable, position: int | None) -> "pd.Series[Any]":
    if isinstance(rows, np.ndarray):
        if position is None:
            raise TypeError(
                f"An array has no column named {name!r}. Pass a data frame, or use the rule that "
                "explain or evaluate returns, which knows the columns' positions."
            )
        return pd.Series(np.atleast_2d(rows)[:, position], copy=False)
    frame = nw.from_native(rows, eager_only=True, pass_through=True)
    if not isinstance(rows, pd.DataFrame | pd.Series | Mapping) and not isinstance(
        frame, nw.DataFrame
    ):
        raise TypeError(
            f"rows must be a data frame, an array, a Series or a dict; got {type(rows).__name__}."
        )
    if name not in getattr(rows, "columns", rows):
        raise ValueError(f"The rows have no column {name!r}, which the rule needs.")
    if isinstance(rows, pd.DataFrame):
        return rows[name]
    if isinstance(frame, nw.DataFrame):
        return to_pandas(frame.get_column(str(name)))
    return pd.Series([rows[name]])
