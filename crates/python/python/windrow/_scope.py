"""Finds the operands of expressions in a table, and turns their calls into the library's windows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from . import _native
from ._casts import cast_numbers, counts_as_numbers, negated
from ._engine import Job, Output, to_arrow
from ._errors import InvalidDataError, InvalidWindowError, column_error
from ._inputs import HostColumn, Inputs, refusing
from ._spec import (
    INDEX,
    Call,
    Cast,
    Constant,
    Expr,
    Implicit,
    Key,
    Name,
    Numbers,
    Operand,
    Span,
    Used,
    Values,
    text_of,
)
from ._tables import array_as_table
from ._tables.coded import DEFAULT_CODE
from ._tables.integers import lose_digits_to_default
from ._tables.numpy import has_nan, import_scalar
from ._tables.objects import is_missing
from ._tables.table import Origin, Result, Table, row_numbers
from ._uses import MEASURING, PICKING, Use, use_of_argument


class Scope:
    """Finds operands in a table, and converts or computes each once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._hosts: dict[Operand, HostColumn] = {}
        self._casts: dict[Cast, pa.ChunkedArray] = {}

    def evaluate(self, exprs: Sequence[tuple[str, Expr]]) -> list[Result]:
        """All windows go into one plan, so that those with the same keys share their sort."""
        batch = Batch(self)
        calls = [(name, part) for name, e in exprs for part in e._parts if isinstance(part, Call)]
        mirrors = [self._mirror(call, name) for name, call in calls]
        windows = [batch.window(it or call, name) for (name, call), it in zip(calls, mirrors)]
        outputs = zip(
            batch.inputs.evaluate(Job(windows)) if windows else [], mirrors, batch.origins
        )
        results = []
        for name, expr in exprs:
            origins = []
            parts = []
            for part in expr._parts:
                if isinstance(part, Call):
                    output, mirror, origin = next(outputs)
                    origins.append(origin)
                    parts.append(output if mirror is None else negated(to_arrow(output)))
                else:
                    parts.append(self.read(part, Use.COPY, name))
            results.append(Result(_finish(expr, parts, name), origins[0] if origins else None))
        return results

    def read(self, operand: Operand, use: Use, window: str) -> pa.ChunkedArray:
        if isinstance(operand, Used):
            return self.read(operand.operand, operand.use, window)
        if isinstance(operand, Cast):
            return self._cast(operand, window)
        return self.host(operand, window).read(use, window)

    def host(self, operand: Name | Values | Implicit | Expr, window: str) -> HostColumn:
        if operand not in self._hosts:
            self._hosts[operand] = HostColumn(*self._locate(operand, window), text_of(operand))
        return self._hosts[operand]

    def _cast(self, cast: Cast, window: str) -> pa.ChunkedArray:
        if cast not in self._casts:
            column = self.read(cast.operand, Use.COMPUTE, window)
            if isinstance(column.type, pa.BaseExtensionType):
                # The library would compute with what is stored, such as the ordinals of periods.
                cause = f"{column.type} is no number"
                raise column_error(InvalidWindowError, window, text_of(cast), cause)
            self._casts[cast] = cast_numbers(column, cast.numbers, self.table.nan_is_missing)
        return self._casts[cast]

    def _mirror(self, call: Call, window: str) -> Call | None:
        """Where Polars takes NaN for the least value: the opposite extreme of the negated values."""
        values = call.args[0] if call.nan_is_least and self.table.has_polars_rules else None
        if values is None or isinstance(values, Constant):
            return None
        if not has_nan(self.read(values, Use.COMPARE, window)):
            return None
        opposite = "min" if call.function == "max" else "max"
        return replace(call, function=opposite, args=(Cast(values, Numbers.NEGATED),))

    def _locate(self, operand: Name | Values | Implicit | Expr, window: str) -> tuple[Table, int]:
        if isinstance(operand, Expr):
            # By way of the table's own kind of array, it is just what a second call would see.
            [result] = self.evaluate([(window, operand)])
            return array_as_table(self.table.array(result, None)), 0
        if operand is Implicit.ROW_NUMBER:
            return array_as_table(row_numbers(self.table.rows)), 0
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


def _finish(expr: Expr, parts: list[Output], window: str) -> Output:
    if expr._finish is None:
        return parts[0]
    try:
        return expr._finish(*map(to_arrow, parts))
    except pa.ArrowNotImplementedError as error:
        cause = f"{expr._text} doesn't take this type: {error}"
        raise column_error(InvalidWindowError, window, str(expr._label), cause) from error


class Batch:
    """The windows of one plan, and the columns that they read."""

    def __init__(self, scope: Scope) -> None:
        self.inputs = Inputs(scope.table.rows)
        # One for each window.
        self.origins: list[Origin | None] = []
        self._scope = scope

    def window(self, call: Call, name: str) -> _native.Window:
        function = _native.own_name(call.function)
        uses = [use_of_argument(function, at, call.distinct) for at in range(len(call.args))]
        args = [self._without_needless_cast(arg, name) for arg in call.args]
        origin = None
        if args and (host := self._uncast_column(args[0], name)) is not None:
            default = args[2] if function in ("lag", "lead") and len(args) == 3 else Constant(None)
            # Codes can be decoded only into NumPy's or pandas' arrays, and with a constant default.
            can_decode = self._scope.table.nan_is_missing and isinstance(default, Constant)
            if isinstance(args[0], Cast) or (function in PICKING and not can_decode):
                uses[0] = Use.COMPUTE
            value = default.value if isinstance(default, Constant) else None
            value = value.as_py() if isinstance(value, pa.Scalar) else value
            origin = host.origin(function, uses[0], name, value)
            if origin and not origin.coded and lose_digits_to_default(origin.column, value):
                cause = f"beside {value} its integers would be floats, which can't hold them all"
                raise column_error(InvalidDataError, name, host.name, cause)
            if origin and origin.coded:
                code = None if is_missing(value) else pa.scalar(DEFAULT_CODE, origin.column.type)
                args[2:] = [Constant(code) for _ in args[2:]]
            elif type(host.table) is not type(self._scope.table):
                origin = None
        self.origins.append(origin)

        is_range = call.frame is not None and call.frame.is_range
        measures = is_range or call.half_life is not None or function in MEASURING
        call = replace(
            call,
            args=tuple(
                it if isinstance(it, Constant) else Used(it, u) for it, u in zip(args, uses)
            ),
            by=tuple(Used(key, Use.EQUAL) for key in call.by),
            order=_used_keys(call.order, Use.MEASURE if measures else Use.SORT),
            call_order=_used_keys(call.call_order, Use.SORT),
        )
        return _native.Window(call, name, partial(self._resolve, name))

    def _without_needless_cast(self, arg: Operand | Constant, window: str) -> Operand | Constant:
        """Only without a cast do the values that a window picks keep their categories."""
        if not isinstance(arg, Cast) or arg.numbers is not Numbers.PICKED_AS_PANDAS:
            return arg
        column = self._scope.read(arg.operand, Use.COMPUTE, window)
        return arg if counts_as_numbers(column.type) else arg.operand

    def _uncast_column(self, operand: Operand | Constant, window: str) -> HostColumn | None:
        """The argument's column, unless a cast has changed its type."""
        if isinstance(operand, Cast) and operand.numbers is Numbers.EXACT:
            operand = operand.operand
        if isinstance(operand, Name | Values | Implicit | Expr):
            return self._scope.host(operand, window)
        return None

    def _resolve(self, window: str, operand: Operand | Constant) -> int | pa.Table:
        if not isinstance(operand, Constant):
            column = self._scope.read(operand, Use.COMPUTE, window)
            return self.inputs.place(text_of(operand), column)
        value = operand.value
        if isinstance(value, Span):
            value = value.scalar(self._scope.table.has_polars_rules)
        with refusing(window, "(constant)"):
            return pa.Table.from_arrays([pa.repeat(import_scalar(value), 1)], [""])


def _used_keys(keys: Sequence[Key], first_use: Use) -> tuple[Key, ...]:
    return tuple(
        replace(key, operand=Used(key.operand, Use.SORT if position else first_use))
        for position, key in enumerate(keys)
    )
