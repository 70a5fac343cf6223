"""Polars' frames."""

from collections.abc import Hashable, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from .table import Frame, Result, ordered_dictionary
from .versions import require_supported

require_supported(pl)


class PolarsTable(Frame):
    has_polars_rules = True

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

    def dtype(self, position: int) -> Any:
        return self._frame.to_series(position).dtype

    def array(self, result: Result, label: Hashable) -> Any:
        series = pl.Series(result.arrow()).alias("" if label is None else str(label))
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

    def misread_by_arrow(self) -> list[int]:
        dtypes = enumerate(self._frame.dtypes)
        return [position for position, dtype in dtypes if isinstance(dtype, pl.Enum | pl.Object)]

    def head(self, rows: int) -> Frame:
        return PolarsTable(self._frame.head(min(rows, self.rows)), self._is_lazy)

    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> Frame:
        columns = pl.DataFrame([self._frame.to_series(position) for position in positions])
        return PolarsTable(columns[carried[0].to_numpy()] if positions else columns, self._is_lazy)
