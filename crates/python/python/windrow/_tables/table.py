"""What the rest of the package needs of a table."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _native
from .._engine import AnyColumn, to_arrow
from .._spec import Method
from .._uses import ADDING, PICKING, Use
from .coded import Coded
from .integers import fit_floats

# Two of the names that `Frame.dtype_name` gives.
CATEGORY = "category"
ORDERED_CATEGORY = "ordered category"


@dataclass(slots=True, eq=False)
class Origin:
    """The column that a result takes its type from, where Arrow's type doesn't say it all."""

    column: pa.ChunkedArray
    dtype: Any
    # Whether the result's values are some of the column's own, and not sums of them.
    is_picked: bool
    # If the column went in as codes.
    coded: Coded | None = None
    # Whether it is an array of another kind than the table, whose dtype no result can take.
    is_foreign: bool = False

    @property
    def value_type(self) -> pa.DataType:
        kind = self.column.type
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    @property
    def is_ordered(self) -> bool:
        """Whether the library compares the column by the order of its categories."""
        return bool(pa.types.is_dictionary(self.column.type) and self.column.type.ordered)

    @property
    def is_only_listed(self) -> bool:
        """Whether that order is only for sorting rows, and no reason for a value to be less."""
        return self.is_picked and self.is_ordered and has_unordered_categories(self.dtype)

    @property
    def is_nullable(self) -> bool:
        """Whether it has one of pandas' dtypes whose missing value is NA."""
        return type(getattr(self.dtype, "na_value", None)).__name__ == "NAType"

    def after(self, functions: Sequence[str | None]) -> "Origin | None":
        """That of the result of windows around its values, each the argument of the next."""
        if PICKING.issuperset(functions):
            return self
        return replace(self, is_picked=False) if (PICKING | ADDING).issuperset(functions) else None


def has_unordered_categories(dtype: Any) -> bool:
    return getattr(dtype, "ordered", None) is False


@dataclass(slots=True, eq=False)
class Result:
    values: AnyColumn
    origin: Origin | None = None

    def decoded(self) -> Any:
        """The array that its values stand for, or None unless they are codes."""
        if self.origin is None or self.origin.coded is None:
            return None
        return self.origin.coded.decode(to_arrow(self.values))

    def arrow(self) -> pa.ChunkedArray:
        """The values, in the origin's extension type if it has one."""
        values = to_arrow(self.values)
        if self.origin is None or not self.origin.is_picked:
            return values
        wanted = self.origin.value_type
        if isinstance(wanted, pa.BaseExtensionType) and values.type == wanted.storage_type:
            return wanted.wrap_array(values)
        return values

    def with_categories(self) -> pa.ChunkedArray:
        """The same, but as an ordered dictionary if the origin is one that has all of them."""
        values = self.arrow()
        if self.origin is None or not self.origin.is_picked:
            return values
        source = self.origin.column
        if not self.origin.is_ordered or values.type != source.type.value_type:
            return values
        # The library too takes the order from the longest dictionary first.
        dictionaries = sorted((it.dictionary for it in source.chunks), key=len, reverse=True)
        try:
            categories = pa.chunked_array(dictionaries, values.type).unique().drop_null()
            codes = pc.index_in(values, categories).cast(source.type.index_type)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return values
        if codes.null_count > values.null_count:
            return values
        return ordered_dictionary(codes, categories)


def ordered_dictionary(codes: pa.ChunkedArray, categories: pa.Array) -> pa.ChunkedArray:
    """It has at least one chunk, so that it has the categories even without rows."""
    chunks = codes.chunks or [pa.nulls(0, codes.type)]
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(it, categories, ordered=True) for it in chunks]
    )


class Table(ABC):
    """Columns are known by position. None is converted until `column` asks for it."""

    rows: int
    labels: Sequence[Hashable]
    # Whether it is pandas' or NumPy's.
    nan_is_missing = False
    # Whether it is Polars', whose days follow the calendar and whose extremes have rules for NaN.
    has_polars_rules = False
    # pandas' index, whose levels are columns past the last label.
    index: Any = None
    # The array that is its one column, if it is that.
    source: Any = None
    # Whether its own library's moving windows over Float32 give Float32.
    moves_in_float32 = False
    # Whether its own library's sums of narrow integers keep their type where they fit it.
    narrows_sums = False
    # Whether it has only the types of rows that are yet to come.
    is_sample = False

    @abstractmethod
    def column(self, position: int) -> pa.ChunkedArray: ...

    @abstractmethod
    def array(self, result: Result, label: Hashable) -> Any:
        """The result as a Series or an array of this table's kind."""

    @abstractmethod
    def plain_numbers(self, position: int) -> _native.Column | None:
        """The column where it lies and with its NaNs, if it is integers or floats and no more."""

    @classmethod
    def run_directly(cls, job: _native.DirectJob, array: Any) -> Any:
        """The result of a job that reads only this array, or None if it needs a table of it.

        That of NumPy also takes further arrays.
        """
        return None

    def plain_key(self, position: int) -> _native.Column | None:
        """The column where it lies, if it serves so as a key of any kind."""
        return None

    def keeps_float32(self, method: Method | None, is_nullable: bool) -> bool:
        """Whether its own library gives Float32 for this method of Float32, or for an operator."""
        return self.moves_in_float32

    def has_exact_floats(self, position: int) -> bool:
        """Whether a column is numbers that Float64 holds."""
        column = self.column(position)
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        return bool(is_number) and fit_floats(column)

    def dtype(self, position: int) -> Any:
        return None

    def coded(self, position: int, use: Use) -> Coded | None:
        """The column as numbers that serve for this use, if they serve better than its values."""
        return None

    def axis(self, position: int) -> pa.ChunkedArray | None:
        """What to measure distances along, if that isn't the column as it is."""
        return None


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
        known = set(self.labels)
        return self.select(items + [item for item in results.items() if item[0] not in known])

    def carried(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        """The columns that must pass through a filter of rows, for `filtered`."""
        return [row_numbers(self.rows)]

    @abstractmethod
    def filtered(self, positions: Sequence[int], carried: Sequence[pa.ChunkedArray]) -> "Frame":
        """These columns, in the rows that are left of those that `carried` gave."""

    @abstractmethod
    def kind(self) -> str:
        """The name under which `empty_frame` finds its kind. Saved states have it."""

    def dtype_name(self, position: int) -> str | None:
        """What a saved state needs besides the column's Arrow type, for `named_dtype`."""
        return None

    def named_dtype(self, name: str | None, column: pa.ChunkedArray) -> Any:
        return None

    def with_index(self, levels: Sequence[tuple[Hashable, Result]]) -> "Frame":
        """A table of this kind without columns, to `select` results into."""
        return self

    def misread_by_arrow(self) -> list[int]:
        """The columns that the table's own Arrow stream may give with other values or no order."""
        return []

    def whole(self) -> Any:
        """The table itself, in the kind that went in."""
        return self.assign({})


def row_numbers(rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(rows, dtype=np.uint32 if rows < 2**32 else np.uint64)])
