"""The columns of one run of the library, each converted once."""

from collections.abc import Sequence

import pyarrow as pa

from ._engine import Job, Output, run, to_arrow
from ._errors import InvalidDataError, column_error
from ._tables.table import Frame, Table


def convert(table: Table, position: int, window: str | None, name: str) -> pa.ChunkedArray:
    try:
        return table.column(position)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        cause = f"its values can't be converted to Arrow: {error}"
        raise column_error(InvalidDataError, window, name, cause) from error


class Inputs:
    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.names: list[str] = []
        self.columns: list[pa.ChunkedArray] = []

    def add(self, name: str, column: pa.ChunkedArray) -> int:
        self.names.append(name)
        self.columns.append(column)
        return len(self.columns) - 1

    def evaluate(self, job: Job) -> list[Output]:
        """A column for each window."""
        return run(job, self.names, self.columns, self.rows)[len(self.columns) :]

    def qualify(
        self, job: Job, table: Frame, positions: Sequence[int]
    ) -> tuple[Frame, list[Output]]:
        """The rows that the job keeps: of the table's columns at `positions`, and of each window."""
        carried = table.carried(positions)
        names = self.names + ["(passed through)"] * len(carried)
        outputs = run(job, names, self.columns + carried, self.rows)[len(self.columns) :]
        kept = table.filtered(positions, [to_arrow(column) for column in outputs[: len(carried)]])
        return kept, outputs[len(carried) :]
