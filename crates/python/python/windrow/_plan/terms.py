"""The library's expressions, with what the package knows of their values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from .. import _native
from .._engine import to_arrow
from .._inputs import Inputs, refusing
from .._tables.numpy import import_scalar
from .._tables.table import Origin


@dataclass(slots=True, eq=False)
class Term:
    source: Input | Literal | Step
    origin: Origin | None = None
    # False only if no value is null.
    has_nulls: bool = True
    # Whether pandas would hold its integers as floats. They stay exact inside the plan, and become
    # floats at its end if that changes none.
    wants_floats: bool = False
    # The narrower type that the table's own library would give, by NumPy's name. The plan computes
    # in 64 bits, and only its result is narrowed.
    narrow_kind: str | None = None

    @property
    def type(self) -> pa.DataType:
        """That of its decoded values, or of its codes."""
        return self.source.type

    @property
    def picked_from(self) -> Origin | None:
        """The column whose own values it has."""
        return self.origin if self.origin and self.origin.is_picked else None

    @property
    def is_coded(self) -> bool:
        return self.origin is not None and self.origin.coded is not None

    def then(
        self,
        method: Callable[[_native.Expr, pa.ChunkedArray], _native.Expr],
        column: pa.ChunkedArray,
    ) -> Term:
        """After a method of `Expr` that gives values of the column's type."""
        step = Step(
            self.source.name, lambda it: method(it[0], column), [self], decoded(column.type)
        )
        return replace(self, source=step)

    def cast(self, kind: pa.DataType) -> Term:
        cast = self.then(_native.Expr.cast, pa.chunked_array([], kind))
        return Term(cast.source, has_nulls=self.has_nulls)

    def without_category_order(self) -> Term:
        return self.then(_native.Expr.without_category_order, pa.chunked_array([], self.type))


class Input:
    """A column, which becomes an input of the plan only once something reads it."""

    def __init__(self, name: str, column: pa.ChunkedArray, inputs: Inputs) -> None:
        self.name = name
        self.column = column
        self.type = decoded(column.type)
        self._inputs = inputs

    @property
    def expr(self) -> _native.Expr:
        return _native.Expr.column(self._inputs.place(self.name, self.column))


class Literal:
    """A constant. It is converted late, since one that gets a code needs no type of Arrow's."""

    name = "(constant)"

    def __init__(self, value: Any, window: str) -> None:
        self._given = value
        self._window = window

    @property
    def value(self) -> Any:
        return self._given.as_py() if isinstance(self._given, pa.Scalar) else self._given

    @cached_property
    def scalar(self) -> pa.Scalar:
        with refusing(self._window, self.name):
            scalar = import_scalar(self._given)
        is_entry = isinstance(scalar, pa.DictionaryScalar)
        return scalar.value if is_entry and scalar.is_valid else scalar

    @property
    def type(self) -> pa.DataType:
        return decoded(self.scalar.type)

    @cached_property
    def expr(self) -> _native.Expr:
        if is_int64(self._given):
            return _native.Expr.integer(self._given)
        scalar = self.scalar
        if isinstance(scalar, pa.ExtensionScalar):
            scalar = scalar.value if scalar.is_valid else pa.scalar(None)
        with refusing(self._window, self.name):
            return _native.Expr.literal(pa.chunked_array([pa.repeat(scalar, 1)]))


@dataclass(frozen=True)
class TypeRule:
    """Steps with the same `key` and operands of the same types have the same type."""

    key: Hashable
    known: dict[Hashable, pa.DataType]


class Step:
    """A window, an operator or a cast. `make` builds it on expressions for its operands."""

    def __init__(
        self,
        name: str,
        make: Callable[[list[_native.Expr]], _native.Expr],
        operands: Sequence[Term],
        kind: pa.DataType | TypeRule,
    ) -> None:
        self.name = name
        self._make = make
        self._operands = [operand.source for operand in operands]
        self._type = kind
        self.expr: _native.Expr = make([it.expr for it in self._operands]).alias(name)

    @property
    def type(self) -> pa.DataType:
        """Asks the library, about each step at most once and without recursion."""
        pending = [self]
        while pending:
            step = pending.pop()
            if not isinstance(step._type, TypeRule):
                continue
            steps = (it for it in step._operands if isinstance(it, Step))
            if untyped := [it for it in steps if isinstance(it._type, TypeRule)]:
                pending += [step, *untyped]
                continue
            rule = step._type
            key = (rule.key, *map(_type_key, step._operands))
            if key not in rule.known:
                rule.known[key] = step._plan_alone()
            step._type = rule.known[key]
        return self._type

    def _plan_alone(self) -> pa.DataType:
        """With a column for each operand, so that the cost is the same at any depth.

        A step that doesn't fit has the null type. The whole plan reports it, with the right names.
        """
        exprs = [
            it.expr if isinstance(it, Literal) else _native.Expr.column(position)
            for position, it in enumerate(self._operands)
        ]
        table = pa.Table.from_batches([], pa.schema([("", it.type) for it in self._operands]))
        result = self._make(exprs).empty_result(table)
        return pa.null() if result is None else to_arrow(result).type


def _type_key(operand: Input | Literal | Step) -> Hashable:
    """It is text, as types that Python defines may have no hash. A literal's value can matter too."""
    if isinstance(operand, Literal) and not pa.types.is_temporal(operand.type):
        return repr(operand.type), repr(operand.scalar)
    return repr(operand.type)


def is_int64(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _is_encoded(kind: pa.DataType) -> bool:
    return isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType))


def decoded(kind: pa.DataType) -> pa.DataType:
    return decoded(kind.value_type) if _is_encoded(kind) else kind


def has_nulls(column: pa.ChunkedArray) -> bool:
    """Whether it may. An encoded column doesn't count the nulls among its entries."""
    return bool(column.null_count) or _is_encoded(column.type)
