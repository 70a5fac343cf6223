"""Runs the library's operator over Arrow columns."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from . import _native
from ._categories import OrderedCategories
from ._config import settings


@dataclass(frozen=True)
class Job:
    windows: list[_native.Window]
    # A window's position, and the first and the last of its ranks that are kept.
    qualify: tuple[int, int, int] | None = None
    limit: int | None = None
    dialect: str = "standard"
    is_sorted: bool = False


Output: TypeAlias = _native.Batches | pa.ChunkedArray
"""A column of results. While it is still the library's, NumPy can take over its buffer."""


class Operator:
    """Takes tables or batches, and gives their columns and then one for each window."""

    def __init__(self, schema: pa.Schema, job: Job) -> None:
        self._width = len(schema)
        self._categories = OrderedCategories(schema, job.windows)
        no_rows = self._categories.with_codes(pa.Table.from_batches([], schema))
        self._first_result = no_rows.num_columns
        job = replace(job, windows=self._categories.windows)
        self._operator = _native.Operator(no_rows, job, settings())

    @property
    def is_done(self) -> bool:
        """Whether LIMIT lets no later row through."""
        return self._operator.is_done

    def push(self, table: pa.Table | pa.RecordBatch) -> None:
        self._operator.push(self._categories.with_codes(table))

    def finish(self) -> None:
        self._operator.finish()

    def take(self, most_batches: int = sys.maxsize) -> list[Output]:
        """The columns of the rows that are finished."""
        columns = self._operator.take(most_batches)
        outputs: list[Output] = list(columns[: self._width])
        for window, column in enumerate(columns[self._first_result :]):
            is_coded = self._categories.gives_codes(window)
            outputs.append(
                self._categories.decode(window, to_arrow(column)) if is_coded else column
            )
        return outputs


def run(
    job: Job, names: Sequence[str], columns: Sequence[pa.ChunkedArray], rows: int
) -> list[Output]:
    """Gives the rows that are kept of each column, and then of each window."""
    # A table needs a column to have rows, and nulls take no room.
    table = pa.Table.from_arrays(columns or [pa.nulls(rows)], names=list(names) or [""])
    operator = Operator(table.schema, job)
    operator.push(table)
    operator.finish()
    return operator.take()[0 if columns else 1 :]


def to_arrow(column: Output) -> pa.ChunkedArray:
    if isinstance(column, _native.Batches):
        return pa.RecordBatchReader.from_stream(column).read_all().column(0)
    return column
