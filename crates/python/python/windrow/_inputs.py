"""The columns of one run of the library, each converted once."""

from collections.abc import Sequence

import pyarrow as pa

from . import _native
from ._config import settings
from ._engine import AnyColumn, to_arrow
from ._errors import CONVERSION_ERRORS, InvalidDataError, column_error
from ._native import Job
from ._tables.coded import Coded
from ._tables.table import Frame, Origin, Table
from ._uses import Use


class refusing:
    """Names the column in an error from reading it."""

    def __init__(self, window: str | None, name: str, what: str = "converted to Arrow") -> None:
        self._window = window
        self._name = name
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, CONVERSION_ERRORS):
            cause = f"its values can't be {self._what}: {error}"
            raise column_error(InvalidDataError, self._window, self._name, cause) from error


class HostColumn:
    """One of a table's columns, in each form that windows ask for."""

    def __init__(self, table: Table, position: int, name: str) -> None:
        self.table = table
        self.position = position
        self.name = name
        self._values: pa.ChunkedArray | None = None
        self._axis: pa.ChunkedArray | None = None
        self._coded: dict[Use, Coded | None] = {}

    def coded(self, use: Use, window: str | None) -> Coded | None:
        if use not in self._coded:
            with refusing(window, self.name, "compared"):
                self._coded[use] = self.table.coded(self.position, use)
        return self._coded[use]

    def read(self, use: Use, window: str | None) -> pa.ChunkedArray:
        """Uses that need the same form get the same object."""
        if (coded := self.coded(use, window)) is not None:
            return coded.codes
        with refusing(window, self.name):
            if use is Use.MEASURE and self._axis is None:
                self._axis = self.table.axis(self.position)
            if use is Use.MEASURE and self._axis is not None:
                return self._axis
            if self._values is None:
                self._values = self.table.column(self.position)
        return self._values

    def origin(self, use: Use, window: str | None) -> Origin:
        """That of the column's own values, in the form for this use."""
        column = self.read(use, window)
        return Origin(column, self.table.dtype(self.position), True, self.coded(use, window))


class Inputs:
    """`src/job.rs` reads its rows, its names, its columns and its joined tables."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.names: list[str] = []
        self.columns: list[AnyColumn] = []
        # The right tables of window joins.
        self.joined: list[Inputs] = []
        self._positions: dict[int, int] = {}

    def place(self, name: str, column: AnyColumn) -> int:
        """The position of this very object, which is added if it is new."""
        if id(column) not in self._positions:
            self._positions[id(column)] = len(self.columns)
            self.names.append(name)
            self.columns.append(column)
        return self._positions[id(column)]

    def evaluate(self, job: Job) -> list[_native.Column]:
        """A column for each result."""
        return job.run(self, len(self.columns), settings())

    def qualify(
        self, job: Job, table: Frame, positions: Sequence[int]
    ) -> tuple[Frame, list[_native.Column]]:
        """The rows that the job keeps: of the table's columns at `positions`, and of each result."""
        carried = table.carried(positions)
        first_carried = len(self.columns)
        self.names += ["(passed through)"] * len(carried)
        self.columns += carried
        outputs = job.run(self, first_carried, settings())
        kept = table.filtered(positions, [to_arrow(column) for column in outputs[: len(carried)]])
        return kept, outputs[len(carried) :]
