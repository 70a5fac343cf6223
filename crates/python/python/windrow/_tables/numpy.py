"""NumPy's arrays, in which NaN and NaT mean missing."""

from collections.abc import Hashable, Sequence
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
from .matrix import Matrix, Parts
from .objects import Objects, chunked, exact_column
from .table import Result, Table

_ARROW_UNITS = ("s", "ms", "us", "ns")


class NumpyColumn(Table):
    nan_is_missing = True
    labels = (None,)

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.rows = len(array)
        # Float16 is read as Float32, which is no reason to round to that.
        self.moves_in_float32 = array.dtype != np.float16

    @classmethod
    def run_directly(cls, job: _native.DirectJob, array: Any, *others: Any) -> Any:
        if type(array) is not np.ndarray:
            return None
        if others:
            return _of_several(job, [array, *others])
        if array.ndim == 2:
            return _down_columns(job, array)
        result = job.run_on_array(array, settings())
        return cls(array).array(Result(result), None) if type(result) is _native.Column else result

    @cached_property
    def _objects(self) -> Objects:
        return Objects(np.where(np.ma.getmaskarray(self._array), boxed(None), self._array))

    def column(self, position: int) -> pa.ChunkedArray:
        return self._objects.column() if self._array.dtype == object else import_values(self._array)

    def plain_numbers(self, position: int) -> _native.Column | None:
        return plain_numbers(self._array)

    def coded(self, position: int, use: Use) -> Coded | None:
        return self._objects.coded(use) if self._array.dtype == object else None

    def array(self, result: Result, label: Hashable) -> Any:
        if (decoded := result.decoded()) is not None:
            return np.asarray(decoded, object)
        if (numbers := take_numbers(result)) is not None:
            return numbers
        column = result.arrow()
        if not lose_digits_to_gaps(column):
            return np.require(column.to_numpy(), requirements="W")
        if pa.types.is_nested(column.type):
            return np.fromiter(column.to_pylist(), object)
        return np.ma.array(column.fill_null(0).to_numpy(), mask=column.is_null(), copy=True)


class NumpyMatrix(Matrix):
    def __init__(self, array: NDArray[Any]) -> None:
        # `np.matrix` keeps two dimensions when it is flattened.
        self._array = array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
        self.shape = array.shape

    def dtypes(self) -> Sequence[Hashable]:
        return [self._array.dtype]

    def stack(self, columns: Sequence[int], axis: int) -> Any:
        array = self._array if len(columns) == self.shape[1] else self._array[:, columns]
        return stack_series(array, axis)

    def unstack(self, parts: Parts, axis: int) -> Any:
        if len(parts) == 1:
            return unstack_series(parts[0][1], self.shape, axis)
        return np.column_stack(self._columns_of(parts, axis)) if parts else np.empty(self.shape)

    def as_floats(self) -> Matrix:
        return NumpyMatrix(self._array.astype(np.float64))


def _of_several(job: _native.DirectJob, arrays: list[NDArray[Any]]) -> NDArray[Any] | None:
    columns = list(map(_native.Column.of_buffer, arrays))
    if None in columns or len(set(map(len, arrays))) > 1:
        return None
    results = job.run(columns, len(arrays[0]), settings())
    return None if results is None else take_numbers(Result(results[0]))


def _down_columns(job: _native.DirectJob, matrix: NDArray[Any]) -> NDArray[Any] | None:
    """Without a transposition, if the matrix lies row after row and the library can read it so."""
    values = plain_numbers(matrix.ravel()) if matrix.flags.c_contiguous else None
    result = values and job.run_on_matrix(values, matrix.shape[1], settings())
    numbers = None if result is None else take_numbers(Result(result))
    return None if numbers is None else numbers.reshape(matrix.shape)


def stack_series(array: NDArray[Any], axis: int) -> NDArray[Any]:
    """A matrix's columns end to end or, for axis 1, its rows. Copied only if need be."""
    series = array if axis else array.T
    is_plain = (
        type(series) is np.ndarray and series.dtype.kind in "iuf" and series.itemsize in (4, 8)
    )
    if is_plain and not series.flags.c_contiguous:
        return _native.flatten(series, settings().threads).view(series.dtype)
    return series.ravel()


def unstack_series(values: NDArray[Any], shape: tuple[int, int], axis: int) -> NDArray[Any]:
    return values.reshape(shape, order="C" if axis else "F")


def plain_numbers(array: NDArray[Any]) -> _native.Column | None:
    if type(array) is not np.ndarray or array.dtype.kind not in "iuf":
        return None
    return _native.Column.of_buffer(array if array.flags.c_contiguous else array.copy())


def import_values(values: Any) -> pa.ChunkedArray:
    """A NumPy array, or a pandas Series, Index or array. Plain numbers and times aren't copied."""
    if isinstance(values, np.ma.MaskedArray):
        column = _import_array(np.ma.getdata(values))
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        return pc.if_else(np.ma.getmaskarray(values), pa.scalar(None, column.type), column)
    if isinstance(values.dtype, np.dtype):
        return _import_array(values if isinstance(values, np.ndarray) else values.to_numpy())
    # pyarrow's own look at a Series takes longer than a small window does.
    array = getattr(values, "array", values)
    has_arrow = hasattr(array, "__arrow_array__")
    column = array.__arrow_array__() if has_arrow else pa.array(values, from_pandas=True)
    return without_nan(chunked(column))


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
    if array.dtype.kind == "c" or (array.dtype.kind == "f" and array.itemsize > 8):
        taken = "booleans, integers, floats of up to 64 bits, times, text or objects"
        raise TypeError(f"an array may hold {taken}, not {array.dtype}")
    is_half = array.dtype == np.float16
    dtype: np.dtype[Any] = np.dtype(np.float32) if is_half else array.dtype.newbyteorder("=")
    array = np.ascontiguousarray(array, dtype)
    if dtype.kind in "mM" and np.datetime_data(dtype) in [(unit, 1) for unit in _ARROW_UNITS]:
        return import_ticks(array.view(np.int64), pa.from_numpy_dtype(dtype))
    if dtype == np.dtype("datetime64[D]"):
        return import_ticks(array.view(np.int64), pa.int64()).cast(pa.int32()).cast(pa.date32())
    if dtype.kind in "mM":
        return _import_array(_in_arrow_unit(array))
    return without_nan(chunked(pa.array(array)))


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


def without_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _mark_missing(column) if column.type in (pa.float32(), pa.float64()) else column


def has_nan(column: pa.ChunkedArray) -> bool:
    floats = column.cast(pa.float32()) if column.type == pa.float16() else column
    return bool(without_nan(floats).null_count > column.null_count)


def without_infinity(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_float = column.type in (pa.float32(), pa.float64())
    return _mark_missing(column, with_infinity=True) if is_float else column


def _mark_missing(column: pa.ChunkedArray, with_infinity: bool = False) -> pa.ChunkedArray:
    return to_arrow(_native.mark_missing(column, with_infinity, settings().threads))


def take_numbers(result: Result) -> NDArray[Any] | None:
    """Uses up a result that is plain numbers and still the library's, and gives it without a copy."""
    column = result.values
    if not isinstance(column, _native.Column):
        return None
    return _native.into_array(column, settings().threads)
