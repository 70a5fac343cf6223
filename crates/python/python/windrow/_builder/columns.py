"""What users give as columns, as operands."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

import pyarrow as pa

from .._evaluate import evaluate_arrays
from .._spec import Call, Expr, Implicit, Name, Operand, Values, label_of, text_of
from .._tables import is_array

Column: TypeAlias = Any
"""A column's name, `INDEX`, an `Expr`, or an array or a Series."""

Columns: TypeAlias = Any
"""A `Column`, or a list of them."""

Self = TypeVar("Self")
Rest = ParamSpec("Rest")


def as_operand(column: Column) -> Operand:
    if isinstance(column, Expr | Implicit):
        return column
    if is_array(column):
        return Values(column)
    if column is None or not isinstance(column, Hashable):
        raise TypeError(f"expected a column's name or an array, not {type(column).__name__}")
    return Name(column)


def as_operands(columns: Columns) -> tuple[Operand, ...]:
    if columns is None:
        return ()
    return tuple(map(as_operand, columns if isinstance(columns, list) else [columns]))


def combine(finish: Callable[..., pa.ChunkedArray], *parts: Call | Operand) -> Expr:
    return Expr(parts, finish)


def complete(built: Call | Expr, name: str, operand: Operand | None = None) -> Any:
    """Names an expression. If it reads only arrays, this gives its result."""
    expr = built if isinstance(built, Expr) else Expr((built,))
    if operand is None:
        return evaluate_arrays(replace(expr, _text=f"{name}()"))
    text = f"{name}({text_of(operand)})"
    return evaluate_arrays(replace(expr, _text=text, _label=label_of(operand)))


def per_column(
    build: Callable[Concatenate[Self, Operand, Rest], Call | Expr],
) -> Callable[Concatenate[Self, Columns, Rest], Any]:
    """Lets a method of one operand take any `Columns`. A list of them gives a list."""

    @functools.wraps(build)
    def method(self: Self, column: Columns, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Any:
        if isinstance(column, list):
            return [method(self, each, *args, **kwargs) for each in column]
        operand = as_operand(column)
        return complete(build(self, operand, *args, **kwargs), build.__name__, operand)

    return method
