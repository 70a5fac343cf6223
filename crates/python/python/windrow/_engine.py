"""Runs the library over Arrow columns."""

from collections.abc import Sequence
from typing import TypeAlias

import pyarrow as pa

from . import _native
from ._config import settings

AnyColumn: TypeAlias = _native.Column | pa.ChunkedArray
"""While a result is still the library's, NumPy can take over its buffer."""


def start(
    schema: pa.Schema, job: _native.Job, joined: Sequence[pa.RecordBatchReader] = ()
) -> _native.Operator:
    """An operator that takes tables or batches, and gives their columns and each result."""
    return _native.Operator(pa.Table.from_batches([], schema), joined, job, settings())


def to_arrow(column: AnyColumn) -> pa.ChunkedArray:
    if isinstance(column, _native.Column):
        return pa.chunked_array([pa.array(chunk) for chunk in column.chunks()])
    return column
