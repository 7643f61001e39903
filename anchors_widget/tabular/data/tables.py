"""Validating the user's table, and building batches of the same type and dtypes from its cells.

`as_table` wraps the data in a `Table`. There is one subclass for pandas, one for numpy arrays, and
one for polars and the other libraries that narwhals supports.
"""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, Self, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.typing import IntoSeries
from pandas.api.extensions import ExtensionArray
from scipy import sparse

from anchors_widget._utils.types import Array, Ints
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.results.display_data import ColumnType
from anchors_widget.rules.source import to_pandas
from anchors_widget.sampling import SourceRows
from anchors_widget.tabular.data.casting import NativeNaN, NativeNull, fit_value, inexact

MOST_COLUMNS = 5_000
CELLS_IN_A_BATCH = 10_000_000
# A table of up to this many cells is copied, so that later changes to it do not affect us.
_COPIED_CELLS = 5_000_000
# An array is built this many columns at a time, so that the work fits in the processor's cache.
_COLUMNS_AT_ONCE = 64
# numpy is slow to compute the name of a dtype.
_numpy_name = cache(str)


class Table(ABC):
    """The user's table, from whose cells we build batches for the model.

    A batch is described by source row indices, one for each cell. An index from 0 up is a row of
    the table. A negative index selects one of the values that `with_extra` added to the column: -1
    is the first, -2 the second, and so on.
    """

    def __init__(self, names: Sequence[Hashable], columns: "list[pd.Series[Any]]") -> None:
        self.names, self.columns = tuple(names), columns
        self.size, self.dtypes = len(columns[0]), [column.dtype for column in columns]
        self._arrays = [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for column in columns
        ]

    @abstractmethod
    def build(self, source_rows: SourceRows) -> Any:
        """Build a batch of the same type and dtypes as the user's table."""

    @abstractmethod
    def _set_extra(self, values: Sequence[Sequence[Any]], dtypes: Sequence[Any]) -> None: ...

    def with_extra(self, values: Sequence[Sequence[Any]], dtypes: Sequence[Any]) -> Self:
        """Return this table with a list of extra values for each column, which no row need have.

        `dtypes` are those that `fit_row` returned. The table's cells are shared, and not copied.
        """
        other = copy.copy(self)
        other._set_extra(values, dtypes)
        return other

    def take(self, rows: Ints) -> Any:
        """Build a batch of unchanged rows."""
        return self.build(np.tile(rows, (len(self.names), 1)))

    def take_with_index(self, rows: Ints) -> Any:
        """Build a batch of unchanged rows, under their own index labels if they have any."""
        batch = self.take(rows)
        return batch.set_axis(self.index[rows]) if isinstance(self, PandasTable) else batch

    def fit_row(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
        """Return a row's values as the columns would store them, and the dtypes that hold them."""
        fitted = list(map(fit_value, self.names, values, self.dtypes))
        return tuple(value for value, _ in fitted), [dtype for _, dtype in fitted]

    def cells(self, given: Sequence[Any], fitted: Sequence[Any]) -> list[Any]:
        """Return a row's values for `with_extra`, given the originals and those from `fit_row`."""
        return list(fitted)

    def values(self, position: int, rows: Ints) -> list[Any]:
        """Return some cells of one column as Python values."""
        return [plain(value) for value in _take(self._arrays[position], rows)]

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if not isinstance(dtype, pd.CategoricalDtype):
            return ColumnType(self.names[position], _dtype_name(dtype))
        categories = tuple(dtype.categories.tolist())
        return ColumnType(self.names[position], "category", categories, bool(dtype.ordered))


class PandasTable(Table):
    _extra: Sequence[Array | ExtensionArray] = ()

    def __init__(self, frame: pd.DataFrame) -> None:
        frame = frame.copy(deep=frame.size <= _COPIED_CELLS)
        self.labels, self.index = frame.columns, frame.index
        super().__init__(self.labels.tolist(), [_one_chunk(column) for _, column in frame.items()])

    def _set_extra(self, values: Sequence[Sequence[Any]], dtypes: Sequence[Any]) -> None:
        self._extra = list(map(_as_array, values, dtypes))
        self._wider = {at: new for at, new in enumerate(dtypes) if new is not self.dtypes[at]}

    def build(self, source_rows: SourceRows) -> pd.DataFrame:
        index = pd.RangeIndex(source_rows.shape[1])
        has_extra = np.asarray((source_rows < 0).any(axis=1))
        columns: dict[int, Any] = {}
        for position, (array, rows) in enumerate(zip(self._arrays, source_rows, strict=True)):
            taken = _take(array, np.maximum(rows, 0) if has_extra[position] else rows)
            if self._extra and position in self._wider:
                taken = taken.astype(self._wider[position])
            if has_extra[position]:
                taken = _with_extra(taken, rows, self._extra[position])
            if taken.dtype == object:  # Otherwise pandas would infer another dtype.
                taken = pd.Series(taken, index, dtype=object, copy=False)
            columns[position] = taken
        frame = pd.DataFrame(columns, index=index, copy=False)
        frame.columns = self.labels.copy()
        return frame


class ArrayTable(Table):
    def __init__(self, array: Array, names: Sequence[Hashable]) -> None:
        is_copied = array.size <= _COPIED_CELLS
        self._array = np.array(array, order="C") if is_copied else np.asarray(array)
        self._extra = self._array[:0]
        dtype = object if array.dtype.kind in "OUS" else None
        columns = [pd.Series(column, dtype=dtype, copy=False) for column in self._array.T]
        super().__init__(names, columns)

    def _set_extra(self, values: Sequence[Sequence[Any]], dtypes: Sequence[Any]) -> None:
        padded = [some[i % len(some)] for i in range(max(map(len, values))) for some in values]
        cells, kind = _as_array(padded, np.result_type(*set(dtypes))), self._array.dtype.kind
        self._extra = (cells.astype(kind) if kind in "US" else cells).reshape(-1, len(values))

    def build(self, source_rows: SourceRows) -> Array:
        array, extra, (width, count) = self._array, self._extra, source_rows.shape
        built, columns = np.empty((count, width), np.result_type(array, extra)), np.arange(width)
        for start in range(0, width, _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)
            rows = np.ascontiguousarray(source_rows[part].T)
            if array.flags.c_contiguous:  # Indexing by flat position is several times as fast.
                flat = rows.astype(np.intp) * width + columns[part]
                built[:, part] = array.take(flat, mode="clip")
            else:
                built[:, part] = array[np.maximum(rows, 0), columns[part]]
            for place in range(-rows.min(initial=0)):
                np.copyto(built[:, part], extra[place, part], where=rows == -1 - place)
        return built


class NarwhalsTable(Table):
    """A polars frame, an Arrow table, or any other frame that narwhals supports."""

    _extra: Sequence[IntoSeries] = ()  # These are native series, which can be pickled.

    def __init__(self, frame: "nw.DataFrame[Any]") -> None:
        self._backend = frame.implementation
        self._native = [column.to_native() for column in frame.iter_columns()]
        super().__init__(frame.columns, [to_pandas(column) for column in frame.iter_columns()])

    def cells(self, given: Sequence[Any], fitted: Sequence[Any]) -> list[Any]:
        # `fit_row` makes both a null and a NaN into a NaN, but the model may tell them apart.
        pairs = zip(given, fitted, strict=True)
        return [own if isinstance(own, NativeNaN | NativeNull) else fit for own, fit in pairs]

    def _set_extra(self, values: Sequence[Sequence[Any]], dtypes: Sequence[Any]) -> None:
        self._extra = []
        for position, (some, dtype) in enumerate(zip(values, dtypes, strict=True)):
            column = self._column(position)
            wider = None if dtype is self.dtypes[position] else dtype
            singles = [self._single(column, value, wider) for value in some]
            self._extra.append(_joined(singles).to_native())

    def build(self, source_rows: SourceRows) -> Any:
        columns, has_extra = {}, np.asarray((source_rows < 0).any(axis=1))
        for position, (name, rows) in enumerate(zip(self.names, source_rows, strict=True)):
            native = self._native[position]
            extra: Any = self._extra[position] if self._extra else native
            if (
                self._backend.is_polars()
                and not has_extra[position]
                and extra.dtype == native.dtype
            ):
                columns[str(name)] = native.gather(rows)  # This is twice as fast.
                continue
            taken = self._column(position)[np.maximum(rows, 0)]
            if self._extra:
                taken = _joined([taken, nw.from_native(extra, series_only=True)])[_after(rows)]
            columns[str(name)] = taken.to_native()
        return nw.from_dict(columns, backend=self._backend).to_native()

    def column_type(self, position: int, dtype: Any) -> ColumnType:
        if isinstance(self._column(position).dtype, nw.String):
            return ColumnType(self.names[position], "object")
        return super().column_type(position, dtype)

    def _column(self, position: int) -> "nw.Series[Any]":
        column: nw.Series[Any] = nw.from_native(self._native[position], series_only=True)
        return column.alias(str(self.names[position]))  # an Arrow array has no name of its own

    def _single(self, column: "nw.Series[Any]", value: Any, wider: Any) -> "nw.Series[Any]":
        """Make a series of one value, in the column's dtype or in a `wider` one if given."""
        kind, is_wider = column.dtype, wider is not None

        def series(content: Any, dtype: Any) -> "nw.Series[Any]":
            return nw.new_series(column.name, [content], dtype, backend=self._backend)

        if is_missing(value):
            # If the row does not say whether it is a null or a NaN, use what the column has.
            may_be_nan = kind.is_float() and not isinstance(value, NativeNull)
            is_nan = isinstance(value, NativeNaN)
            if may_be_nan and (is_nan or (not column.null_count() and column.is_nan().any())):
                return series(float("nan"), kind)
            return column.head(1).shift(1)
        if isinstance(kind, nw.Categorical) and not is_wider:
            return column.filter(column == value).head(1)  # This keeps the codes.
        if isinstance(kind, nw.Enum) and is_wider:
            return series(value, nw.Enum(list(wider.categories)))
        if (kind.is_integer() or kind.is_float()) and is_wider:
            return series(value, nw.Float64() if wider.kind == "f" else nw.Int64())
        if isinstance(kind, nw.Date):
            if value != value.normalize():
                raise inexact(column.name, value, kind)
            return series(value.date(), kind)
        if isinstance(kind, nw.Datetime | nw.Duration):
            if is_wider:
                unit: Any = getattr(wider, "unit", None) or np.datetime_data(wider)[0]
                zone = getattr(kind, "time_zone", None)
                kind = nw.Datetime(unit, zone) if wider.kind == "M" else nw.Duration(unit)
            # Convert through an integer, because Python's times have no nanoseconds.
            ticks = int(value.as_unit(kind.time_unit).asm8.view("i8"))
            return series(ticks, nw.Int64()).cast(kind)
        # Use the native library where possible, because narwhals cannot represent every dtype.
        native = column.to_native()
        if self._backend.is_polars():
            exact = type(native)(column.name, [value], native.dtype)
        elif self._backend.is_pyarrow():
            exact = series(value, None).to_native().cast(native.type)
        else:
            return series(value, kind)
        single = cast("nw.Series[Any]", nw.from_native(exact, series_only=True))
        if isinstance(kind, nw.Decimal) and single.to_list()[0] != Decimal(str(value)):
            raise inexact(column.name, value, kind)
        return single


def _take(column: Any, rows: Ints) -> Any:
    """Take rows from a column. numpy's `take` would first copy a non-contiguous column whole."""
    is_strided = isinstance(column, np.ndarray) and not column.flags.c_contiguous
    return column[rows] if is_strided else column.take(rows)


def _dtype_name(dtype: Any) -> str:
    """Return a name from which pandas rebuilds the same dtype. Several dtypes print as "string"."""
    if isinstance(dtype, np.dtype):
        return _numpy_name(dtype)
    if isinstance(dtype, pd.ArrowDtype):
        return str(dtype).replace("string[", "utf8[") if str(dtype)[:6] == "string" else str(dtype)
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def _one_chunk(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Combine the chunks of an Arrow column once, because each `take` would otherwise do so."""
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        chunked = column.array.__arrow_array__()
        if chunked.num_chunks > 1:
            return pd.Series(pd.array(chunked.combine_chunks(), dtype=column.dtype), copy=False)
    return column


def _as_array(values: Sequence[Any], dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype) and all(type(value) is str for value in values):
        return _from_codes(list(map(dtype.categories.get_loc, values)), dtype)
    if not isinstance(dtype, np.dtype):
        return pd.Series(values, dtype=dtype).array
    if dtype.kind in "mM":
        return np.array(["NaT" if value is pd.NaT else value.asm8 for value in values], dtype)
    # Unlike `np.array`, this keeps a list as one cell.
    return np.fromiter(values, dtype, len(values))


def _with_extra(taken: Any, rows: Ints, extra: Any) -> Any:
    """Put the extra values into the cells whose source row index is negative."""
    if isinstance(taken, pd.arrays.ArrowExtensionArray | pd.arrays.SparseArray):
        # Sparse arrays, and nested Arrow types, cannot be assigned to.
        return pd.concat([pd.Series(taken), pd.Series(extra)]).array.take(_after(rows))
    if isinstance(taken, pd.Categorical):
        return _from_codes(_with_extra(taken.codes.copy(), rows, extra.codes), taken.dtype)
    places = (rows < 0).nonzero()[0]
    taken[places] = extra.take(-1 - rows[places])
    return taken


def _from_codes(codes: Any, dtype: Any) -> Any:
    """Build a categorical from its codes, which is many times as fast as from its labels."""
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _after(rows: Ints) -> Ints:
    """Return each cell's position in the concatenation of the taken cells and the extra values."""
    return np.where(rows < 0, len(rows) - 1 - rows, np.arange(len(rows)))


def _joined(parts: "list[nw.Series[Any]]") -> "nw.Series[Any]":
    """Concatenate series in the dtype of the last one, which is the widest."""
    name, dtype = parts[0].name, parts[-1].dtype

    def widened(part: "nw.Series[Any]") -> "nw.DataFrame[Any]":
        if part.dtype != dtype:
            part = (part.cast(nw.String) if isinstance(part.dtype, nw.Enum) else part).cast(dtype)
        return part.alias(name).to_frame()

    return nw.concat(list(map(widened, parts))).get_column(name) if parts[1:] else parts[0]


def as_table(data: Any, feature_names: Any = None, argument: str = "data") -> Table:
    """Validate the user's data, and wrap it in the `Table` for its type."""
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
    """Convert a list of rows to a numeric array, or to objects if that would change a value."""
    array = np.array(rows, dtype=object)
    content = pd.api.types.infer_dtype(array.ravel(), skipna=False)
    if content not in ("integer", "floating", "mixed-integer-float"):
        return array
    numbers = np.array(rows)
    return numbers if (numbers.astype(object) == array)[numbers == numbers].all() else array
