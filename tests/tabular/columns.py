"""Synthetic columns of every kind, and the containers that users hold them in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

GRADES = ["low", "fair", "good", "top", "unused"]


def _pick(values, dtype=None):
    def column(rng, size):
        return pd.Series([values[i] for i in rng.integers(len(values), size=size)], dtype=dtype)

    return column


def _days(rng, size):
    return pd.Series(
        pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=size), "D")
    )


def _moments(rng, size):
    return _days(rng, size) + pd.to_timedelta(rng.integers(86_400_000, size=size), "ms")


def _text(pattern):
    return lambda rng, size: pd.Series([pattern(n) for n in rng.integers(40, size=size).tolist()])


# Kinds that every container can hold.
COMMON = {
    "float": lambda rng, size: pd.Series(rng.normal(size=size)),
    "float32": lambda rng, size: pd.Series(rng.random(size).round(2), dtype="float32"),
    "tiny": lambda rng, size: pd.Series(rng.random(size) * 1e-12),
    "huge": lambda rng, size: pd.Series(rng.normal(size=size) * 1e200),
    "infinite": _pick([-np.inf, -1.5, 0.25, 2.5, np.inf]),
    "integer": lambda rng, size: pd.Series(rng.integers(-500, 500, size)),
    "int8": _pick([-128, -3, 0, 5, 127], "int8"),
    "uint8": _pick([0, 1, 7, 255], "uint8"),
    "beyond_floats": lambda rng, size: pd.Series(2**60 + rng.integers(9, size=size)),
    "mostly_zero": lambda rng, size: pd.Series(rng.random(size) * (rng.random(size) < 0.1)),
    "constant": _pick([7.5]),
    "flag": _pick([0, 1]),
    "boolean": _pick([True, False]),
    "string": _pick(["a", "?", "it's", 'say "hi"', "", "Ünï 北京", "back`tick", "a & b", "x\\y"]),
    "category": _pick(["x", "y", "z"], pd.CategoricalDtype(["z", "unused", "x", "y"])),
    "ordered": _pick(GRADES[:4], pd.CategoricalDtype(GRADES, ordered=True)),
    "date": _days,
    "moment": _moments,
    "zoned": lambda rng, size: (
        _moments(rng, size).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    ),
    "duration": lambda rng, size: pd.Series(pd.to_timedelta(rng.integers(-99, 10**6, size), "s")),
    "number_text": _text(lambda n: "?" if n == 0 else f" {n * 250:,}"),
    "comma_text": _text(lambda n: f"{n + 1} 000,5"),
    "date_text": _text(lambda n: "?" if n == 0 else str(dt.date(2024, 1, 1) + dt.timedelta(n))),
}
PANDAS_ONLY = {
    "float16": _pick([0.1, 0.5, 3.0, 60_000.0], "float16"),
    "uint64": _pick([0, 5, 2**63 + 1, 2**64 - 1], "uint64"),
    "seconds": lambda rng, size: _days(rng, size).dt.as_unit("s"),
    "never": lambda rng, size: pd.Series(
        rng.choice(np.array(["9999-12-31", "1900", "2020"], "M8[s]"), size)
    ),
    "widest": lambda rng, size: pd.Series(rng.uniform(-1, 1, size) * 1.7e308),
    "slashed_dates": _text(lambda n: f"{1990 + n}/06/03"),
    "coded_category": _pick([30, -1, 7], "category"),
    "ordered_codes": _pick([30, -1, 7], pd.CategoricalDtype([30, -1, 7], ordered=True)),
    "intervals": lambda rng, size: pd.Series(pd.cut(rng.random(size), [0, 0.2, 0.7, 1])),
    "periods": lambda rng, size: _days(rng, size).dt.to_period("Q"),
    "date_objects": lambda rng, size: _days(rng, size).dt.date,
    "time_objects": _pick([dt.time(9), dt.time(12, 30), dt.time(18)]),
    "duration_objects": _pick([dt.timedelta(days) for days in range(5)], object),
    "decimals": _pick([Decimal(n) / 4 for n in range(12)]),
    "number_objects": _pick([1, 2.5, 7, -3], object),
    "boolean_objects": _pick([True, False], object),
    "mixed_objects": _pick(["a", 2, 3.5, None, np.nan, pd.NA], object),
    "bytes": _pick([b"a", b"b", b"c"]),
    "sparse": lambda rng, size: pd.Series(rng.integers(4, size=size), dtype="Sparse[int64]"),
    "sparse_flag": lambda rng, size: pd.Series(rng.random(size) < 0.4, dtype="Sparse[bool]"),
    "nothing": _pick([None], object),
    "no_numbers": _pick([np.nan]),
}
KINDS = COMMON | PANDAS_ONLY


def make_column(kind, rng, size, gaps=False):
    column = KINDS[kind](rng, size)
    if not gaps or kind.startswith("sparse"):
        return column
    if column.dtype.kind in "iub":
        column = column.convert_dtypes()
    return column.mask(rng.random(size) < 0.15)


def _to_nullable(frame):
    # Floats stay floats: convert_dtypes would try whole ones as integers.
    def nullable(column):
        if column.dtype.kind == "f":
            return column.astype(str(column.dtype).capitalize())
        return column.convert_dtypes()

    return pd.DataFrame({name: nullable(column) for name, column in frame.items()})


def _to_arrow(frame):
    def dtype(arrow):
        return None if pa.types.is_dictionary(arrow) else pd.ArrowDtype(arrow)

    return pa.Table.from_pandas(frame).to_pandas(types_mapper=dtype)


def _to_polars(frame):
    def column(name, values):
        if not isinstance(values.dtype, pd.CategoricalDtype):
            return pl.Series(name, pa.array(values, from_pandas=True))
        labels = [None if pd.isna(label) else label for label in values]
        is_ordered = values.dtype.ordered
        dtype = pl.Enum(list(values.dtype.categories)) if is_ordered else pl.Categorical
        return pl.Series(name, labels, dtype)

    return pl.DataFrame([column(name, values) for name, values in frame.items()])


CONTAINERS = {
    "pandas": pd.DataFrame.copy,
    "nullable": _to_nullable,
    "arrow": _to_arrow,
    "polars": _to_polars,
}


def row_of(data, position):
    return (
        data.iloc[[position]] if isinstance(data, pd.DataFrame) else data[position : position + 1]
    )


def cells(rows, name):
    """A column of any frame as a pandas Series."""
    column = rows[name]
    return column if isinstance(column, pd.Series) else column.to_pandas()


def numbers(rows, name):
    return cells(rows, name).to_numpy(float, na_value=np.nan)


def is_label(rows, name, *labels):
    return cells(rows, name).astype(object).isin(labels).to_numpy()
