"""Checking what was passed as a table, and picking the class that holds it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import plain
from anchors_widget.tabular.frames.tables import ArrayTable, NarwhalsTable, PandasTable, Table

MOST_COLUMNS = 5_000


def as_table(data: Any, feature_names: Any = None, argument: str = "data") -> Table:
    data = _frame_or_array(data, argument)
    shape = data.shape
    if 0 in shape:
        raise ValueError(f"{argument} must have rows and columns; it is empty, of shape {shape}.")
    if len(shape) != 2:
        remedy = (
            f"Pass {argument}.reshape(len({argument}), -1), flatten the rows to explain likewise, "
            f"and have the model undo it with rows.reshape{(-1, *shape[1:])}."
            if len(shape) > 2
            else "For one column, pass reshape(-1, 1)."
        )
        raise ValueError(
            f"{argument} must be 2-D, with a row for each case; got shape {shape}. {remedy}"
        )
    if shape[1] > MOST_COLUMNS:
        raise ValueError(f"{argument} may have up to {MOST_COLUMNS:,} columns; got {shape[1]:,}.")
    names = _names(getattr(data, "columns", None), feature_names, shape[1], argument)
    if isinstance(data, np.ndarray):
        return ArrayTable(data, names)
    return PandasTable(data) if isinstance(data, pd.DataFrame) else NarwhalsTable(data)


def _frame_or_array(data: Any, argument: str) -> Any:
    if sparse.issparse(data):
        raise TypeError(
            f"{argument} is a sparse matrix. Pass the table from before one-hot or text encoding, "
            f"with a pipeline as the model, or else {argument}.toarray()."
        )
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError(f"{argument} is a masked array. Pass {argument}.filled(np.nan) instead.")
    if isinstance(data, np.ndarray) and data.dtype.names:
        raise TypeError(f"{argument} is a record array. Pass pd.DataFrame({argument}) instead.")
    is_records = isinstance(data, list | tuple) and data and isinstance(data[0], dict)
    if is_records or isinstance(data, dict):
        raise TypeError(f"{argument} is made of dicts. Pass pd.DataFrame({argument}) instead.")
    if isinstance(data, list | tuple):
        return _array_of(data)
    if isinstance(data, pd.DataFrame | np.ndarray):
        return data
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    hint = ""
    if isinstance(frame, nw.LazyFrame):
        hint = " Call its collect() first."
    elif hasattr(data, "to_frame"):
        hint = " For one column, call its to_frame()."
    raise TypeError(
        f"{argument} must be a pandas or polars DataFrame or a 2-D array; got {brief(data)}.{hint}"
    )


def _names(own: Any, given: Any, width: int, argument: str) -> list[Hashable]:
    names = [f"x{position}" for position in range(width)] if own is None else list(own)
    if given is not None:
        given = [plain(name) for name in check_list("feature_names", given, "names")]
        if len(given) != width:
            raise ValueError(
                f"feature_names must name each of the {width} columns; got {len(given)} names."
            )
        if own is not None and given != names:
            raise ValueError(
                "feature_names is for arrays: a data frame's columns keep their own names, "
                f"{brief(names)}; got {brief(given)}."
            )
        names = given
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The columns of {argument} must have distinct names; got duplicates of "
            f"{brief(repeated)}."
        )
    return list(names)


def _array_of(rows: Sequence[Any]) -> Array:
    array = np.array(rows, dtype=object)
    is_numeric = pd.api.types.infer_dtype(array.ravel(), skipna=False) in (
        "integer",
        "floating",
        "mixed-integer-float",
    )
    if not is_numeric:
        return array
    numbers = np.array(rows)  # in which a large integer beside a float would be rounded
    return numbers if (numbers.astype(object) == array)[numbers == numbers].all() else array
