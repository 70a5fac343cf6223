"""What the rest of the package needs of a table."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from .._categories import PICKING
from .._engine import Output, to_arrow

_ADDING = frozenset({"sum", "diff"})


@dataclass(frozen=True)
class Origin:
    """The column that a result takes its type from, where Arrow's type doesn't say it all."""

    arrow_type: pa.DataType
    dtype: Any
    # Whether the result's values are some of the column's own, and not sums of them.
    is_picked: bool


@dataclass(frozen=True)
class Result:
    values: Output
    origin: Origin | None = None

    def arrow(self) -> pa.ChunkedArray:
        """The values, in the origin's extension type if it has one."""
        values = to_arrow(self.values)
        if self.origin is None or not self.origin.is_picked:
            return values
        wanted = self.origin.arrow_type
        if pa.types.is_dictionary(wanted):
            wanted = wanted.value_type
        if isinstance(wanted, pa.BaseExtensionType) and values.type == wanted.storage_type:
            return wanted.wrap_array(values)
        return values


class Table(ABC):
    """Columns are known by position. None is converted until `column` asks for it."""

    rows: int
    labels: Sequence[Hashable]
    # Whether it is pandas' or NumPy's.
    nan_is_missing = False
    # pandas' index, whose levels are columns past the last label.
    index: Any = None

    @abstractmethod
    def column(self, position: int) -> pa.ChunkedArray: ...

    @abstractmethod
    def array(self, result: Result, label: Hashable) -> Any:
        """The result as a Series or an array of this table's kind."""

    def dtype(self, position: int) -> Any:
        return None

    def origin(self, function: str | None, position: int, column: pa.ChunkedArray) -> Origin | None:
        """For a function whose first argument is the column at this position."""
        if function not in PICKING | _ADDING:
            return None
        return Origin(column.type, self.dtype(position), function in PICKING)


class Frame(Table):
    """A table that results can be added to."""

    @abstractmethod
    def select(self, items: Sequence[tuple[Hashable, int | Result]]) -> Any:
        """A table of this kind, with these of its columns and these results."""

    @abstractmethod
    def head(self, rows: int) -> "Frame": ...

    def assign(self, results: dict[Hashable, Result]) -> Any:
        """All columns and the results. A result takes the place of a column with its label."""
        items: list[tuple[Hashable, int | Result]] = [
            (label, results.get(label, position)) for position, label in enumerate(self.labels)
        ]
        return self.select(items + [item for item in results.items() if item[0] not in self.labels])

    def carried(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        """The columns that must pass through a filter of rows, for `filtered`."""
        return [row_numbers(self.rows)]

    @abstractmethod
    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> "Frame":
        """These columns, in the rows that are left of those that `carried` gave."""

    def whole(self) -> Any:
        """The table itself, in the kind that went in."""
        return self.assign({})


def row_numbers(rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(rows, dtype=np.uint32 if rows < 2**32 else np.uint64)])
