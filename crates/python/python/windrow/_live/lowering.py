"""Turns a request into the library's expressions over a sample."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from .. import _native
from .._evaluate import check_labels
from .._inputs import Inputs
from .._plan import lower
from .._plan.scope import Scope
from .._plan.terms import Term
from .._results import in_dtype
from .._spec import Method
from .._sql import read_columns
from .._tables import empty_frame
from .._tables.coded import Coded
from .._tables.table import CATEGORY, Origin, Result, Table
from .._uses import Use
from .request import Columns, Request, Select
from .sample import Sample


class SampleTable(Table):
    """It has the rules of the sample's kind, and columns in the types that go into the library."""

    is_sample = True
    # Rules that depend on whether there are rows take it that there are.
    rows = 1

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._frame = empty_frame(sample.kind)
        self._columns: dict[int, pa.ChunkedArray] = {}
        self.labels = [column.label for column in sample.columns[: sample.width]]
        if sample.has_index:
            self.index = SimpleNamespace(names=[it.label for it in sample.columns[sample.width :]])
        self.nan_is_missing = self._frame.nan_is_missing
        self.has_polars_rules = self._frame.has_polars_rules
        self.narrows_sums = self._frame.narrows_sums

    def column(self, position: int) -> pa.ChunkedArray:
        if position not in self._columns:
            column = self._sample.columns[position]
            kind = column.input_type
            is_ordered = pa.types.is_dictionary(kind)
            empty = column.values.chunk(0).cast(kind) if is_ordered else pa.nulls(0, kind)
            self._columns[position] = pa.chunked_array([empty])
        return self._columns[position]

    def axis(self, position: int) -> pa.ChunkedArray | None:
        return self._sample.columns[position].axis

    def dtype(self, position: int) -> Any:
        column = self._sample.columns[position]
        return self._frame.named_dtype(column.dtype_name, column.values)

    def coded(self, position: int, use: Use) -> Coded | None:
        """Codes would mean something else in each batch, so there are none."""
        column = self._sample.columns[position]
        if use is Use.SORT and column.dtype_name == CATEGORY:
            categories = column.values.chunk(0).dictionary
            if not categories.equals(categories.sort()):
                raise TypeError("categories that order rows must be ordered, or listed by value")
        return None

    def keeps_float32(self, method: Method | None, is_nullable: bool) -> bool:
        return self._frame.keeps_float32(method, is_nullable)

    def array(self, result: Result, label: Hashable) -> Any:
        return self._frame.array(result, label)

    def plain_numbers(self, position: int) -> _native.Column | None:
        return None


@dataclass(slots=True)
class Lowered:
    job: _native.Job
    # For each result, what brings it into its dtype.
    exports: list[Callable[[_native.Column], Result]]
    # Each output column's label and position, counting the table's columns and then the results.
    items: list[tuple[Hashable, int]]
    # Whether `items` are the table's columns, with results beside or in place of them.
    assigns: bool
    filters_rows: bool
    # Whether a result's Arrow type depends on its values, or isn't the library's.
    converts_results: bool


def lowered(request: Request, table: SampleTable, inputs: Inputs) -> Lowered:
    """`inputs` has all columns that it reads."""
    if isinstance(request, Select):
        return _statement(request, table, inputs)
    return _columns(request, table, inputs)


def _columns(request: Columns, table: SampleTable, inputs: Inputs) -> Lowered:
    check_labels(request.results, table.labels)
    scope = Scope(table)
    scope.inputs = inputs
    terms: list[Term] = [lower(scope, node, str(label)) for label, node in request.results]
    exprs = [term.source.expr.alias(str(it[0])) for term, it in zip(terms, request.results)]
    results = {label: at for at, (label, _) in enumerate(request.results, len(table.labels))}
    items = [(label, results.pop(label, at)) for at, label in enumerate(table.labels)]
    return Lowered(
        _native.Job(exprs, table.nan_is_missing),
        [partial(in_dtype, term) for term in terms],
        items + list(results.items()),
        assigns=True,
        filters_rows=False,
        converts_results=any(it.wants_floats or it.narrow_kind for it in terms),
    )


def _statement(request: Select, table: SampleTable, inputs: Inputs) -> Lowered:
    names = [str(label) for label in table.labels]
    statement, origins = read_columns(_native.Query(request.text), table, inputs)
    # A label that is no text, as pandas allows, stays what it is.
    labels = dict(zip(names, table.labels))
    return Lowered(
        _native.Job(statement, table.nan_is_missing, dialect=request.dialect),
        [partial(_with_origin, origin) for origin in origins],
        [(labels.get(name, name), at) for name, at in statement.items],
        assigns=False,
        filters_rows=statement.filters_rows,
        converts_results=False,
    )


def _with_origin(origin: Origin | None, values: _native.Column) -> Result:
    return Result(values, origin)
