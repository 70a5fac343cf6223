"""pandas' frames."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from .._categories import codes_of
from .numpy import import_ticks, import_values, take_floats
from .table import Frame, Origin, Result, Table

_NULLABLE = {
    dtype.numpy_dtype: dtype
    for dtype in map(
        pd.api.types.pandas_dtype,
        [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
        + ["Float32", "Float64", "boolean"],
    )
}


class PandasTable(Frame):
    nan_is_missing = True

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.rows = len(frame)
        self.labels = list(frame.columns)
        self.index = frame.index

    def _values(self, position: int) -> Any:
        level = position - len(self.labels)
        return self._frame.iloc[:, position] if level < 0 else self.index.get_level_values(level)

    def column(self, position: int) -> pa.ChunkedArray:
        return _import(self._values(position))

    def dtype(self, position: int) -> Any:
        return self._values(position).dtype

    def array(self, result: Result, label: Hashable) -> Any:
        values = _export(result)
        return pd.Series(values, self.index, values.dtype, label, copy=False)

    def select(self, items: Sequence[tuple[Hashable, int | Result]]) -> Any:
        columns = (
            self.array(item, label) if isinstance(item, Result) else self._values(item)
            for label, item in items
        )
        frame = pd.DataFrame(dict(enumerate(columns)), self.index, copy=False)
        frame.columns = pd.Index([label for label, _ in items])
        return frame

    def assign(self, results: dict[Hashable, Result]) -> Any:
        frame = self._frame.copy(deep=False)
        for label, result in results.items():
            frame[label] = self.array(result, label)
        return frame

    def head(self, rows: int) -> Frame:
        return PandasTable(self._frame.iloc[: min(rows, self.rows)])

    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> Frame:
        is_all = list(positions) == list(range(len(self.labels)))
        columns = self._frame if is_all else self._frame.iloc[:, list(positions)]
        return PandasTable(columns.take(carried[0].to_numpy()))


class PandasColumn(Table):
    """An Index or a Categorical. It has no index of its own, so a result is an Index too."""

    nan_is_missing = True
    labels = (None,)

    def __init__(self, values: Any) -> None:
        self._values = values
        self.rows = len(values)

    def column(self, position: int) -> pa.ChunkedArray:
        return _import(self._values)

    def dtype(self, position: int) -> Any:
        return self._values.dtype

    def array(self, result: Result, label: Hashable) -> Any:
        return pd.Index(_export(result), name=label, copy=False)


def _import(values: Any) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return import_ticks(values.array.asi8, pa.array(values.array[:0]).type)
    return import_values(values.to_numpy() if isinstance(values.dtype, pd.SparseDtype) else values)


def _export(result: Result) -> Any:
    """A writable NumPy or pandas array."""
    origin = result.origin
    if origin and not (origin.dtype is None or origin.dtype == "float64"):
        values = _in_dtype_of(origin, result.arrow())
    else:
        values = take_floats(result)
    return _plain(result.arrow()) if values is None else values


def _plain(column: pa.ChunkedArray) -> Any:
    series = column.to_pandas()
    # Only then does pyarrow lend its own buffer, which can't be written.
    is_lent = column.num_chunks == 1 and not column.null_count
    return series.array.copy() if is_lent else series.array


def _in_dtype_of(origin: Origin, column: pa.ChunkedArray) -> Any:
    """The values in the origin's family of dtypes, or None if the plain one serves."""
    dtype = origin.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(column)
    if isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype in _NULLABLE.values():
        nullable = _NULLABLE.get(column.slice(0, 0).to_numpy().dtype)
        return None if nullable is None else nullable.__from_arrow__(column).copy()
    if not origin.is_picked:
        return None
    if isinstance(dtype, pd.CategoricalDtype) and pa.types.is_dictionary(column.type):
        return pd.Categorical.from_codes(
            codes_of(column).fill_null(-1).to_numpy().copy(), dtype=dtype
        )
    if isinstance(dtype, pd.CategoricalDtype):
        codes = dtype.categories.get_indexer(column.to_pandas(integer_object_nulls=True))
        # A default of `shift` may be none of the categories.
        are_all_known = (codes < 0).sum() == column.null_count
        return pd.Categorical.from_codes(codes, dtype=dtype) if are_all_known else None
    if isinstance(dtype, pd.StringDtype):
        return dtype.__from_arrow__(column)
    if pd.api.types.is_object_dtype(dtype) and pa.types.is_string(column.type):
        return column.to_numpy()
    return None
