"""A `Call` as a window of the library's, under the rules of the table's kind."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from .. import _native
from .._errors import InvalidDataError, InvalidWindowError, column_error
from .._spec import Call, Constant, Operand, text_of
from .._tables.integers import lose_digits_to_default
from .._tables.numpy import has_nan
from .._uses import ADDING, MEASURING, PICKING, Use, use_of_argument
from .operators import beside_constant
from .scope import Scope
from .terms import Input, Literal, Step, Term, TypeRule

_COUNTING = frozenset({"count", "regr_count", "row_number", "rank", "dense_rank"})
_MIRRORED = [("min", "max"), ("min_by", "max_by"), ("rows_since_min", "rows_since_max")]
_OPPOSITES = dict(_MIRRORED) | {greatest: least for least, greatest in _MIRRORED}


def lower_window(scope: Scope, call: Call) -> Term:
    function = _native.own_name(call.function)
    args = _arguments(scope.in_windows, call, function)
    if call.nan_is_least and scope.in_windows.table.has_polars_rules and _may_have_nan(args[-1]):
        return _mirror(scope, call, args)
    term = _window(scope, call, function, args)
    if not args:
        return term
    if call.of_none is not None:
        term = _with_total_of_none(scope, call, term, args[0])
    origin = args[0].origin and args[0].origin.after([function])
    keeps_floats = args[0].wants_floats and (function in PICKING or function in ADDING)
    wants_floats = keeps_floats or _leaves_gap_in_integers(scope, function, args)
    return Term(term.source, origin, term.has_nulls, wants_floats)


def _arguments(scope: Scope, call: Call, function: str | None) -> list[Term]:
    uses = [use_of_argument(function, at, call.distinct) for at in range(len(call.args))]
    has_default = function in ("lag", "lead") and len(call.args) == 3
    if uses and function in PICKING:
        # A column of defaults has no codes in common with the values.
        has_defaults = has_default and not isinstance(call.args[2], Constant)
        uses[0] = Use.COMPUTE if has_defaults else scope.use_for_picking(uses[0])
    args = [scope.read(arg, use) for arg, use in zip(call.args, uses)]
    if not has_default:
        return args
    values, offset, default = args
    literal = default.source
    if not isinstance(literal, Literal):
        # Polars must know before it has rows whether the result has the column's categories.
        dtypes = [term.origin and term.origin.dtype for term in (values, default)]
        are_alike = not scope.table.has_polars_rules or dtypes[0] == dtypes[1]
        return args if are_alike else [replace(values, origin=None), offset, default]
    if values.is_coded:
        values, default = scope.recode([values, default], Use.COPY)
        return [values, offset, default]
    value = literal.value
    if values.origin and lose_digits_to_default(values.origin.column, value):
        cause = f"beside {value} its integers would be floats, which can't hold them all"
        raise column_error(InvalidDataError, scope.window, values.source.name, cause)
    return [beside_constant(values, default), offset, default]


def further_operands(call: Call, function: str | None) -> list[tuple[Operand | Constant, Use]]:
    """All but its arguments, each with its use, in the order that `src/window.rs` takes them."""
    operands: list[tuple[Operand | Constant, Use]] = []
    frame = call.frame
    if call.call_order or call.order:
        measures = (frame and frame.is_range) or call.half_life or function in MEASURING
        # `fill` measures along a key of its own if it has one.
        measured = call.call_order if function == "fill" and call.call_order else call.order
        for keys in (call.call_order, call.order):
            first_use = Use.MEASURE if measures and keys is measured else Use.SORT
            operands += [(it.operand, Use.SORT if at else first_use) for at, it in enumerate(keys)]
    for key in call.by:
        operands.append((key, Use.EQUAL))
    offsets = () if frame is None else (frame.start.offset, frame.end.offset)
    for other in (call.filter, call.half_life, *offsets):
        if other is not None:
            operands.append((other, Use.COMPUTE))
    return operands


def _window(scope: Scope, call: Call, function: str | None, args: list[Term]) -> Term:
    left_keys: list[Term] = []
    further = further_operands(call, function)
    if scope.in_left_keys is None:
        operands = args + [scope.read(it, use) for it, use in further]
    else:
        others, left_keys = _operands_of_join(scope, scope.in_left_keys, call, further)
        operands = args + others
    counts = function in _COUNTING
    is_fraction = call.ties == "average" or call.as_fraction
    kind = pa.float64() if is_fraction else pa.int64()
    rule = kind if counts else TypeRule((function, len(args), call.frame), scope.known_types)
    step = Step(scope.text, partial(_native.Expr.window, call), operands, rule)
    if scope.in_left_keys is not None:
        step.expr = step.expr.joined(
            [key.source.expr for key in left_keys], scope.has_exact_matches
        )
    return Term(step, has_nulls=not counts or bool(call.min_count or call.call_order))


def _operands_of_join(
    scope: Scope, left: Scope, call: Call, further: list[tuple[Operand | Constant, Use]]
) -> tuple[list[Term], list[Term]]:
    """The further operands in the right table, and the partition and order keys in the left one."""
    right = scope.in_windows
    first_key = len(call.call_order)
    operands = []
    left_keys = []
    for position, (operand, use) in enumerate(further):
        if isinstance(operand, Constant):
            # Lengths of time are measured from the left rows, and so follow their calendar.
            operands.append(scope.read(operand, use))
        elif first_key <= position < first_key + len(call.order) + len(call.by):
            operands.append(_key(right, "right", operand, use))
            left_keys.append(_key(left, "left", operand, use))
        else:
            operands.append(right.read(operand, use))
    return operands, left_keys[len(call.order) :] + left_keys[: len(call.order)]


def _key(scope: Scope, side: str, key: Operand, use: Use) -> Term:
    """Its values, since codes would mean something else in each table."""
    try:
        return scope.read(key, max(use, Use.COMPUTE))
    except InvalidWindowError as error:
        name = text_of(key)
        cause = f"the left table's key `{name}` can't be matched with the right table's `{name}`"
        cause += f"; in the {side} table: {str(error).partition('`: ')[2]}"
        raise column_error(InvalidWindowError, scope.window, name, cause) from None


def _may_have_nan(term: Term) -> bool:
    source = term.source
    return has_nan(source.column) if isinstance(source, Input) else pa.types.is_floating(term.type)


def _mirror(scope: Scope, call: Call, args: list[Term]) -> Term:
    """Where Polars takes NaN for the least value: the opposite extreme of the negated values."""
    *picked, values = args
    opposite = replace(call, function=_OPPOSITES[call.function])
    term = _window(scope, opposite, opposite.function, [*picked, scope.apply("negate", values)])
    return (
        scope.apply("negate", term).cast(values.type) if call.function in ("min", "max") else term
    )


def _with_total_of_none(scope: Scope, call: Call, total: Term, values: Term) -> Term:
    is_never_empty = call.frame is not None and call.frame.holds_current_row
    if not values.has_nulls and is_never_empty and scope.in_windows is scope:
        return total
    is_length = call.function == "sum" and pa.types.is_temporal(values.type)
    zero = (0, 0, 0) if values.type == pa.month_day_nano_interval() else 0
    default = scope.constant(pa.scalar(zero, values.type) if is_length else call.of_none)
    gives_floats = call.function == "product" or pa.types.is_floating(values.type)
    if not (gives_floats and scope.table.nan_is_missing):
        return scope.apply("coalesce", total, default)
    # A total that is NaN, as that of opposite infinities, is null here too and must stay so.
    count = _window(scope, replace(call, function="count"), "count", [values])
    return scope.apply("case", scope.apply("=", count, scope.constant(0)), default, total)


def _leaves_gap_in_integers(scope: Scope, function: str | None, args: list[Term]) -> bool:
    """Whether it moves NumPy's integers, and has no value for the rows at one end."""
    if function not in ("lag", "lead", "diff"):
        return False
    values, *rest = args
    moves = not rest or (isinstance(rest[0].source, Literal) and rest[0].source.value != 0)
    has_gap = moves and scope.table.rows > 0 and all(it.has_nulls for it in rest[1:])
    return has_gap and scope.turns_gaps_to_floats(values) and pa.types.is_integer(values.type)
