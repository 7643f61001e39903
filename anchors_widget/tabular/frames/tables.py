"""The user's table, and new ones of the same kind and dtypes built from its cells."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Ints
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.explain.case import INSTANCE, Donors
from anchors_widget.records.scene import ColumnType
from anchors_widget.rules.source import to_pandas
from anchors_widget.tabular.frames.casting import fit_value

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
    def build(self, picks: Donors, own: Any = None) -> Any: ...

    @abstractmethod
    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any: ...

    def fit_row(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
        """A row's values as their columns would hold them, and the dtypes that can."""
        fitted = list(map(fit_value, self.names, values, (column.dtype for column in self.columns)))
        return tuple(value for value, _ in fitted), [dtype for _, dtype in fitted]

    def values(self, position: int, rows: Ints) -> list[Any]:
        taken = _take(self._arrays[position], rows)
        if (
            isinstance(taken, np.ndarray)
            and taken.dtype.kind in "iubf"
            and taken.dtype not in (np.float32, np.float16)
        ):
            return list(taken.tolist())
        return [plain(value) for value in taken]

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if not isinstance(dtype, pd.CategoricalDtype):
            return ColumnType(self.names[position], _dtype_name(dtype))
        categories = tuple(dtype.categories.tolist())
        return ColumnType(self.names[position], "category", categories, bool(dtype.ordered))


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        frame = frame.copy(deep=frame.size <= _COPIED_CELLS)
        self.labels = frame.columns
        super().__init__(
            frame.columns.tolist(), [_one_chunk(column) for _, column in frame.items()]
        )

    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any:
        return list(zip(values, dtypes, strict=True))

    def build(self, picks: Donors, own: Any = None) -> pd.DataFrame:
        index, has_own = pd.RangeIndex(picks.shape[1]), (picks == INSTANCE).any(axis=1)
        columns: dict[int, Any] = {}
        for position, (array, rows) in enumerate(zip(self._arrays, picks, strict=True)):
            taken = _take(array, rows)
            if own is not None:
                value, dtype = own[position]
                if dtype is not self.columns[position].dtype:
                    taken = taken.astype(dtype)
                if has_own[position]:
                    taken = _with_value(taken, rows == INSTANCE, value)
            # Without its dtype spelled out, pandas would turn an object column into another type.
            is_object = taken.dtype == object
            columns[position] = (
                pd.Series(taken, index, dtype=object, copy=False) if is_object else taken
            )
        frame = pd.DataFrame(columns, index=index, copy=False)
        frame.columns = self.labels.copy()
        return frame


class ArrayTable(Table):
    def __init__(self, array: Array, names: Sequence[Hashable]) -> None:
        is_copied = array.size <= _COPIED_CELLS
        self._array = np.array(array, order="C") if is_copied else np.asarray(array)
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

    def build(self, picks: Donors, own: Any = None) -> Array:
        built: Array
        if self._array.flags.c_contiguous:  # by flat position, which is several times as fast
            built = self._array.take((picks * len(picks)).T + np.arange(len(picks)))
        else:
            built = self._array[np.ascontiguousarray(picks.T), np.arange(len(picks))]
        if own is not None:
            built = built.astype(np.result_type(built, own), copy=False)
            if picks.size and picks.min() == INSTANCE:
                np.copyto(built, own, where=picks.T == INSTANCE)
        return built


class NarwhalsTable(Table):
    """Polars, or any other frame that narwhals reads."""

    def __init__(self, frame: "nw.DataFrame[Any]") -> None:
        self._backend = frame.implementation
        self._native = [column.to_native() for column in frame.iter_columns()]
        super().__init__(frame.columns, [to_pandas(column) for column in frame.iter_columns()])

    def prepare(self, values: Sequence[Any], dtypes: Sequence[Any]) -> Any:
        return [
            self._single(self._column(position), value, dtype is not known.dtype).to_native()
            for position, (value, dtype, known) in enumerate(
                zip(values, dtypes, self.columns, strict=True)
            )
        ]

    def build(self, picks: Donors, own: Any = None) -> Any:
        columns, has_own = {}, (picks == INSTANCE).any(axis=1)
        for position, (name, rows) in enumerate(zip(self.names, picks, strict=True)):
            native, single = self._native[position], own[position] if own else None
            is_plain = self._backend.is_polars() and not has_own[position]
            if is_plain and (single is None or single.dtype == native.dtype):
                columns[str(name)] = native.gather(rows)  # the usual case, at half the cost
            else:
                columns[str(name)] = self._take(position, rows, single).to_native()
        return nw.from_dict(columns, backend=self._backend).to_native()

    def _take(self, position: int, rows: Ints, own: Any) -> "nw.Series[Any]":
        taken = self._column(position)[np.maximum(rows, 0)]
        if own is None:
            return taken
        single = nw.from_native(own, series_only=True).alias(taken.name)
        if single.dtype != taken.dtype:
            is_enum = isinstance(taken.dtype, nw.Enum)
            taken = (taken.cast(nw.String) if is_enum else taken).cast(single.dtype)
        both = nw.concat([taken.to_frame(), single.to_frame()]).get_column(taken.name)
        return both[np.where(rows == INSTANCE, len(rows), np.arange(len(rows)))]

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if isinstance(self._column(position).dtype, nw.String):
            return ColumnType(self.names[position], "object")
        return super().column_type(position, dtype)

    def _column(self, position: int) -> "nw.Series[Any]":
        column: nw.Series[Any] = nw.from_native(self._native[position], series_only=True)
        return column.alias(str(self.names[position]))  # an Arrow array has no name of its own

    def _single(self, column: "nw.Series[Any]", value: Any, is_wider: bool) -> "nw.Series[Any]":
        """One value as a series of the column's dtype, or of a wider one that can hold it."""
        kind = column.dtype

        def series(content: Any, dtype: Any) -> "nw.Series[Any]":
            return nw.new_series(column.name, [content], dtype, backend=self._backend)

        if is_missing(value):
            # The pandas view hides whether a missing float was null or NaN: follow the column.
            if kind.is_float() and not column.null_count() and column.is_nan().any():
                return series(float("nan"), kind)
            return column.head(1).shift(1)
        if isinstance(kind, nw.Categorical) and not is_wider:
            return column.filter(column == value).head(1)  # with the column's own codes
        if isinstance(kind, nw.Enum) and is_wider:
            return series(value, nw.Enum([*kind.categories, value]))
        if kind.is_integer() and is_wider:
            return series(value, nw.Int64() if isinstance(value, int) else nw.Float64())
        if isinstance(kind, nw.Date):
            return series(value.date(), kind)
        if isinstance(kind, nw.Datetime | nw.Duration):
            # By way of a count of ticks, since Python's own times stop at microseconds.
            ticks = int(value.as_unit(kind.time_unit).asm8.view("i8"))
            return series(ticks, nw.Int64()).cast(kind)
        # In the library's own terms where possible, as narwhals cannot name every dtype.
        native = column.to_native()
        if self._backend.is_polars():
            exact = type(native)(column.name, [value], native.dtype)
        elif self._backend.is_pyarrow():
            exact = series(value, None).to_native().cast(native.type)
        else:
            return series(value, kind)
        return cast("nw.Series[Any]", nw.from_native(exact, series_only=True))


def _take(column: Any, rows: Ints) -> Any:
    """numpy's `take` would first copy the whole of a column that is a view of a matrix."""
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows)


def _dtype_name(dtype: Any) -> str:
    """A name from which pandas rebuilds the same dtype: several print as "string"."""
    if isinstance(dtype, pd.ArrowDtype):
        return str(dtype).replace("string[", "utf8[") if str(dtype)[:6] == "string" else str(dtype)
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def _one_chunk(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Taking from an Arrow column in several chunks joins them anew each time."""
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        chunked = column.array.__arrow_array__()
        if chunked.num_chunks > 1:
            return pd.Series(pd.array(chunked.combine_chunks(), dtype=column.dtype), copy=False)
    return column


def _with_value(taken: Any, where: Array, value: Any) -> Any:
    if isinstance(taken, pd.arrays.ArrowExtensionArray):  # assignment fails for nested types
        both = pd.concat([pd.Series(taken), pd.Series([value], dtype=taken.dtype)]).array
        return both.take(np.where(where, len(taken), np.arange(len(taken))))
    if isinstance(taken, pd.arrays.SparseArray):  # which cannot be assigned to
        return pd.array(_with_value(np.array(taken), where, value), dtype=taken.dtype)
    if isinstance(taken, np.ndarray) and taken.dtype == object:
        boxed = np.empty(1, dtype=object)  # or a list in a cell would be spread over the column
        boxed[0] = value
        taken[where] = boxed
    elif isinstance(taken, np.ndarray) and taken.dtype.kind in "mM":
        taken[where] = "NaT" if value is pd.NaT else value.asm8
    else:
        taken[where] = value
    return taken
