"""pandas' frames."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.core.internals import SingleBlockManager

from .. import _native
from .._config import settings
from .._spec import Method
from .._uses import Use
from .coded import Coded
from .integers import lose_digits_to_gaps
from .matrix import Matrix, Parts
from .numpy import (
    import_ticks,
    import_values,
    plain_numbers,
    stack_series,
    take_numbers,
    unstack_series,
)
from .objects import Objects
from .table import CATEGORY, ORDERED_CATEGORY, Frame, Origin, Result, Table, ordered_dictionary
from .versions import require_supported

require_supported(pd)

# Each insertion walks all columns, and pandas warns after a hundred.
_MAX_INSERTED_COLUMNS = 16

_NULLABLE = {
    dtype.numpy_dtype: dtype
    for dtype in map(
        pd.api.types.pandas_dtype,
        [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
        + ["Float32", "Float64", "boolean"],
    )
}


class _PandasValues(Table):
    """What a frame and a lone array have alike."""

    nan_is_missing = True
    narrows_sums = True

    @abstractmethod
    def _values(self, position: int) -> Any:
        """A Series, an Index or an array."""

    @cached_property
    def _known_objects(self) -> dict[int, Objects]:
        return {}

    def _objects(self, position: int) -> Objects:
        if position not in self._known_objects:
            self._known_objects[position] = Objects(np.asarray(self._values(position)))
        return self._known_objects[position]

    def dtype(self, position: int) -> Any:
        return self._values(position).dtype

    def column(self, position: int) -> pa.ChunkedArray:
        values = self._values(position)
        return self._objects(position).column() if values.dtype == object else _import(values)

    def plain_numbers(self, position: int) -> _native.Column | None:
        values = self._values(position)
        if not isinstance(values.dtype, np.dtype):
            return None
        return plain_numbers(values if isinstance(values, np.ndarray) else values.values)

    def plain_key(self, position: int) -> _native.Column | None:
        return self.plain_numbers(position) if self.dtype(position).kind in "iu" else None

    def keeps_float32(self, method: Method | None, is_nullable: bool) -> bool:
        if method is None:
            return True
        return not method.is_moving and (is_nullable or method.name not in ("mean", "quantile"))

    def coded(self, position: int, use: Use) -> Coded | None:
        values = self._values(position)
        if values.dtype == object:
            return self._objects(position).coded(use)
        if isinstance(values.dtype, pd.CategoricalDtype) and use <= Use.SORT:
            return _coded_categories(pd.Categorical(values), use)
        if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype):
            entries = pd.array(values, copy=False)
            if use is Use.COPY:
                return Coded.of(np.arange(len(entries)), entries.isna(), entries)
            if use is Use.COMPARE:
                codes, distinct = pd.factorize(entries, sort=True)
                return Coded.of(codes, codes < 0, distinct)
        return None

    def axis(self, position: int) -> pa.ChunkedArray | None:
        values = self._values(position)
        if isinstance(values.dtype, pd.PeriodDtype):
            return _import(pd.PeriodIndex(values).to_timestamp())
        if isinstance(values.dtype, pd.CategoricalDtype) and not values.dtype.ordered:
            return _decoded(_import(values))
        return None


class PandasTable(_PandasValues, Frame):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.rows = len(frame)
        self.labels = list(frame.columns)
        self.index = frame.index
        self._known_values: dict[int, Any] = {}

    def _values(self, position: int) -> Any:
        if position not in self._known_values:
            self._known_values[position] = self._read(position)
        return self._known_values[position]

    def _read(self, position: int) -> Any:
        if position >= len(self.labels):
            return self.index.get_level_values(position - len(self.labels))
        label = self.labels[position]
        # A look-up by label takes a third of the time.
        is_found_by_label = type(label) is str and self._frame.columns.is_unique
        return self._frame[label] if is_found_by_label else self._frame.iloc[:, position]

    def array(self, result: Result, label: Hashable) -> Any:
        return _series(_export(result), self.index, label)

    def select(self, items: Sequence[tuple[Hashable, int | Result]]) -> Any:
        columns = (
            self.array(item, label) if isinstance(item, Result) else _own(self._values(item))
            for label, item in items
        )
        frame = pd.DataFrame(dict(enumerate(columns)), self.index.view(), copy=False)
        frame.columns = pd.Index([label for label, _ in items])
        return frame

    def assign(self, results: dict[Hashable, Result]) -> Any:
        frame = _own(self._frame)
        arrays = {label: self.array(result, label) for label, result in results.items()}
        if len(arrays) > _MAX_INSERTED_COLUMNS:
            return _assign_at_once(frame, arrays)
        for label, array in arrays.items():
            frame[label] = array
        return frame

    def kind(self) -> str:
        return "pandas.DataFrame"

    def dtype_name(self, position: int) -> str | None:
        dtype = self.dtype(position)
        if isinstance(dtype, pd.CategoricalDtype):
            return ORDERED_CATEGORY if dtype.ordered else CATEGORY
        return "arrow" if isinstance(dtype, pd.ArrowDtype) else str(dtype)

    def named_dtype(self, name: str | None, column: pa.ChunkedArray) -> Any:
        if name in (CATEGORY, ORDERED_CATEGORY):
            categories = column.chunk(0).dictionary.to_pandas()
            return pd.CategoricalDtype(categories, ordered=name == ORDERED_CATEGORY)
        if name == "arrow":
            return pd.ArrowDtype(column.type)
        try:
            return pd.api.types.pandas_dtype(name)
        except TypeError:
            # Its results then have the plain dtype of their Arrow type.
            return None

    def with_index(self, levels: Sequence[tuple[Hashable, Result]]) -> Frame:
        arrays = [PandasColumn(np.empty(0)).array(level, name) for name, level in levels]
        index = arrays[0] if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays)
        return PandasTable(pd.DataFrame(index=index))

    def misread_by_arrow(self) -> list[int]:
        dtypes = enumerate(self._frame.dtypes)
        return [position for position, dtype in dtypes if dtype.name in ("object", "category")]

    def head(self, rows: int) -> Frame:
        return PandasTable(self._frame.iloc[: min(rows, self.rows)])

    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> Frame:
        is_all = list(positions) == list(range(len(self.labels)))
        columns = self._frame if is_all else self._frame.iloc[:, list(positions)]
        return PandasTable(columns.take(carried[0].to_numpy()))


class PandasSeries(_PandasValues):
    def __init__(self, series: Any) -> None:
        self._series = series
        self.index = series.index
        self.rows = len(self.index)
        self.labels = (series.name,)

    @classmethod
    def run_directly(cls, job: _native.DirectJob, array: Any) -> Any:
        values = array._values
        result = job.run_on_array(values, settings()) if type(values) is np.ndarray else None
        if type(result) is _native.Column:
            result = _export(Result(result))
        return None if result is None else _series(result, array.index, array.name)

    def _values(self, position: int) -> Any:
        return self.index.get_level_values(position - 1) if position else self._series

    def array(self, result: Result, label: Hashable) -> Any:
        return _series(_export(result), self.index, label)


class PandasColumn(_PandasValues):
    """An Index or one of pandas' arrays. It has no index of its own, so a result is an Index."""

    labels = (None,)

    def __init__(self, values: Any) -> None:
        is_wrapper = isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype != "string"
        self._array = values.to_numpy() if is_wrapper else values
        self.rows = len(values)

    def _values(self, position: int) -> Any:
        return self._array

    def array(self, result: Result, label: Hashable) -> Any:
        values = _export(result)
        dtype = object if values.dtype == object else None
        return pd.Index(values, dtype, name=label, copy=False, tupleize_cols=False)


class PandasMatrix(Matrix):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.shape = frame.shape
        self.labels = (frame.index, frame.columns)
        self._dtypes: list[Any] = frame.dtypes.tolist()

    def dtypes(self) -> Sequence[Hashable]:
        return self._dtypes

    def stack(self, columns: Sequence[int], axis: int) -> Any:
        frame = self._frame if len(columns) == self.shape[1] else self._frame.iloc[:, columns]
        dtype = self._dtypes[columns[0]]
        if isinstance(dtype, np.dtype):
            values = stack_series(frame.to_numpy(), axis)
        else:
            by_column = pd.concat([column for _, column in frame.items()], ignore_index=True)
            values = self._in_order(by_column.array, columns, axis)
        return pd.Series(values, dtype=dtype, name=frame.columns[0], copy=False)

    def unstack(self, parts: Parts, axis: int) -> Any:
        index = self._frame.index.view()
        if len(parts) == 1 and isinstance(parts[0][1].dtype, np.dtype):
            values = unstack_series(_writable(parts[0][1]), self.shape, axis)
            frame = pd.DataFrame(values, index, dtype=values.dtype, copy=False)
        else:
            arrays = [(columns, _writable(values)) for columns, values in parts]
            each = (_series(values, index, None) for values in self._columns_of(arrays, axis))
            frame = pd.DataFrame(dict(enumerate(each)), index, copy=False)
        frame.columns = self._frame.columns.view()
        return frame

    def as_floats(self) -> Matrix:
        is_nullable = not all(isinstance(dtype, np.dtype) for dtype in self._dtypes)
        return PandasMatrix(self._frame.astype("Float64" if is_nullable else "float64"))


def _writable(series: Any) -> Any:
    """A Series' own array. Its `to_numpy` would give a view that can't be written."""
    return np.asarray(series.array) if isinstance(series.dtype, np.dtype) else series.array


def _series(values: Any, index: Any, label: Hashable) -> Any:
    if type(values) is np.ndarray and values.dtype.kind in "fiu":
        # The constructor's checks take as long as all the rest of a small call does.
        series = pd.Series._from_mgr(SingleBlockManager.from_array(values, index.view()), None)
        object.__setattr__(series, "_name", label)
        return series
    # Only objects need the dtype, which keeps pandas from inferring another.
    dtype = object if values.dtype.kind == "O" and values.dtype == object else None
    return pd.Series(values, index.view(), dtype, label, copy=False)


def _assign_at_once(frame: Any, arrays: dict[Hashable, Any]) -> Any:
    """As `frame[label] = array` for each, which would take time in the square of the columns."""
    labels = frame.columns
    width = len(labels)
    if isinstance(labels, pd.MultiIndex):
        padding = ("",) * (labels.nlevels - 1)
        arrays = {it if isinstance(it, tuple) else (it, *padding): arrays[it] for it in arrays}
    position_of = {label: position for position, label in enumerate(labels)}
    sources = list(range(width))
    new_labels = []
    for source, label in enumerate(arrays, width):
        if label in position_of:
            sources[position_of[label]] = source
        else:
            sources.append(source)
            new_labels.append(label)
    added = pd.DataFrame(dict(enumerate(arrays.values())), frame.index, copy=False)
    joined = pd.concat([frame, added], axis=1, ignore_index=True)
    if len(new_labels) < len(arrays):
        joined = joined.take(sources, axis=1)
    if new_labels:
        is_multi = isinstance(labels, pd.MultiIndex)
        labels = labels.append(pd.Index(new_labels, tupleize_cols=is_multi)).set_names(labels.names)
    joined.columns = labels
    return joined.__finalize__(frame)


def _own(data: Any) -> Any:
    """A frame or a Series that can be written to without changing this one."""
    copies_on_write = not pd.__version__.startswith("2.") or pd.options.mode.copy_on_write is True
    return data.copy(deep=not copies_on_write)


def _coded_categories(values: Any, use: Use) -> Coded:
    """As in pandas, unordered categories sort in their listed order, but rank by their values."""
    codes = values.codes
    listed = np.arange(len(values.categories))
    if use is Use.COMPARE and not values.ordered:
        listed = values.categories.argsort()
        codes = np.append(listed.argsort(), -1)[codes]
    return Coded.of(codes, codes < 0, pd.Categorical.from_codes(listed, dtype=values.dtype))


def _import(values: Any) -> pa.ChunkedArray:
    dtype = values.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        times = pd.array(values, copy=False)
        return import_ticks(times.asi8, pa.array(times[:0]).type)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _coded_categories(pd.Categorical(values), Use.SORT).codes
        return ordered_dictionary(codes, _decoded(_import(dtype.categories)).combine_chunks())
    return import_values(values.to_numpy() if isinstance(dtype, pd.SparseDtype) else values)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array(
        [it.dictionary_decode() for it in column.chunks], column.type.value_type
    )


def _export(result: Result) -> Any:
    """A writable NumPy or pandas array."""
    if (decoded := result.decoded()) is not None:
        return decoded
    origin = result.origin
    values = None if origin is None else _in_dtype_of(origin, result)
    if values is None:
        values = take_numbers(result)
    return _plain(result.arrow()) if values is None else values


def _plain(column: pa.ChunkedArray) -> Any:
    would_round = lose_digits_to_gaps(column)
    if would_round and pa.types.is_integer(column.type):
        return _nullable(column)
    series = column.to_pandas(integer_object_nulls=would_round)
    # Only then does pyarrow lend its own buffer, which can't be written.
    is_lent = column.num_chunks == 1 and not column.null_count
    values = series.to_numpy() if series.dtype == object else series.array
    return values.copy() if is_lent or series.dtype == object else values


def _nullable(column: pa.ChunkedArray) -> Any:
    """The values in a dtype such as Int64, or None if their type has none."""
    dtype = _NULLABLE.get(column.slice(0, 0).to_numpy().dtype)
    return None if dtype is None else dtype.__from_arrow__(column).copy()


def _in_dtype_of(origin: Origin, result: Result) -> Any:
    """The values in the origin's family of dtypes, or None if the plain one serves."""
    dtype = origin.dtype
    if dtype is None or (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        return None
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(result.with_categories())
    column = result.arrow()
    if isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype in _NULLABLE.values():
        return _nullable(column)
    if not origin.is_picked or pa.types.is_list(column.type):
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        codes = dtype.categories.get_indexer(column.to_pandas(integer_object_nulls=True))
        # A default of `lag` may be none of the categories.
        are_all_known = (codes < 0).sum() == column.null_count
        return pd.Categorical.from_codes(codes, dtype=dtype) if are_all_known else None
    if isinstance(dtype, pd.StringDtype):
        return dtype.__from_arrow__(column)
    # Only a live state has these two as Arrow's values, and not as codes.
    if isinstance(dtype, pd.PeriodDtype) and isinstance(column.type, pa.BaseExtensionType):
        return dtype.__from_arrow__(column)
    if isinstance(dtype, pd.IntervalDtype) and isinstance(column.type, pa.BaseExtensionType):
        left, right = (it.to_pandas() for it in column.combine_chunks().storage.flatten())
        return pd.arrays.IntervalArray.from_arrays(left, right, dtype.closed)
    if pd.api.types.is_object_dtype(dtype) and pa.types.is_string(column.type):
        return column.to_numpy()
    return None
