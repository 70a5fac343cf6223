"""Polars' frames."""

from collections.abc import Hashable, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from .. import _native
from .._config import settings
from .._spec import Method
from .matrix import Matrix, Parts
from .table import Frame, Result, ordered_dictionary
from .versions import require_supported

require_supported(pl)

_PLAIN_NUMBERS = frozenset(
    {pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64}
    | {pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
)
_PLAIN_KEYS = _PLAIN_NUMBERS | {pl.String, pl.Date, pl.Datetime}


class PolarsTable(Frame):
    has_polars_rules = True
    moves_in_float32 = True

    def __init__(self, frame: Any, is_lazy: bool = False) -> None:
        self._is_lazy = is_lazy or isinstance(frame, pl.LazyFrame)
        self._frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        self.rows = self._frame.height
        self.labels = self._frame.columns

    def column(self, position: int) -> pa.ChunkedArray:
        series = self._frame.to_series(position)
        if series.dtype == pl.Object:
            raise TypeError("Arrow has no type for Python objects")
        if isinstance(series.dtype, pl.Enum):
            # Not every version says in Arrow that these are ordered.
            categories = pa.chunked_array(series.dtype.categories).combine_chunks()
            return ordered_dictionary(pa.chunked_array(series.to_physical()), categories)
        # Unlike `to_arrow`, the protocol keeps the chunks and the views of text as they are.
        return pa.chunked_array(series)

    def plain_numbers(self, position: int) -> _native.Column | None:
        series = self._frame.to_series(position)
        return _native.Column(series) if type(series.dtype) in _PLAIN_NUMBERS else None

    def plain_key(self, position: int) -> _native.Column | None:
        series = self._frame.to_series(position)
        return _native.Column(series) if type(series.dtype) in _PLAIN_KEYS else None

    def keeps_float32(self, method: Method | None, is_nullable: bool) -> bool:
        return method is None or method.name not in ("skew", "kurt")

    def dtype(self, position: int) -> Any:
        return self._frame.to_series(position).dtype

    def array(self, result: Result, label: Hashable) -> Any:
        name = "" if label is None else str(label)
        values = result.values
        if isinstance(values, _native.Column) and values.kind is not None:
            return as_series(name, values)
        series = pl.Series(result.arrow()).alias(name)
        origin = result.origin
        is_text = series.dtype in (pl.String, pl.Categorical)
        if is_text and origin and isinstance(origin.dtype, pl.Categorical | pl.Enum):
            coded = series.cast(pl.String).cast(origin.dtype, strict=False)
            # A default of `shift` may be none of the categories.
            if coded.null_count() == series.null_count():
                return coded
        return series

    def select(self, items: Sequence[tuple[Hashable, int | Result]]) -> Any:
        frame = pl.DataFrame(
            [
                self.array(item, label)
                if isinstance(item, Result)
                else self._frame.to_series(item).alias(str(label))
                for label, item in items
            ]
        )
        return frame.lazy() if self._is_lazy else frame

    def assign(self, results: dict[Hashable, Result]) -> Any:
        if self._is_lazy or not self.labels or not results.keys().isdisjoint(self.labels):
            return super().assign(results)
        return self._frame.hstack([self.array(result, label) for label, result in results.items()])

    def kind(self) -> str:
        return "polars.DataFrame"

    def dtype_name(self, position: int) -> str | None:
        dtype = self.dtype(position)
        return type(dtype).__name__ if isinstance(dtype, pl.Categorical | pl.Enum) else None

    def named_dtype(self, name: str | None, column: pa.ChunkedArray) -> Any:
        if name == "Enum":
            return pl.Enum(column.chunk(0).dictionary.to_pylist())
        return pl.Categorical() if name == "Categorical" else None

    def misread_by_arrow(self) -> list[int]:
        dtypes = enumerate(self._frame.dtypes)
        return [position for position, dtype in dtypes if isinstance(dtype, pl.Enum | pl.Object)]

    def head(self, rows: int) -> Frame:
        return PolarsTable(self._frame.head(min(rows, self.rows)), self._is_lazy)

    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> Frame:
        columns = pl.DataFrame([self._frame.to_series(position) for position in positions])
        return PolarsTable(columns[carried[0].to_numpy()] if positions else columns, self._is_lazy)


class PolarsSeries(PolarsTable):
    def __init__(self, series: Any) -> None:
        super().__init__(series.to_frame())

    @classmethod
    def run_directly(cls, job: _native.DirectJob, array: Any) -> Any:
        is_plain = type(array.dtype) in _PLAIN_NUMBERS
        result = job.run_on_column(array, settings()) if is_plain else None
        return None if result is None else as_series(array.name, result)


class PolarsMatrix(Matrix):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.shape = frame.shape

    def dtypes(self) -> Sequence[Hashable]:
        dtypes: list[Hashable] = self._frame.dtypes
        return dtypes

    def stack(self, columns: Sequence[int], axis: int) -> Any:
        by_column = pl.concat(map(self._frame.to_series, columns), rechunk=True)
        return self._in_order(by_column, columns, axis)

    def unstack(self, parts: Parts, axis: int) -> Any:
        return pl.DataFrame(dict(zip(self._frame.columns, self._columns_of(parts, axis))))

    def as_floats(self) -> Matrix:
        return PolarsMatrix(self._frame.cast(pl.Float64))


def as_series(name: str, column: _native.Column) -> Any:
    """It takes the column's chunks as they are, without pyarrow."""
    first, *others = column.chunks()
    joined = pl.Series(first).alias(name) if name else pl.Series(first)
    for chunk in others:
        joined.append(pl.Series(chunk))
    return joined
