"""Ordered categories, which compare by their codes. The library compares a dictionary's values."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from . import _native
from ._errors import InvalidDataError, InvalidWindowError, column_error

PICKING = frozenset(
    {"lag", "lead", "first_value", "last_value", "nth_value", "any_value", "quantile_disc"}
    | {"min", "max", "min_by", "max_by", "mode"}
)
"""The functions whose results are values of their first argument."""


class OrderedCategories:
    """Rewrites windows to read columns of codes, which follow the schema's own columns."""

    def __init__(self, schema: pa.Schema, windows: Sequence[_native.Window]) -> None:
        self._schema = schema
        self._ordered = {
            position
            for position, kind in enumerate(schema.types)
            if pa.types.is_dictionary(kind) and kind.ordered
        }
        # The longest list of categories so far, for each column whose codes are read.
        self._categories: dict[int, pa.Array] = {}
        # The column whose codes a window gives, for each such window.
        self._picked: dict[int, int] = {}
        self.windows = list(windows)
        if self._ordered:
            self.windows = [self._rewrite(index, window) for index, window in enumerate(windows)]

    def _rewrite(self, index: int, window: _native.Window) -> _native.Window:
        spec = json.loads(window.to_json())
        clauses = {k: v for it in spec["clauses"] if isinstance(it, dict) for k, v in it.items()}
        for key in clauses.get("order_by", []) + clauses.get("call_order_by", []):
            self._use_codes(key)
        args = spec["args"]
        if window.function in ("min_by", "max_by") and len(args) == 2:
            self._use_codes(args[1])
        # A default, which is the third argument, is a value and no code.
        if window.function in PICKING and len(args) in (1, 2):
            position = self._use_codes(args[0])
            if position is not None:
                self._picked[index] = position
        return _native.Window.from_json(json.dumps(spec))

    def _use_codes(self, holder: dict[str, Any]) -> int | None:
        """If a key or an argument is such a column, points it at the codes, and gives its place."""
        column = holder.get("column", {})
        names = self._schema.names
        position: int | None = (
            names.index(column["name"]) if "name" in column else column.get("index")
        )
        if position is None or position not in self._ordered:
            return None
        self._categories.setdefault(position, pa.nulls(0, self._schema.types[position].value_type))
        holder["column"] = {"index": len(names) + list(self._categories).index(position)}
        return position

    def with_codes(self, table: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
        if not self._categories:
            return table
        table = pa.table(table)
        for position in self._categories:
            column = table.column(position)
            for chunk in column.chunks:
                self._note_categories(position, chunk)
            # Its name is only for errors, and must not hide the column's own.
            table = table.append_column(f"{self._schema.names[position]} (codes)", codes_of(column))
        return table

    def _note_categories(self, position: int, chunk: pa.DictionaryArray) -> None:
        shorter, longer = sorted([self._categories[position], chunk.dictionary], key=len)
        if longer.null_count or not longer.slice(0, len(shorter)).equals(shorter):
            cause = "its ordered categories differ between chunks, or one of them is null"
            raise column_error(InvalidDataError, None, self._schema.names[position], cause)
        self._categories[position] = longer

    def gives_codes(self, window: int) -> bool:
        return window in self._picked

    def decode(self, window: int, codes: pa.ChunkedArray) -> pa.ChunkedArray:
        position = self._picked[window]
        field = self._schema.field(position)
        if codes.type != field.type.index_type:
            cause = "a list of quantiles can't be taken of ordered categories"
            raise column_error(InvalidWindowError, None, field.name, cause)
        return from_codes(codes, self._categories[position])


def codes_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk.indices for chunk in column.chunks], column.type.index_type)


def from_codes(codes: pa.ChunkedArray, categories: pa.Array) -> pa.ChunkedArray:
    """It has at least one chunk, so that it has the categories even without rows."""
    chunks = codes.chunks or [pa.nulls(0, codes.type)]
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(it, categories, ordered=True) for it in chunks]
    )
