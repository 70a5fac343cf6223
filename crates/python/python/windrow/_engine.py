"""Runs the library's operator over Arrow columns."""

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa

from . import _native
from ._config import settings


@dataclass(frozen=True)
class Job:
    work: list[_native.Expr] | _native.Statement
    # Whether a NaN that one step gives is null for the next.
    nan_is_missing: bool = False
    # The first expression is a rank, and only the rows up to this one are kept.
    max_rank: int | None = None
    dialect: str = "standard"
    is_sorted: bool = False


Output: TypeAlias = _native.Batches | pa.ChunkedArray
"""A column of results. While it is still the library's, NumPy can take over its buffer."""


def start(schema: pa.Schema, job: Job) -> _native.Operator:
    """An operator that takes tables or batches, and gives their columns and each result."""
    return _native.Operator(pa.Table.from_batches([], schema), job, settings())


def run(
    job: Job, names: Sequence[str], columns: Sequence[pa.ChunkedArray], rows: int
) -> list[Output]:
    """Gives the rows that are kept of each column, and then of each result."""
    # A table needs a column to have rows, and nulls take no room.
    table = pa.Table.from_arrays(columns or [pa.nulls(rows)], names=list(names) or [""])
    # A traceback would keep the operator alive, with its memory and its files.
    with closing(start(table.schema, job)) as operator:
        operator.push(table)
        operator.finish()
        return [*operator.take(sys.maxsize)[0 if columns else 1 :]]


def to_arrow(column: Output) -> pa.ChunkedArray:
    if isinstance(column, _native.Batches):
        return pa.RecordBatchReader.from_stream(column).read_all().column(0)
    return column
