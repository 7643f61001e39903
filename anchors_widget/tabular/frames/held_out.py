"""Other rows, such as a test set, in the column order and dtypes of the explainer's table."""

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.validation import brief
from anchors_widget.tabular.frames.intake import as_table
from anchors_widget.tabular.frames.rows import check_columns
from anchors_widget.tabular.frames.tables import ArrayTable, PandasTable, Table


def table_like(known: Table, data: Any) -> Table:
    if isinstance(known, ArrayTable):
        return _array_like(known, data)
    table = as_table(data)
    if type(table) is not type(known):
        raise TypeError(
            f"data must be the same kind of table as the explainer's; got {brief(data)}."
        )
    check_columns("data", table.names, known.names)
    if not isinstance(known, PandasTable):
        return as_table(nw.from_native(data).select(known.names).to_native())
    columns = dict(zip(table.names, table.columns, strict=True))
    conformed = [
        _conform(name, columns[name].reset_index(drop=True), column.dtype)
        for name, column in zip(known.names, known.columns, strict=True)
    ]
    return PandasTable(pd.concat(conformed, axis=1).set_axis(known.labels, axis=1))


def _array_like(known: Table, data: Any) -> Table:
    if hasattr(data, "columns"):
        is_named = set(data.columns) == set(known.names)
        data = np.asarray(data[list(known.names)] if is_named else data)
    width = len(as_table(data).names)
    if width != len(known.names):
        raise ValueError(
            f"data must have the explainer's {len(known.names)} columns; got {width}. If the "
            "target is among them, drop it."
        )
    return as_table(data, known.names)


def _conform(name: Hashable, column: "pd.Series[Any]", dtype: Any) -> "pd.Series[Any]":
    """A column in the known dtype, unless that would change a value."""
    if isinstance(dtype, pd.CategoricalDtype):
        # A test set has its own codes for the same labels, and some models read the codes.
        new = [label for label in column.dropna().unique() if label not in dtype.categories]
        levels = [*dtype.categories, *new] if new else dtype.categories
        return column.astype(object).astype(pd.CategoricalDtype(levels, dtype.ordered))
    if column.dtype == dtype:
        return column
    content = column.dropna().infer_objects()
    if dtype.kind in "iub" and content.dtype.kind in "iubf":
        # Missing cells, fractions or larger numbers stay in the dtype that can hold them.
        with np.errstate(invalid="ignore"):
            try:
                cast = column.astype(dtype)
            except (TypeError, ValueError, OverflowError):
                return column
        is_kept = cast.isna().equals(column.isna()) and (cast.dropna() == content).all()
        return cast if is_kept else column
    try:
        cast = column.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"data's {name!r} must fit that column of the explainer's data, which holds {dtype}; "
            f"got {column.dtype}, such as {brief(content.head(3).tolist())}."
        ) from None
    # Finer times stay as they are, as they do in the explained row.
    is_rounded = dtype.kind == column.dtype.kind and dtype.kind in "mM"
    return column if is_rounded and not cast.astype(column.dtype).equals(column) else cast
