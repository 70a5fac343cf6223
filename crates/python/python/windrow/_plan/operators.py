"""An `Apply` as operators of the library's, with pandas' answers in place of SQL's.

Besides the library's own names, the methods of `over` are built from these:

    where(test, a, b)       CASE
    only where(x, test)     x, but null unless the test is true
    null with(x, other)     x, but null where the other is
    is finite(x), float(x), round to integer(x)
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .._errors import InvalidWindowError, column_error
from .._spec import Apply, Cast, Constant, Numbers, Operand
from .._uses import Use
from .casts import counts_as_numbers, is_finite, is_number
from .dtypes import nullable_origin, operator_kind
from .scope import Scope
from .terms import Input, Literal, Term

# Any higher power of an integer past 1 overflows.
_MAX_EXACT_EXPONENT = 63

Operands = Sequence[Operand | Constant]


def lower_operation(scope: Scope, node: Apply) -> Term:
    op = node.op
    operands = [_with_nan_as_value(scope, operand) for operand in node.operands]
    match op:
        case "=" | "<>" | "<" | "<=" | ">" | ">=":
            return _compare(scope, op, operands)
        case "and" | "or" | "not":
            flags = [scope.read(operand, Use.COMPUTE) for operand in operands]
            source = scope.apply(op, *flags, kind=pa.bool_()).source
            return Term(source, nullable_origin(flags), any(it.has_nulls for it in flags))
        case "is null":
            value = scope.read(operands[0], Use.COPY)
            return replace(scope.apply(op, value, kind=pa.bool_()), has_nulls=False)
        case "is finite":
            return is_finite(scope, scope.read(operands[0], Use.COMPUTE))
        case "where":
            return _choose(scope, "case", [scope.read(operands[0], Use.COMPUTE)], operands[1:])
        case "coalesce":
            first = scope.read(operands[0], Use.COPY)
            # As in pandas, a column without gaps keeps its dtype.
            is_full = scope.table.nan_is_missing and not first.has_nulls
            return first if is_full else _choose(scope, op, [], operands)
        case "only where":
            return _only_where(scope, *(scope.read(operand, Use.COPY) for operand in operands))
        case "null with":
            return _null_with(scope, *(scope.read(operand, Use.COPY) for operand in operands))
        case "round to integer":
            # Halves go to the even one.
            return scope.read(operands[0], Use.COMPUTE).cast(pa.int64())
        case "float":
            return _floats(scope, scope.read(operands[0], Use.COMPUTE))
        case _:
            return _arithmetic(scope, op, [_number(scope, operand) for operand in operands])


def _with_nan_as_value(scope: Scope, operand: Operand | Constant) -> Operand | Constant:
    """Outside pandas and NumPy, a constant NaN is no null."""
    value = operand.value if isinstance(operand, Constant) else None
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return Constant(pa.scalar(math.nan)) if is_nan and not scope.table.nan_is_missing else operand


def _only_where(scope: Scope, values: Term, test: Term) -> Term:
    return replace(values, source=scope.apply("case", test, values).source, has_nulls=True)


def _null_with(scope: Scope, values: Term, other: Term) -> Term:
    """Null wherever `other` is."""
    if not other.has_nulls:
        return values
    masked = _only_where(scope, values, scope.apply("not", scope.apply("is null", other)))
    has_gap = isinstance(other.source, Input) and scope.turns_gaps_to_floats(values)
    return replace(masked, wants_floats=True) if has_gap else masked


def _floats(scope: Scope, term: Term) -> Term:
    if not counts_as_numbers(term.type):
        raise scope.wrong_type(term.type)
    floats = term if term.type == pa.float64() else term.cast(pa.float64())
    return Term(floats.source, nullable_origin([term]), term.has_nulls)


def _number(scope: Scope, operand: Operand | Constant) -> Term:
    if isinstance(operand, Constant):
        return _flags_as_integers(scope.constant(operand.value))
    return scope.read(Cast(operand, Numbers.EXACT), Use.COMPUTE)


def _flags_as_integers(term: Term) -> Term:
    return term.cast(pa.int64()) if term.type == pa.bool_() else term


def _arithmetic(scope: Scope, op: str, terms: list[Term]) -> Term:
    if op == "%":
        result = _floored_remainder(scope, *terms)
    elif op == "power":
        result = _power(scope, *terms)
    else:
        result = scope.apply(op, *terms)
    wants_floats = any(term.wants_floats for term in terms)
    kind = operator_kind(scope.table, terms)
    return Term(result.source, nullable_origin(terms), True, wants_floats, kind)


def _floored_remainder(scope: Scope, dividend: Term, divisor: Term) -> Term:
    """It has the divisor's sign, where SQL's has the dividend's, and is null for a divisor of 0."""
    zero = scope.constant(0)
    side = scope.apply("sign", divisor)
    rest = scope.apply("%", dividend, scope.apply("case", scope.apply("<>", side, zero), divisor))
    is_opposed = scope.apply("<", scope.apply("*", scope.apply("sign", rest), side), zero)
    return scope.apply("case", is_opposed, scope.apply("+", rest, divisor), rest)


def _power(scope: Scope, base: Term, exponent: Term) -> Term:
    """SQL's is a float, so an integer is raised to a constant whole power by repeated squaring."""
    count = exponent.source.value if isinstance(exponent.source, Literal) else None
    is_whole = isinstance(count, int | np.integer) and 0 < count <= _MAX_EXACT_EXPONENT
    if not (is_whole and pa.types.is_integer(base.type)):
        return scope.apply("power", base, exponent)
    result = base
    for bit in f"{count:b}"[1:]:
        result = scope.apply("*", result, result)
        if bit == "1":
            result = scope.apply("*", result, base)
    return result


def _compare(scope: Scope, op: str, operands: Operands) -> Term:
    is_equality = op in ("=", "<>")
    given = [scope.read(operand, Use.COPY) for operand in operands]
    if _can_share_codes(given):
        terms = scope.recode(given, Use.EQUAL if is_equality else Use.COMPARE)
        ordered = [term for term in given if _has_ordered_dtype(term)]
        if ordered and not is_equality and not _has_ordered_dtype(terms[0]):
            cause = "ordered categories compare only with the same categories, or with one of them"
            raise column_error(InvalidWindowError, scope.window, ordered[0].source.name, cause)
    else:
        terms = _values(scope, operands)
    result = scope.apply(op, *terms, kind=pa.bool_())
    has_nulls = any(term.has_nulls for term in terms)
    if has_nulls and scope.table.nan_is_missing:
        result = scope.apply("coalesce", result, scope.constant(op == "<>"), kind=pa.bool_())
        has_nulls = False
    return replace(result, origin=nullable_origin(given), has_nulls=has_nulls)


def _choose(scope: Scope, op: str, tests: list[Term], operands: Operands) -> Term:
    """CASE or coalesce. The result keeps the dtype that its branches have."""
    terms = [scope.read(operand, scope.use_for_picking(Use.COPY)) for operand in operands]
    if _can_share_codes(terms):
        terms = scope.recode(terms, Use.COPY)
        return Term(scope.apply(op, *tests, *terms).source, terms[0].origin)
    terms = _values(scope, operands)
    constants = [term for term in terms if isinstance(term.source, Literal)]
    for constant in constants:
        terms = [beside_constant(term, constant) for term in terms]

    origin = nullable_origin(terms)
    has_nan = origin is None and scope.table.nan_is_missing and any(c.has_nulls for c in constants)
    picked = [term.picked_from for term in terms if not isinstance(term.source, Literal)]
    first = next(iter(picked), None)
    if first and all(it and it.column.type == first.column.type for it in picked):
        origin = replace(first, dtype=(origin or first).dtype)
    wants_floats = has_nan or any(term.wants_floats for term in terms)
    kind = operator_kind(scope.table, terms, picks=True)
    return Term(scope.apply(op, *tests, *terms).source, origin, True, wants_floats, kind)


def beside_constant(term: Term, constant: Term) -> Term:
    """Ordered categories become plain values where a constant that is none of them may join them."""
    origin = term.picked_from
    if not (origin and origin.is_ordered) or constant.has_nulls:
        return term
    assert isinstance(constant.source, Literal)
    value = constant.source.value
    if any(value in chunk.dictionary.to_pylist() for chunk in origin.column.chunks):
        return term
    return replace(term.without_category_order(), origin=None)


def _can_share_codes(terms: list[Term]) -> bool:
    """Whether they are categories or objects, and constants. Those then meet as in Python."""
    others = (term for term in terms if not term.is_coded)
    has_codes = any(term.is_coded for term in terms)
    return has_codes and all(isinstance(term.source, Literal) for term in others)


def _values(scope: Scope, operands: Operands) -> list[Term]:
    """Operands that meet as Arrow's values. Beside a number, a boolean is one too."""
    terms = [scope.read(operand, Use.COMPUTE) for operand in operands]
    terms = [
        term.without_category_order() if term.origin and term.origin.is_only_listed else term
        for term in terms
    ]
    has_number = any(is_number(term.type) for term in terms)
    return [_flags_as_integers(term) for term in terms] if has_number else terms


def _has_ordered_dtype(term: Term) -> bool:
    return term.origin is not None and getattr(term.origin.dtype, "ordered", False) is True
