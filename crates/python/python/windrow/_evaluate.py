"""Computes expressions over a table or over bare arrays."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from . import _native
from ._engine import Job, Output, to_arrow
from ._errors import InvalidDataError, InvalidWindowError, column_error
from ._inputs import Inputs, convert
from ._spec import (
    INDEX,
    Call,
    Cast,
    Constant,
    Expr,
    Implicit,
    Name,
    Numbers,
    Operand,
    Values,
    sources,
    text_of,
)
from ._tables import array_as_table, as_table
from ._tables.table import Origin, Result, Table, row_numbers


def with_columns(table: Any, /, *replacing: Expr | list[Expr], **named: Expr | list[Expr]) -> Any:
    """Gives the table with more columns, as the kind that went in, in its order and with its index.

    `name=expr` adds a column, or takes the place of the one with that name. An expression over
    several columns adds `column_name` for each. One without a name replaces its own columns. All
    see the table as it went in, which isn't changed.
    """
    labelled = [(_own_label(expr), expr) for given in replacing for expr in _each(given)]
    for name, given in named.items():
        is_several = isinstance(given, list)
        labelled += [(f"{e._label}_{name}" if is_several else name, e) for e in _each(given)]
    frame = as_table(table)
    for label, count in Counter(label for label, _ in labelled).items():
        if count > 1 or frame.labels.count(label) > 1:
            raise InvalidWindowError(f"several columns would be named {label!r}", str(label))
    results = _Scope(frame).evaluate([(str(label), expr) for label, expr in labelled])
    return frame.assign({label: result for (label, _), result in zip(labelled, results)})


def evaluate(table: Any, expr: Expr | list[Expr], /) -> Any:
    """Gives one result as a Series or an array, of the table's kind and in its order.

    An expression over several columns gives a table of those columns.
    """
    exprs = list(_each(expr))
    frame = as_table(table)
    results = _Scope(frame).evaluate([(each._text, each) for each in exprs])
    if isinstance(expr, list):
        return frame.select([(each._label, result) for each, result in zip(exprs, results)])
    return frame.array(results[0], expr._label)


def evaluate_arrays(expr: Expr) -> Any:
    """The result at once, if the expression reads only arrays. Otherwise the expression."""
    read = list(sources(expr))
    arrays = [source for source in read if isinstance(source, Values)]
    if not arrays or len(arrays) < len(read):
        return expr
    table = array_as_table(arrays[0].array)
    [result] = _Scope(table).evaluate([(expr._text, expr)])
    return table.array(result, expr._label)


def first_rows(table: Any, rank: Call, name: str, n: int) -> Any:
    """The rows whose rank is at most `n`."""
    frame = as_table(table)
    batch = _Batch(_Scope(frame))
    job = Job([batch.window(rank, name)], qualify=(0, 1, n))
    return batch.inputs.qualify(job, frame, range(len(frame.labels)))[0].whole()


def _each(given: object) -> Iterator[Expr]:
    for expr in given if isinstance(given, list) else [given]:
        if not isinstance(expr, Expr):
            raise TypeError(
                f'expected an expression such as w.mean("x"), not {type(expr).__name__}'
            )
        yield expr


def _own_label(expr: Expr) -> Hashable:
    if expr._label is None:
        raise InvalidWindowError(f"{expr._text} has no column to replace, so give it a name")
    return expr._label


def _finish(expr: Expr, parts: list[Output], window: str) -> Output:
    if expr._finish is None:
        return parts[0]
    try:
        return expr._finish(*map(to_arrow, parts))
    except pa.ArrowNotImplementedError as error:
        cause = f"{expr._text} doesn't take this type: {error}"
        raise column_error(InvalidWindowError, window, str(expr._label), cause) from error


class _Scope:
    """Finds operands in a table, and converts or computes each once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._columns: dict[Operand, pa.ChunkedArray] = {}

    def evaluate(self, exprs: Sequence[tuple[str, Expr]]) -> list[Result]:
        """All windows go into one plan, so that those with the same keys share their sort."""
        batch = _Batch(self)
        calls = [(name, part) for name, e in exprs for part in e._parts if isinstance(part, Call)]
        windows = [batch.window(call, name) for name, call in calls]
        outputs = zip(windows, batch.inputs.evaluate(Job(windows)))
        results = []
        for name, expr in exprs:
            origins = []
            parts = []
            for part in expr._parts:
                if isinstance(part, Call):
                    window, output = next(outputs)
                    origins.append(self._origin(window.function, part, name))
                    parts.append(output)
                else:
                    parts.append(self.column(part, name))
            results.append(Result(_finish(expr, parts, name), origins[0]))
        return results

    def column(self, operand: Operand, window: str) -> pa.ChunkedArray:
        if operand not in self._columns:
            self._columns[operand] = self._make(operand, window)
        return self._columns[operand]

    def _make(self, operand: Operand, window: str) -> pa.ChunkedArray:
        if isinstance(operand, Expr):
            return self.evaluate([(window, operand)])[0].arrow()
        if isinstance(operand, Cast):
            return self._as_numbers(operand, window)
        if operand is Implicit.ROW_NUMBER:
            return row_numbers(self.table.rows)
        return convert(*self._locate(operand, window), window, text_of(operand))

    def _as_numbers(self, cast: Cast, window: str) -> pa.ChunkedArray:
        column = self.column(cast.operand, window)
        kind = column.type
        if isinstance(kind, pa.BaseExtensionType):
            # The library would compute with what is stored, such as the ordinals of periods.
            raise column_error(InvalidWindowError, window, text_of(cast), f"{kind} is no number")
        is_number = (
            pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        )
        wants_floats = cast.numbers is Numbers.FLOAT or (
            cast.numbers is Numbers.AS_PANDAS and self.table.nan_is_missing
        )
        if wants_floats and (is_number or kind in (pa.bool_(), pa.null())):
            return column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
        return column.cast(pa.int8()) if kind in (pa.bool_(), pa.null()) else column

    def _origin(self, function: str | None, call: Call, window: str) -> Origin | None:
        operand = call.args[0] if call.args else None
        if isinstance(operand, Cast) and operand.numbers is Numbers.EXACT:
            operand = operand.operand
        if not isinstance(operand, Name | Values):
            return None
        table, position = self._locate(operand, window)
        if type(table) is not type(self.table):
            return None
        return table.origin(function, position, self.column(operand, window))

    def _locate(self, operand: Name | Values | Implicit, window: str) -> tuple[Table, int]:
        if isinstance(operand, Values):
            return self._aligned(operand, window), 0
        refusal = partial(column_error, InvalidWindowError, window, text_of(operand))
        labels = list(self.table.labels)
        levels = [] if self.table.index is None else list(self.table.index.names)
        if isinstance(operand, Name):
            label = operand.label
            if label not in labels:
                labels += levels
            if label not in labels:
                known = ", ".join(map(str, self.table.labels))
                raise refusal(f"no such column; the input has: {known}")
            if labels.count(label) > 1:
                raise refusal("several columns have this name")
            return self.table, labels.index(label)
        assert operand is INDEX
        if len(levels) != 1:
            cause = (
                "the index has several levels" if levels else "only pandas' tables have an index"
            )
            raise refusal(f"{cause}, so name the key, as with order_by")
        return self.table, len(labels)

    def _aligned(self, operand: Values, window: str) -> Table:
        """Rows are matched by position, so an array that pandas would match otherwise is refused."""
        table = array_as_table(operand.array)
        refusal = partial(column_error, InvalidDataError, window, text_of(operand))
        if table.rows != self.table.rows:
            raise refusal(f"it has {table.rows} rows, but the other columns have {self.table.rows}")
        index = self.table.index
        if index is not None and table.index is not None and not table.index.equals(index):
            raise refusal("its index differs from that of the other columns")
        return table


class _Batch:
    """The windows of one plan, and the columns that they read."""

    def __init__(self, scope: _Scope) -> None:
        self.inputs = Inputs(scope.table.rows)
        self._scope = scope
        self._positions: dict[int, int] = {}

    def window(self, call: Call, name: str) -> _native.Window:
        return _native.Window(call, name, partial(self._resolve, name))

    def _resolve(self, window: str, operand: Operand | Constant) -> int | pa.Table:
        if isinstance(operand, Constant):
            return pa.Table.from_arrays([pa.repeat(operand.value, 1)], [""])
        column = self._scope.column(operand, window)
        # A cast that changes nothing gives the same object, and so the same input.
        if id(column) not in self._positions:
            self._positions[id(column)] = self.inputs.add(text_of(operand), column)
        return self._positions[id(column)]
