"""NumPy's arrays, in which NaN and NaT mean missing."""

from collections.abc import Hashable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _native
from .._config import settings
from .._engine import to_arrow
from .table import Result, Table

_ARROW_UNITS = ("s", "ms", "us", "ns")
# pyarrow refuses most mixed objects, but would drop a time of day, or take text for bytes.
_LOSSY_MIXTURES = [(pa.date32(), datetime), (pa.binary(), str)]


class NumpyColumn(Table):
    nan_is_missing = True
    labels = (None,)

    def __init__(self, array: NDArray[Any]) -> None:
        if array.ndim != 1:
            raise ValueError(f"an array must have one dimension, not the shape {array.shape}")
        self._array = array
        self.rows = len(array)

    def column(self, position: int) -> pa.ChunkedArray:
        return import_values(self._array)

    def array(self, result: Result, label: Hashable) -> Any:
        floats = take_floats(result)
        if floats is not None:
            return floats
        return np.require(result.arrow().to_numpy(), requirements="W")


def import_values(values: Any) -> pa.ChunkedArray:
    """A NumPy array, or a pandas Series, Index or array. Plain numbers and times aren't copied."""
    if isinstance(values.dtype, np.dtype) and not isinstance(values, np.ma.MaskedArray):
        return _import_array(np.asarray(values))
    return _without_nan(_chunked(pa.array(values, from_pandas=True)))


def _import_array(array: NDArray[Any]) -> pa.ChunkedArray:
    is_half = array.dtype == np.float16
    dtype: np.dtype[Any] = np.dtype(np.float32) if is_half else array.dtype.newbyteorder("=")
    array = np.ascontiguousarray(array, dtype)
    if dtype.kind == "O":
        return _import_objects(array)
    if dtype.kind in "mM" and np.datetime_data(dtype) in [(unit, 1) for unit in _ARROW_UNITS]:
        return import_ticks(array.view(np.int64), pa.from_numpy_dtype(dtype))
    if dtype.kind in "mM" and dtype != np.dtype("datetime64[D]"):
        seconds = array.astype(f"{dtype.kind}8[s]", casting="safe")
        return _import_array(seconds)
    return _without_nan(_chunked(pa.array(array)))


def import_ticks(ticks: NDArray[np.int64], arrow_type: pa.DataType) -> pa.ChunkedArray:
    chunks = _mark_missing(_chunked(pa.array(ticks))).chunks
    return pa.chunked_array([chunk.view(arrow_type) for chunk in chunks], arrow_type)


def _import_objects(array: NDArray[np.object_]) -> pa.ChunkedArray:
    """Rows mostly share a few objects, so each is converted once and found by its address."""
    addresses = np.frombuffer(array, np.intp).astype(np.int64, copy=False)
    codes, first_rows = map(to_arrow, _native.code_addresses(_table(addresses), settings().threads))
    objects = array[first_rows.to_numpy()]
    entries = _chunked(pa.array(objects, from_pandas=True))
    for arrow_type, stray in _LOSSY_MIXTURES:
        if entries.type == arrow_type and any(
            isinstance(value, stray) for value in objects[entries.is_valid().to_numpy()]
        ):
            raise TypeError(f"it mixes {stray.__name__} with other objects")
    if pa.types.is_string(entries.type) and entries.num_chunks == 1 and not entries.null_count:
        return _chunked(
            pa.DictionaryArray.from_arrays(codes.chunk(0), entries.chunk(0), safe=False)
        )
    return _without_nan(entries).take(codes)


def _without_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _mark_missing(column) if column.type in (pa.float32(), pa.float64()) else column


def _mark_missing(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return to_arrow(_native.mark_missing(_table(column), settings().threads))


def _chunked(array: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _table(column: Any) -> pa.Table:
    return pa.Table.from_arrays([column], [""])


class _Lender:
    """Keeps the library's buffer alive for as long as a NumPy array rests on it."""

    def __init__(self, floats: _native.Floats) -> None:
        self._floats = floats
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype(np.float64).str,
            "shape": (floats.rows,),
            "data": (floats.address, False),
        }


def take_floats(result: Result) -> NDArray[np.float64] | None:
    """Uses up a result that is Float64 and still the library's, and gives it without a copy."""
    if not isinstance(result.values, _native.Batches):
        return None
    floats = _native.take_floats(result.values, settings().threads)
    return None if floats is None else np.asarray(_Lender(floats))
