"""pyarrow's tables and batches."""

from collections.abc import Hashable, Sequence
from typing import Any

import pyarrow as pa

from .. import _native
from .matrix import Matrix, Parts
from .table import Frame, Result


class ArrowTable(Frame):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self._is_batch = isinstance(table, pa.RecordBatch)
        self._table = pa.Table.from_batches([table]) if self._is_batch else table
        self.rows = table.num_rows
        self.labels = table.column_names

    def column(self, position: int) -> pa.ChunkedArray:
        return self._table.column(position)

    def plain_numbers(self, position: int) -> _native.Column | None:
        values = self.column(position)
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        return _native.Column(values) if is_number and values.type != pa.float16() else None

    def array(self, result: Result, label: Hashable) -> Any:
        column = result.with_categories()
        return _one_chunk(column) if self._is_batch else column

    def select(self, items: Sequence[tuple[Hashable, int | Result]]) -> Any:
        fields = []
        columns = []
        for label, item in items:
            if isinstance(item, Result):
                columns.append(item.with_categories())
                fields.append(pa.field(str(label), columns[-1].type))
            else:
                columns.append(self.column(item))
                fields.append(self._table.field(item).with_name(str(label)))
        return self._of_kind(columns, pa.schema(fields, self._table.schema.metadata))

    def kind(self) -> str:
        return "pyarrow.RecordBatch" if self._is_batch else "pyarrow.Table"

    def head(self, rows: int) -> Frame:
        first = self._table.slice(0, min(rows, self.rows))
        return ArrowTable(self._of_kind(first.columns, first.schema))

    def carried(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        # That costs no conversion, and pyarrow's own `take` would first join the chunks.
        return [self.column(position) for position in positions]

    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> Frame:
        return ArrowTable(self._of_kind(carried, self._table.select(positions).schema))

    def _of_kind(self, columns: Sequence[pa.ChunkedArray], schema: pa.Schema) -> Any:
        if self._is_batch:
            return pa.RecordBatch.from_arrays(list(map(_one_chunk, columns)), schema=schema)
        return pa.Table.from_arrays(columns, schema=schema)


class ArrowColumn(ArrowTable):
    def __init__(self, array: pa.Array | pa.ChunkedArray) -> None:
        kind = pa.RecordBatch if isinstance(array, pa.Array) else pa.Table
        super().__init__(kind.from_arrays([array], [""]))


class ArrowMatrix(Matrix):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self._table = table
        self.shape = table.shape

    def dtypes(self) -> Sequence[Hashable]:
        # A type that Python defines may have no hash.
        return list(map(repr, self._table.schema.types))

    def stack(self, columns: Sequence[int], axis: int) -> Any:
        values = [pa.chunked_array(self._table.column(position)) for position in columns]
        chunks = [chunk for column in values for chunk in column.chunks]
        return self._in_order(pa.chunked_array(chunks, values[0].type), columns, axis)

    def unstack(self, parts: Parts, axis: int) -> Any:
        results = map(Result, self._columns_of(parts, axis))
        return ArrowTable(self._table).select(list(zip(self._table.column_names, results)))

    def as_floats(self) -> Matrix:
        floats = pa.schema([(name, pa.float64()) for name in self._table.column_names])
        return ArrowMatrix(self._table.cast(floats))


def _one_chunk(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
