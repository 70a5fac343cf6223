"""Expressions as users write them: columns, operators and choices."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ._spec import (
    Apply,
    Constant,
    Implicit,
    Name,
    Operand,
    Values,
    label_of,
    named,
    reduce_flat,
    text_of,
)
from ._tables import dimensions_of

Column: TypeAlias = Any
"""A column's name, `INDEX`, an `Expr`, an array or a Series, or a whole DataFrame."""

# Shared operands can double an expression's text at each level.
_MAX_TEXT = 80


def _binary(op: str, symbol: str, is_reflected: bool = False) -> Callable[[Expr, Any], Expr]:
    def method(self: Expr, other: Any) -> Expr:
        operands = (other, self) if is_reflected else (self, other)
        return _operation(op, f"({{}} {symbol} {{}})", *operands)

    return method


class Expr:
    """One result, which `with_columns` or `evaluate` computes.

    `col`, `where` and the methods of `over` make these, and Python's operators combine them. Beside
    an operator, text is a constant. An expression can also stand wherever a column's name can.
    """

    # With these, NumPy and pandas leave an operator to the expression on its right.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __init__(self, node: Operand) -> None:
        self._node = node

    @property
    def _text(self) -> str:
        return text_of(self._node)

    @property
    def _label(self) -> Hashable:
        return label_of(self._node)

    def __repr__(self) -> str:
        return f"<windrow.Expr {self._text}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_flat([self._node], Expr, self._node)

    __add__, __radd__ = _binary("+", "+"), _binary("+", "+", True)
    __sub__, __rsub__ = _binary("-", "-"), _binary("-", "-", True)
    __mul__, __rmul__ = _binary("*", "*"), _binary("*", "*", True)
    __truediv__, __rtruediv__ = _binary("/", "/"), _binary("/", "/", True)
    __mod__, __rmod__ = _binary("%", "%"), _binary("%", "%", True)
    __pow__, __rpow__ = _binary("power", "**"), _binary("power", "**", True)
    __and__, __rand__ = _binary("and", "&"), _binary("and", "&", True)
    __or__, __ror__ = _binary("or", "|"), _binary("or", "|", True)
    __lt__, __le__ = _binary("<", "<"), _binary("<=", "<=")
    __gt__, __ge__ = _binary(">", ">"), _binary(">=", ">=")
    __eq__ = _binary("=", "==")  # type: ignore[assignment]
    __ne__ = _binary("<>", "!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Expr:
        return _operation("negate", "-{}", self)

    def __invert__(self) -> Expr:
        return _operation("not", "~{}", self)

    def __abs__(self) -> Expr:
        return _operation("abs", "abs({})", self)

    def isna(self) -> Expr:
        """Whether the value is missing. In Polars' and Arrow's tables, a NaN isn't."""
        return _operation("is null", "{}.isna()", self)

    def fillna(self, value: Any) -> Expr:
        """A constant, an array or an expression in place of each missing value."""
        return _operation("coalesce", "{}.fillna({})", self, value, labelled=slice(1))

    def sign(self) -> Expr:
        """-1, 0 or 1."""
        return _operation("sign", "{}.sign()", self)

    def log(self) -> Expr:
        """The natural logarithm."""
        return _operation("ln", "{}.log()", self)

    def exp(self) -> Expr:
        """e to the power of the value."""
        return _operation("exp", "{}.exp()", self)

    def sqrt(self) -> Expr:
        """The square root."""
        return _operation("sqrt", "{}.sqrt()", self)

    def to_polars(self) -> Any:
        """A Polars expression with the same values, for `select` or `with_columns`, lazy or not.

        It reads the columns that this one names, and groups and orders their rows itself, so it needs
        no `over`. Polars gives it all rows, and pushes no later filter or limit below it.
        """
        from ._lazy import as_polars

        return as_polars(self)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self._text} has a value for each row, and so no truth value: use &, | and ~ with "
            "each comparison in parentheses, or windrow.where(test, a, b)"
        )

    def _refuse_values(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"{self._text} names columns, so it has no values until it is given a table: use "
            "windrow.with_columns(table, name=expr) or windrow.evaluate(table, expr)"
        )

    # Without these, pandas and NumPy would store the expression itself in every row.
    __iter__ = __len__ = __array__ = _refuse_values


def col(column: Column, /) -> Expr:
    """A column as an expression, to use with operators: by its name, `INDEX` or an array."""
    return Expr(as_operand(column))


def where(test: Column, a: Any, b: Any, /) -> Expr:
    """`a` in the rows where `test` is true, and `b` where it is false or missing.

    Text is a column's name in `test`, and a constant in `a` and `b`.
    """
    flags = col(test) if isinstance(test, str) else test
    return _operation("where", "where({}, {}, {})", flags, a, b, labelled=slice(1, 3))


def as_operand(column: Column) -> Operand:
    if type(column) is str:
        return Name(column)
    if dimensions := dimensions_of(column):
        return Values(column, dimensions == 2)
    if isinstance(column, Expr):
        return column._node
    if isinstance(column, Implicit):
        return column
    if column is None or not isinstance(column, Hashable):
        raise TypeError(f"expected a column's name or an array, not {type(column).__name__}")
    return Name(column)


def _as_value(value: Any) -> Operand | Constant:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, Expr | Implicit) or dimensions_of(value):
        return as_operand(value)
    if not isinstance(value, Hashable):
        raise TypeError(
            f"expected an expression, an array or a constant, not {type(value).__name__}"
        )
    return Constant(value)


def _operation(op: str, template: str, *values: Any, labelled: slice = slice(None)) -> Expr:
    """As a Series in pandas, the result has a label if its `labelled` operands agree on one."""
    operands = tuple(map(_as_value, values))
    texts = (repr(it.value) if isinstance(it, Constant) else text_of(it) for it in operands)
    text = template.format(*texts)
    if len(text) > _MAX_TEXT:
        text = f"{text[: _MAX_TEXT // 2]}...{text[-_MAX_TEXT // 2 :]}"
    labels = {label_of(it) for it in operands[labelled] if not isinstance(it, Constant)} - {None}
    return Expr(named(Apply(op, operands), text, labels.pop() if len(labels) == 1 else None))
