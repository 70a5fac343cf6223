"""Finds the column that a name, an array or an implicit operand stands for."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from .._errors import InvalidDataError, InvalidWindowError, column_error
from .._spec import Implicit, Name, Operand, Values, text_of
from .._tables import array_as_table
from .._tables.table import Table, row_numbers


class ColumnFinder:
    __slots__ = ("_positions", "_table")

    def __init__(self, table: Table) -> None:
        self._table = table
        self._positions: dict[Hashable, int] | None = None

    def find(self, operand: Operand, window: str | None) -> tuple[Table, int]:
        """The table that has the column, and its position there. Errors name `window`."""
        table = self._table
        if type(operand) is Values:
            return table if operand.array is table.source else self._aligned(operand, window), 0
        if type(operand) is Name:
            return table, self._position(operand, window)
        if operand is Implicit.EACH_ROW:
            cause = "axis=1 takes an array of two dimensions or a whole DataFrame, and no names"
            raise InvalidWindowError(f"window `{window}`: {cause}", window)
        if operand is Implicit.ROW_NUMBER:
            return array_as_table(row_numbers(table.rows)), 0
        levels = self._levels()
        # A sample has the rows' positions where an index would be.
        if len(levels) == 1 or (table.is_sample and not levels and operand is Implicit.ROW_LABEL):
            return table, len(table.labels)
        if operand is Implicit.ROW_LABEL:
            labels = table.index if levels else np.arange(table.rows, dtype=np.int64)
            return array_as_table(labels), 0
        cause = "the index has several levels" if levels else "only pandas' tables have an index"
        cause += ", so name the key, as with order_by"
        raise column_error(InvalidWindowError, window, text_of(operand), cause)

    def _position(self, name: Name, window: str | None) -> int:
        """That of the column with this label or, without one, of the index's level."""
        labels = self._table.labels
        if self._positions is None:
            self._positions = dict(zip(labels, range(len(labels))))
        if name.label in self._positions and len(self._positions) == len(labels):
            return self._positions[name.label]
        candidates = labels if name.label in self._positions else [*labels, *self._levels()]
        found = [at for at, label in enumerate(candidates) if label in {name.label}]
        if len(found) == 1:
            return found[0]
        known = ", ".join(map(str, labels))
        cause = (
            "several columns have this name" if found else f"no such column; the input has: {known}"
        )
        raise column_error(InvalidWindowError, window, text_of(name), cause)

    def _levels(self) -> list[Hashable]:
        return [] if self._table.index is None else list(self._table.index.names)

    def _aligned(self, operand: Values, window: str | None) -> Table:
        """Rows are matched by position, so one that pandas would match otherwise is refused."""
        refusal = partial(column_error, InvalidDataError, window, text_of(operand))
        if operand.is_matrix:
            raise refusal("beside a table's columns, an array must have one dimension")
        table = array_as_table(operand.array)
        rows = self._table.rows
        if table.rows != rows:
            raise refusal(f"it has {table.rows} rows, but the other columns have {rows}")
        index = self._table.index
        if index is not None and table.index is not None and not table.index.equals(index):
            raise refusal("its index differs from that of the other columns")
        return table
