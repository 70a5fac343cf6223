"""NumPy's arrays, in which NaN and NaT mean missing."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import _native
from .._config import settings
from .._engine import to_arrow
from .._uses import Use
from .coded import Coded, boxed
from .integers import lose_digits_to_gaps
from .objects import Objects, chunked, exact_column
from .table import Result, Table

_ARROW_UNITS = ("s", "ms", "us", "ns")


class NumpyColumn(Table):
    nan_is_missing = True
    labels = (None,)

    def __init__(self, array: NDArray[Any]) -> None:
        if array.ndim != 1:
            raise ValueError(f"an array must have one dimension, not the shape {array.shape}")
        self._array = array
        self.rows = len(array)

    @cached_property
    def _objects(self) -> Objects:
        return Objects(np.where(np.ma.getmaskarray(self._array), boxed(None), self._array))

    def column(self, position: int) -> pa.ChunkedArray:
        return self._objects.column() if self._array.dtype == object else import_values(self._array)

    def coded(self, position: int, use: Use) -> Coded | None:
        return self._objects.coded(use) if self._array.dtype == object else None

    def array(self, result: Result, label: Hashable) -> Any:
        if (decoded := result.decoded()) is not None:
            return np.asarray(decoded, object)
        if (floats := take_floats(result)) is not None:
            return floats
        column = result.arrow()
        if not lose_digits_to_gaps(column):
            return np.require(column.to_numpy(), requirements="W")
        if pa.types.is_nested(column.type):
            return np.fromiter(column.to_pylist(), object)
        return np.ma.array(column.fill_null(0).to_numpy(), mask=column.is_null(), copy=True)


def import_values(values: Any) -> pa.ChunkedArray:
    """A NumPy array, or a pandas Series, Index or array. Plain numbers and times aren't copied."""
    if isinstance(values, np.ma.MaskedArray):
        column = _import_array(np.ma.getdata(values))
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        return pc.if_else(np.ma.getmaskarray(values), pa.scalar(None, column.type), column)
    if isinstance(values.dtype, np.dtype):
        return _import_array(np.asarray(values))
    return _without_nan(chunked(pa.array(values, from_pandas=True)))


def import_scalar(value: object) -> pa.Scalar:
    """NaN, NaT and NA are null, unless they come as a pyarrow scalar."""
    if isinstance(value, pa.Scalar):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _import_array(np.array([value]))[0]
    if isinstance(value, int | float | str):
        return pa.scalar(value, pa.uint64() if _needs_uint64(value) else None, from_pandas=True)
    return exact_column(boxed(value))[0]


def _needs_uint64(value: object) -> bool:
    return isinstance(value, int) and value >= 2**63


def _import_array(array: NDArray[Any]) -> pa.ChunkedArray:
    # "T" is NumPy's text of any length.
    if array.dtype.kind in "OT" or _has_zero_characters(array):
        return Objects(array.astype(object, copy=False)).column()
    if array.dtype.names:
        fields = [_import_array(array[name]).combine_chunks() for name in array.dtype.names]
        return chunked(pa.StructArray.from_arrays(fields, array.dtype.names))
    is_half = array.dtype == np.float16
    dtype: np.dtype[Any] = np.dtype(np.float32) if is_half else array.dtype.newbyteorder("=")
    array = np.ascontiguousarray(array, dtype)
    if dtype.kind in "mM" and np.datetime_data(dtype) in [(unit, 1) for unit in _ARROW_UNITS]:
        return import_ticks(array.view(np.int64), pa.from_numpy_dtype(dtype))
    if dtype == np.dtype("datetime64[D]"):
        return import_ticks(array.view(np.int64), pa.int64()).cast(pa.int32()).cast(pa.date32())
    if dtype.kind in "mM":
        return _import_array(_in_arrow_unit(array))
    return _without_nan(chunked(pa.array(array)))


def _has_zero_characters(array: NDArray[Any]) -> bool:
    """Whether text of a fixed width goes on after a zero, where pyarrow would end it."""
    if array.dtype.kind not in "SU":
        return False
    characters = np.ascontiguousarray(array).view("u1" if array.dtype.kind == "S" else "u4")
    return bool(np.count_nonzero(characters) < np.char.str_len(array).sum())


def _in_arrow_unit(times: NDArray[Any]) -> NDArray[Any]:
    unit, _ = np.datetime_data(times.dtype)
    wanted = f"{times.dtype.kind}8[{unit if unit in _ARROW_UNITS else 's'}]"
    converted = times.astype(wanted, casting="safe")
    if not np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
        raise OverflowError(f"some are too far for {converted.dtype}")
    return converted


def import_ticks(ticks: NDArray[np.int64], arrow_type: pa.DataType) -> pa.ChunkedArray:
    chunks = _mark_missing(chunked(pa.array(ticks))).chunks
    return pa.chunked_array([chunk.view(arrow_type) for chunk in chunks], arrow_type)


def _without_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _mark_missing(column) if column.type in (pa.float32(), pa.float64()) else column


def has_nan(column: pa.ChunkedArray) -> bool:
    floats = column.cast(pa.float32()) if column.type == pa.float16() else column
    return bool(_without_nan(floats).null_count > column.null_count)


def without_infinity(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_float = column.type in (pa.float32(), pa.float64())
    return _mark_missing(column, with_infinity=True) if is_float else column


def _mark_missing(column: pa.ChunkedArray, with_infinity: bool = False) -> pa.ChunkedArray:
    table = pa.Table.from_arrays([column], [""])
    return to_arrow(_native.mark_missing(table, with_infinity, settings().threads))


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
