"""The user's table, and new ones of the same kind and dtypes built from its cells."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from anchors_widget.explaining.case import OWN, Picks
from anchors_widget.explaining.checks import brief, check_list
from anchors_widget.rules.arrays import Array, Ints
from anchors_widget.rules.scene import ColumnType
from anchors_widget.rules.source import to_pandas
from anchors_widget.rules.values import is_missing, plain
from anchors_widget.tabular.casting import fit_value

MOST_COLUMNS = 5_000
# Up to this many cells the table is copied, so that changing it later cannot reach the explainer.
_COPIED_CELLS = 5_000_000


class Table(ABC):
    """`own` is the explained row in the form that `prepare` returns."""

    def __init__(self, names: Sequence[Hashable], columns: "list[pd.Series[Any]]") -> None:
        self.names, self.columns = tuple(names), columns
        self.size = len(columns[0])
        self._arrays = [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for column in columns
        ]

    @abstractmethod
    def build(self, picks: Picks, own: Any = None) -> Any: ...

    @abstractmethod
    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any: ...

    def fit_row(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
        """A row's values as their columns would hold them, and the dtypes that can."""
        fitted = list(map(fit_value, self.names, values, (column.dtype for column in self.columns)))
        return tuple(value for value, _ in fitted), [dtype for _, dtype in fitted]

    def values(self, position: int, rows: Ints) -> list[Any]:
        taken = self._arrays[position].take(rows)
        if (
            isinstance(taken, np.ndarray)
            and taken.dtype.kind in "iubf"
            and taken.dtype not in (np.float32, np.float16)
        ):
            return list(taken.tolist())
        return [plain(value) for value in taken]

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if not isinstance(dtype, pd.CategoricalDtype):
            name = f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)
            return ColumnType(self.names[position], name)
        categories = tuple(dtype.categories.tolist())
        return ColumnType(self.names[position], "category", categories, bool(dtype.ordered))


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        frame = frame.copy(deep=frame.size <= _COPIED_CELLS)
        self._labels = frame.columns
        super().__init__(
            frame.columns.tolist(), [_one_chunk(column) for _, column in frame.items()]
        )

    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any:
        return list(zip(values, dtypes, strict=True))

    def build(self, picks: Picks, own: Any = None) -> pd.DataFrame:
        index, has_own = pd.RangeIndex(picks.shape[1]), (picks == OWN).any(axis=1)
        columns: dict[int, Any] = {}
        for position, (array, rows) in enumerate(zip(self._arrays, picks, strict=True)):
            taken = array.take(rows)
            if own is not None:
                value, dtype = own[position]
                if dtype is not self.columns[position].dtype:
                    taken = taken.astype(dtype)
                if has_own[position]:
                    taken = _with_value(taken, rows == OWN, value)
            # Without its dtype spelled out, pandas would turn an object column into another type.
            is_object = taken.dtype == object
            columns[position] = (
                pd.Series(taken, index, dtype=object, copy=False) if is_object else taken
            )
        frame = pd.DataFrame(columns, index=index, copy=False)
        frame.columns = self._labels.copy()
        return frame


class ArrayTable(Table):
    def __init__(self, array: Array, names: Sequence[Hashable]) -> None:
        self._array = np.array(array) if array.size <= _COPIED_CELLS else np.asarray(array)
        dtype = object if array.dtype.kind in "OUS" else None
        super().__init__(
            names, [pd.Series(column, dtype=dtype, copy=False) for column in self._array.T]
        )

    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Array:
        dtype = self._array.dtype
        if dtype.kind in "US":
            return np.array(values, dtype=dtype.kind)
        own = np.empty(len(values), dtype=np.result_type(*set(dtypes)))
        for position, value in enumerate(values):
            own[position] = value
        return own

    def build(self, picks: Picks, own: Any = None) -> Array:
        rows = np.ascontiguousarray(picks.T)
        built: Array = self._array[rows, np.arange(len(picks))]
        if own is not None:
            built = built.astype(np.result_type(built, own), copy=False)
            np.copyto(built, own, where=rows == OWN)
        return built


class NarwhalsTable(Table):
    """Polars, or any other frame that narwhals reads."""

    def __init__(self, frame: "nw.DataFrame[Any]") -> None:
        self._backend = frame.implementation
        self._native = [column.to_native() for column in frame.iter_columns()]
        super().__init__(frame.columns, [to_pandas(column) for column in frame.iter_columns()])

    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any:
        own = []
        for position, (value, dtype) in enumerate(zip(values, dtypes, strict=True)):
            column = self._column(position)
            kind = column.dtype
            # The pandas view hides whether a missing float was null or NaN: follow the column.
            as_nan = kind.is_float() and not column.null_count() and column.is_nan().any()
            if is_missing(value):
                value = float("nan") if as_nan else None
            elif isinstance(kind, nw.Enum) and value not in kind.categories:
                kind = nw.Enum([*kind.categories, value])
            elif kind.is_integer() and dtype is not self.columns[position].dtype:
                kind = nw.Int64() if isinstance(value, int) else nw.Float64()
            elif isinstance(kind, nw.Date):
                value = value.date()
            if isinstance(value, pd.Timestamp | pd.Timedelta):
                own.append(self._exact_time(column, value))
            else:
                own.append(
                    nw.new_series(column.name, [value], kind, backend=self._backend).to_native()
                )
        return own

    def build(self, picks: Picks, own: Any = None) -> Any:
        columns = {}
        for position, rows in enumerate(picks):
            taken = self._column(position)[np.maximum(rows, 0)]
            if own is not None:
                single = nw.from_native(own[position], series_only=True)
                if single.dtype != taken.dtype:
                    is_enum = isinstance(taken.dtype, nw.Enum)
                    taken = (taken.cast(nw.String) if is_enum else taken).cast(single.dtype)
                if (rows == OWN).any():
                    both = nw.concat([taken.to_frame(), single.to_frame()]).get_column(taken.name)
                    taken = both[np.where(rows == OWN, len(rows), np.arange(len(rows)))]
            columns[taken.name] = taken
        return nw.from_dict(columns, backend=self._backend).to_native()

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if isinstance(self._column(position).dtype, nw.String):
            return ColumnType(self.names[position], "object")
        return super().column_type(position, dtype)

    def _column(self, position: int) -> "nw.Series[Any]":
        column: nw.Series[Any] = nw.from_native(self._native[position], series_only=True)
        return column

    def _exact_time(self, column: "nw.Series[Any]", value: pd.Timestamp | pd.Timedelta) -> Any:
        """By way of a count of ticks, since Python's own times stop at microseconds."""
        unit = getattr(column.dtype, "time_unit", "us")
        ticks = int(value.as_unit(unit).asm8.view("i8"))  # type: ignore[arg-type]
        single = nw.new_series(column.name, [ticks], nw.Int64(), backend=self._backend)
        return single.cast(column.dtype).to_native()


def as_table(data: Any, feature_names: Any = None, argument: str = "data") -> Table:
    if sparse.issparse(data):
        raise TypeError(
            f"{argument} is a sparse matrix. Pass the table from before one-hot or text encoding, "
            f"with a pipeline as the model, or else {argument}.toarray()."
        )
    if isinstance(data, list | tuple):
        data = _array_of(data)
    frame = (
        None
        if isinstance(data, pd.DataFrame | np.ndarray)
        else nw.from_native(data, pass_through=True)
    )
    if not isinstance(data, pd.DataFrame | np.ndarray) and not isinstance(frame, nw.DataFrame):
        hint = " Call its collect() first." if isinstance(frame, nw.LazyFrame) else ""
        raise TypeError(
            f"{argument} must be a pandas or polars DataFrame or a 2-D array; got "
            f"{brief(data)}.{hint}"
        )
    shape = (data if frame is None else frame).shape
    if len(shape) != 2 or not all(shape):
        raise ValueError(
            f"{argument} must be a table of rows and columns, not empty; got shape {shape}."
        )
    if shape[1] > MOST_COLUMNS:
        raise ValueError(f"{argument} may have up to {MOST_COLUMNS:,} columns; got {shape[1]:,}.")
    names = _names(
        getattr(data if frame is None else frame, "columns", None),
        feature_names,
        shape[1],
        argument,
    )
    if isinstance(data, np.ndarray):
        return ArrayTable(data, names)
    return PandasTable(data) if frame is None else NarwhalsTable(frame)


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
    return np.array(rows) if is_numeric else array


def _one_chunk(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Taking from an Arrow column in several chunks joins them anew each time."""
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        chunked = column.array.__arrow_array__()
        if chunked.num_chunks > 1:
            return pd.Series(pd.array(chunked.combine_chunks(), dtype=column.dtype), copy=False)
    return column


def _with_value(taken: Any, where: Array, value: Any) -> Any:
    if isinstance(taken, np.ndarray) and taken.dtype == object:
        boxed = np.empty(1, dtype=object)  # or a list in a cell would be spread over the column
        boxed[0] = value
        taken[where] = boxed
    elif isinstance(taken, np.ndarray) and taken.dtype.kind in "mM":
        taken[where] = "NaT" if value is pd.NaT else value.asm8
    else:
        taken[where] = value
    return taken
