"""What users give as columns, as operands."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from .._evaluate import evaluate_arrays
from .._expr import as_operand
from .._spec import Key, Operand, label_of, named, text_of

Columns: TypeAlias = Any
"""A `Column`, or a list of them."""

Self = TypeVar("Self")
Rest = ParamSpec("Rest")


def as_operands(columns: Columns) -> tuple[Operand, ...]:
    if columns is None:
        return ()
    return tuple(map(as_operand, columns if isinstance(columns, list) else [columns]))


def as_keys(order_by: Columns, descending: bool | list[bool]) -> tuple[Key, ...]:
    order = as_operands(order_by)
    flags = descending if isinstance(descending, list | tuple) else [descending] * len(order)
    if len(flags) != len(order) or (descending and not order):
        raise ValueError(f"descending={descending!r} doesn't fit {len(order)} keys in order_by")
    return tuple(Key(operand, bool(flag)) for operand, flag in zip(order, flags))


def complete(built: Operand, name: str, operand: Operand | None = None) -> Any:
    """Names an expression. If it reads only arrays, this gives its result."""
    if operand is None:
        return evaluate_arrays(named(built, f"{name}()", None))
    return evaluate_arrays(named(built, f"{name}({text_of(operand)})", label_of(operand), operand))


def per_column(
    build: Callable[Concatenate[Self, Operand, Rest], Operand],
) -> Callable[Concatenate[Self, Columns, Rest], Any]:
    """Lets a method of one operand take any `Columns`. A list of them gives a list."""

    @functools.wraps(build)
    def method(self: Self, column: Columns, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Any:
        if isinstance(column, list):
            return [method(self, each, *args, **kwargs) for each in column]
        operand = as_operand(column)
        return complete(build(self, operand, *args, **kwargs), build.__name__, operand)

    return method
