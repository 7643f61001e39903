"""Reading the explained row, and other rows such as a test set, from any supported container."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from anchors_widget._utils.types import Series
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.rules.source import to_pandas
from anchors_widget.tabular.data.casting import NativeNaN, NativeNull
from anchors_widget.tabular.data.tables import ArrayTable, PandasTable, Table, as_table


def read_row(row: Any, names: Sequence[Hashable], positional: bool) -> tuple[list[Any], Any]:
    """Return a row's values in the order of `names`, and its index label if it has one.

    `positional` is True if we generated the names, so that a row's own names cannot match them.
    """
    if sparse.issparse(row):
        raise TypeError("row is a sparse matrix. Pass row.toarray() instead.")
    if _is_frame(row) and len(row) != 1:
        raise ValueError(
            f"row must be one row; got a table of {len(row):,}. Pick one, or use explain_many."
        )
    row = _FrameRows(row)[0] if _is_frame(row) else row
    label = _label(row)
    if isinstance(row, pd.Series):
        if repeated := list(row.index[row.index.duplicated()] if row.index.has_duplicates else ()):
            raise ValueError(f"row has duplicate columns: {brief(repeated)}.")
        unnamed = list(row.index) == list(range(len(names))) and not set(row.index) & set(names)
        row = list(row.array) if unnamed else dict(zip(row.index, row.array, strict=True))
    elif set(names) <= set(getattr(row, "_fields", ())):  # a named tuple, as from itertuples
        row = {name: getattr(row, str(name)) for name in names}
    if isinstance(row, Mapping):
        if positional and len(row) == len(names) and not set(row) & set(names):
            return list(row.values()), label
        check_columns("row", list(row), names)
        return [row[name] for name in names], label
    if hasattr(row, "__array__"):
        row = np.asarray(row)
        row = row[0] if row.shape[:-1] == (1,) else row
    elif not isinstance(row, list | tuple):
        raise TypeError(
            f"row must be a Series, a one-row frame, a dict or an array; got {brief(row)}."
        )
    if getattr(row, "ndim", 1) != 1 or len(row) != len(names):
        raise ValueError(
            f"row must have one value for each of the {len(names)} columns; got {brief(row)}."
        )
    return list(row), label


def check_columns(argument: str, given: Sequence[Hashable], names: Sequence[Hashable]) -> None:
    has, needs = set(given), set(names)
    if lacking := [name for name in names if name not in has]:
        raise ValueError(
            f"{argument} is missing the columns {brief(lacking)}, which the explainer's data has. "
            "If one of them is the target, drop it from that data."
        )
    if extra := [name for name in given if name not in needs]:
        raise ValueError(
            f"{argument} has the columns {brief(extra)}, which the explainer's data does not. "
            "If one of them is the target, drop it."
        )


def split_rows(rows: Any) -> Sequence[Any]:
    """Split a table lazily into single rows. A single row gives a list of that row."""
    if _is_frame(rows):
        return _FrameRows(rows)
    if isinstance(rows, np.ndarray):
        return [rows] if rows.ndim == 1 else rows  # type: ignore[return-value]
    containers = (pd.Series, pd.DataFrame, Mapping, np.ndarray, list, tuple)
    if isinstance(rows, list | tuple) and all(isinstance(row, containers) for row in rows):
        return rows
    return [rows]


def copy_rows(rows: Any) -> Any:
    """Copy the containers of one row or many. The objects in the cells are not copied."""
    if isinstance(rows, pd.DataFrame | pd.Series | np.ndarray):
        return rows.copy()
    if isinstance(rows, list | tuple) and split_rows(rows) is rows:
        return list(map(copy_rows, rows))
    if _is_frame(rows) or isinstance(rows, list):
        return copy.copy(rows)
    if isinstance(rows, Mapping):
        return dict(rows)
    return np.asarray(rows).copy() if hasattr(rows, "__array__") else rows


def index_labels(inputs: Sequence[Any]) -> list[Any]:
    """Return the index label of each row from `split_rows`, or None, without reading its values."""
    if isinstance(inputs, _FrameRows):
        return list(map(plain, getattr(inputs.frame, "index", [None] * len(inputs))))
    return list(map(_label, inputs))


def _label(row: Any) -> Any:
    if isinstance(row, pd.DataFrame):
        return plain(row.index[0]) if len(row) == 1 else None
    return plain(row.name) if isinstance(row, pd.Series) else getattr(row, "Index", None)


def _cell(column: "nw.Series[Any]") -> Any:
    """Return the only value of a series exactly, including any nanoseconds."""
    kind = column.dtype
    if column.null_count():
        return NativeNull("nan") if kind.is_float() else None
    if isinstance(kind, nw.Datetime | nw.Duration) and kind.time_unit == "ns":
        return to_pandas(column).iloc[0]
    is_polars_time = isinstance(kind, nw.Time) and column.implementation.is_polars()
    if is_polars_time and column.cast(nw.Int64).item() % 1000:
        raise ValueError(
            f"The row's {column.name!r} is a time of day with nanoseconds, which Python cannot "
            "hold. Cast that column to Duration or Int64, in the data and the row."
        )
    value = column.to_list()[0]
    if kind.is_float() and value != value:
        return NativeNaN(value)
    # `fit_value` takes a numpy float as exact, and so does not round it to a narrower one.
    return (np.float32 if kind == nw.Float32 else np.float64)(value) if kind.is_float() else value


def _is_frame(rows: Any) -> bool:
    return isinstance(rows, pd.DataFrame) or nw.dependencies.is_into_dataframe(rows)


class _FrameRows(Sequence[Any]):
    """The rows of a data frame, each built only when it is accessed."""

    def __init__(self, rows: Any) -> None:
        self.frame = rows

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        if not isinstance(self.frame, pd.DataFrame):
            row = nw.from_native(self.frame, eager_only=True)[position : position + 1]
            return {name: _cell(row.get_column(name)) for name in row.columns}
        # Copy cell by cell, because `iloc` would turn large integers into floats in a row that has
        # floats.
        values = np.fromiter((cells.array[position] for _, cells in self.frame.items()), object)
        return pd.Series(values, self.frame.columns, dtype=object, name=self.frame.index[position])


def table_like(known: Table, data: Any) -> Table:
    """Convert other data, such as a test set, to the columns and dtypes of the known table."""
    if isinstance(known, ArrayTable):
        if hasattr(data, "columns"):
            is_named = set(data.columns) == set(known.names)
            data = np.asarray(data[list(known.names)] if is_named else data)
        if (width := len(as_table(data).names)) != len(known.names):
            raise ValueError(
                f"data must have the explainer's {len(known.names)} columns; got {width}. If the "
                "target is among them, drop it."
            )
        return as_table(data, known.names)
    table = as_table(data)
    if type(table) is not type(known):
        raise TypeError(
            f"data must be the same kind of table as the explainer's; got {brief(data)}."
        )
    check_columns("data", table.names, known.names)
    if not isinstance(known, PandasTable):
        return as_table(nw.from_native(data).select(known.names).to_native())
    by_name = dict(zip(table.names, table.columns, strict=True))
    columns = (by_name[name].reset_index(drop=True) for name in known.names)
    frame = pd.concat(map(_conform, known.names, columns, known.dtypes), axis=1)
    return PandasTable(frame.set_axis(known.labels, axis=1))


def _conform(name: Hashable, column: Series, dtype: Any) -> Series:
    """Cast a column to the known dtype, unless that would change a value."""
    if isinstance(dtype, pd.CategoricalDtype):
        # Use the known codes for the labels, because some models read the codes.
        new = [label for label in column.dropna().unique() if label not in dtype.categories]
        levels = [*dtype.categories, *new] if new else dtype.categories
        return column.astype(object).astype(pd.CategoricalDtype(levels, dtype.ordered))
    if column.dtype == dtype:
        return column
    content = column.dropna().infer_objects()
    # Keep the column as it is if integers cannot hold its missing cells, fractions or large
    # numbers.
    to_integer = dtype.kind in "iub" and content.dtype.kind in "iubf"
    try:
        with np.errstate(invalid="ignore"):
            cast = column.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        if to_integer:
            return column
        raise ValueError(
            f"data's {name!r} must fit that column of the explainer's data, which holds {dtype}; "
            f"got {column.dtype}, such as {brief(content.head(3).tolist())}."
        ) from None
    if to_integer:
        is_kept = cast.isna().equals(column.isna()) and (cast.dropna() == content).all()
        return cast if is_kept else column
    # Times in a finer unit keep that unit, as they do in the explained row.
    is_rounded = dtype.kind == column.dtype.kind and dtype.kind in "mM"
    return column if is_rounded and not cast.astype(column.dtype).equals(column) else cast
