"""A plan for single windows over plain numbers, which is what most calls are.

It gives the results that `lower` would. But it converts no argument: the library reads each where it
lies, takes NaN for missing as it goes, and writes NaN for a missing result. It holds none of a
table's rows, so it serves again for any table whose columns are alike. It declines whatever needs a
rule of `windows`, `operators` or `casts`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .. import _native
from .._config import settings
from .._engine import AnyColumn
from .._inputs import HostColumn
from .._spec import (
    Apply,
    Call,
    Cast,
    Constant,
    Implicit,
    Missing,
    Name,
    Named,
    Numbers,
    Operand,
    Used,
    Values,
    text_of,
)
from .._tables.table import Table
from .._uses import Use
from .dtypes import narrow_result
from .finder import ColumnFinder
from .scope import Scope
from .terms import is_int64
from .windows import further_operands

_AS_FLOATS = (Numbers.AS_PANDAS, Numbers.PICKED_AS_PANDAS, Numbers.SUMMED_AS_PANDAS)


class Declined(Exception):
    """The expressions need the general lowering."""


@dataclass(slots=True)
class _Input:
    """A column, and what the plan takes for granted about it. `src/direct.rs` tests that."""

    leaf: Operand
    # For errors: the first result that reads it.
    window: str
    # That of an argument's plain numbers. A key has none, and may be of any type.
    kind: str | None = None
    is_read_as_floats: bool = False
    has_no_nulls: bool = False
    has_no_nan: bool = False
    # A key must have the same form for all of these.
    uses: set[Use] = field(default_factory=set)

    def read(self, finder: ColumnFinder, main: Table) -> AnyColumn:
        if not self.uses:
            return _plain_numbers(finder, main, self.leaf, self.window)
        table, position = finder.find(self.leaf, self.window)
        if (column := table.plain_key(position)) is not None:
            return column
        host = HostColumn(table, position, text_of(self.leaf))
        first, *others = (host.read(use, self.window) for use in self.uses)
        if any(other is not first for other in others):
            raise Declined
        return first


class DirectPlan:
    __slots__ = ("_inputs", "job")

    def __init__(self, table: Table, nodes: Sequence[tuple[str, Operand]]) -> None:
        planner = _Planner(table)
        lowered = [planner.lower(node, name) for name, node in nodes]
        exprs = [expr for expr, _ in lowered]
        kinds = [kind for _, kind in lowered]
        is_float32 = all(kind == "float32" for kind in kinds)
        job = _native.Job(exprs, table.nan_is_missing, float32_sum=is_float32)
        self._inputs = planner.inputs
        names = [text_of(it.leaf) for it in self._inputs]
        self.job = _native.DirectJob(job, names, self._inputs, kinds)

    def reads_only_arguments(self, count: int) -> bool:
        return len(self._inputs) == count and not any(it.uses for it in self._inputs)

    def evaluate(self, table: Table) -> list[_native.Column] | None:
        """None if the table, which must be of the same class, needs another plan."""
        finder = ColumnFinder(table)
        try:
            columns = [it.read(finder, table) for it in self._inputs]
        except Declined:
            return None
        return self.job.run(columns, table.rows, settings())


def direct_plan(table: Table, nodes: Sequence[tuple[str, Operand]]) -> DirectPlan | None:
    """None if any of the expressions needs the general lowering."""
    try:
        return DirectPlan(table, nodes)
    except Declined:
        return None


class _Planner:
    """It looks at the types of a table's arguments, and at none of its values."""

    def __init__(self, table: Table) -> None:
        self.inputs: list[_Input] = []
        self._table = table
        self._finder = ColumnFinder(table)
        self._window = ""
        self._kinds: dict[Operand, str | None] = {}
        self._arguments: dict[tuple[Operand, bool], tuple[int, _Input]] = {}
        self._keys: dict[Operand, tuple[int, _Input]] = {}

    def lower(self, node: Operand, name: str) -> tuple[_native.Expr, str | None]:
        if type(node) is not Named:
            raise Declined
        self._window = name
        call, kind = self._window_in(node.value)
        self._check_modifiers(call)
        missing = Missing.NAN if self._table.nan_is_missing else Missing.NULL
        if missing and any(type(it) is Cast and it.numbers is Numbers.FINITE for it in call.args):
            missing = Missing.NON_FINITE
        operands = list(map(self._argument_expr, call.args))
        further = further_operands(call, _native.own_name(call.function))
        operands += [self._argument_expr(operand) for operand, _ in further[: len(call.call_order)]]
        operands += [
            self._key_expr(operand, use) for operand, use in further[len(call.call_order) :]
        ]
        if node.method is not None:
            kinds = list(map(self._kind, node.method.columns))
            kind = kind or narrow_result(self._table, node.method, kinds)
        return _native.Expr.window(call, operands, missing).alias(name), kind

    def _window_in(self, node: Operand | Constant | None) -> tuple[Call, str | None]:
        """The window inside operators that change none of its values, and their type."""
        if type(node) is Call:
            return node, None
        if type(node) is Apply and node.op == "null with":
            values, other = node.operands
            found = self._window_in(values)
            self._rule_out_gaps(other)
            return found
        if type(node) is Apply and node.op == "float":
            call, _ = self._window_in(node.operands[0])
            return call, "float64"
        raise Declined

    def _check_modifiers(self, call: Call) -> None:
        # Only `lag` and `lead` have a third argument, which is their default.
        if len(call.args) > 2:
            raise Declined
        if call.of_none is not None:
            if call.frame is None or not call.frame.holds_current_row:
                raise Declined
            self._rule_out_gaps(call.args[0])
        if call.nan_is_least and self._table.has_polars_rules:
            self._argument(call.args[-1])[1].has_no_nan = True

    def _rule_out_gaps(self, operand: Operand | Constant) -> None:
        _, argument = self._argument(operand)
        argument.has_no_nulls = True
        argument.has_no_nan |= self._table.nan_is_missing

    def _kind(self, operand: Operand | Constant) -> str | None:
        leaf = _leaf(operand)
        if leaf not in self._kinds:
            self._kinds[leaf] = _plain_numbers(self._finder, self._table, leaf, self._window).kind
        return self._kinds[leaf]

    def _argument(self, operand: Operand | Constant) -> tuple[int, _Input]:
        """Its position among the plan's columns, and that column."""
        leaf = _leaf(operand)
        kind = self._kind(leaf)
        as_floats = kind != "float64" and self._needs_floats(operand, kind)
        if (leaf, as_floats) not in self._arguments:
            argument = _Input(leaf, self._window, kind, as_floats)
            self._arguments[leaf, as_floats] = len(self.inputs), argument
            self.inputs.append(argument)
        return self._arguments[leaf, as_floats]

    def _needs_floats(self, operand: Operand | Constant, kind: str | None) -> bool:
        """Whether pandas' windows would read it as Float64. NumPy's Float32 stays as it is."""
        operand = operand.operand if type(operand) is Used else operand
        if type(operand) is not Cast:
            return False
        if operand.numbers is Numbers.FLOAT:
            raise Declined
        is_kept = kind == "float32" and self._table.moves_in_float32
        return self._table.nan_is_missing and operand.numbers in _AS_FLOATS and not is_kept

    def _argument_expr(self, operand: Operand | Constant) -> _native.Expr:
        if type(operand) is Constant:
            return self._constant_expr(operand)
        return _native.Expr.column(self._argument(operand)[0])

    def _key_expr(self, operand: Operand | Constant, use: Use) -> _native.Expr:
        if type(operand) is Constant:
            return self._constant_expr(operand)
        leaf = _leaf(operand)
        if leaf is not (operand.operand if type(operand) is Used else operand):
            raise Declined
        if leaf not in self._keys:
            key = _Input(leaf, self._window)
            self._keys[leaf] = len(self.inputs), key
            self.inputs.append(key)
        position, key = self._keys[leaf]
        key.uses.add(operand.use if type(operand) is Used else use)
        return _native.Expr.column(position)

    def _constant_expr(self, constant: Constant) -> _native.Expr:
        if is_int64(constant.value):
            return _native.Expr.integer(constant.value)
        scope = Scope(self._table)
        scope.window = self._window
        return scope.constant(constant.value).source.expr


def _leaf(operand: Operand | Constant) -> Operand:
    """The column that an operand is, whatever its use."""
    while type(operand) is Cast or type(operand) is Used:
        operand = operand.operand
    if type(operand) is Values or type(operand) is Name or type(operand) is Implicit:
        return operand
    raise Declined


def _plain_numbers(finder: ColumnFinder, main: Table, leaf: Operand, window: str) -> _native.Column:
    table, position = finder.find(leaf, window)
    column = table.plain_numbers(position)
    if column is None or table.nan_is_missing != main.nan_is_missing:
        raise Declined
    return column
