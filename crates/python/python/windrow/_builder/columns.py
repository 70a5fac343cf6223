"""What users give as columns, as operands."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from numpy import ndarray

from .. import _cache
from .._errors import Error
from .._evaluate import evaluate_arrays, prepare_for_arrays
from .._expr import Expr, as_operand
from .._native import cache_key
from .._spec import (
    Apply,
    Call,
    Cast,
    Constant,
    Key,
    Method,
    Name,
    Named,
    Operand,
    Values,
    label_of,
    named,
    text_of,
)
from .keys import Keys

Columns: TypeAlias = Any
"""A `Column`, or a list of them."""


class Windows:
    """What `over`, `rolling`, `expanding` and `ewm` give."""

    _keys: Keys
    # As in `Method`.
    _is_moving = False
    # Whether it was made of numbers and text alone, and so holds no array.
    _is_plain = False


Self = TypeVar("Self", bound=Windows)
Rest = ParamSpec("Rest")

# These methods have a second column, `other`.
_PAIRED = ("cov", "corr")


def as_operands(columns: Columns) -> tuple[Operand, ...]:
    if columns is None:
        return ()
    return tuple(map(as_operand, columns if isinstance(columns, list) else [columns]))


def as_keys(order_by: Columns, descending: bool | list[bool]) -> tuple[Key, ...]:
    if order_by is None and descending is False:
        return ()
    order = as_operands(order_by)
    flags = descending if isinstance(descending, list | tuple) else [descending] * len(order)
    if len(flags) != len(order) or (descending and not order):
        raise ValueError(f"descending={descending!r} doesn't fit {len(order)} keys in order_by")
    return tuple(Key(operand, bool(flag)) for operand, flag in zip(order, flags))


def complete(
    built: Operand, name: str, operand: Operand | None = None, method: Method | None = None
) -> Any:
    """Names an expression. If it reads only arrays, this gives its result."""
    return evaluate_arrays(_named(built, name, operand, method))


def _named(
    built: Operand, name: str, operand: Operand | None, method: Method | None = None
) -> Named:
    if operand is None:
        return named(built, f"{name}()", None, method=method)
    return named(built, f"{name}({text_of(operand)})", label_of(operand), operand, method)


def cached(make: Callable[Rest, Self]) -> Callable[Rest, Self]:
    """Lets a function or a method that makes a window give the same one for the same arguments."""

    @functools.wraps(make)
    def function(*args: Rest.args, **kwargs: Rest.kwargs) -> Self:
        parent = args[0] if args and isinstance(args[0], Windows) else None
        key = cache_key(args if parent is None else args[1:], kwargs)
        if key is None or not (parent is None or parent._is_plain):
            return make(*args, **kwargs)
        window: Self | None = _cache.recent.get((make, parent, key))
        if window is None:
            window = make(*args, **kwargs)
            window._is_plain = True
            _cache.keep((make, parent, key), window)
        return window

    return function


def per_column(
    build: Callable[Concatenate[Self, Operand, Rest], Operand],
) -> Callable[Concatenate[Self, Columns, Rest], Any]:
    """Lets a method of one operand take any `Columns`. A list of them gives a list."""

    name = build.__name__
    is_paired = name in _PAIRED

    def node_of(self: Self, operand: Operand, *args: Rest.args, **kwargs: Rest.kwargs) -> Named:
        built = build(self, operand, *args, **kwargs)
        columns = _pair_in(built) if is_paired else (operand,)
        return _named(built, name, operand, Method(name, self._is_moving, columns))

    @functools.wraps(build)
    def method(self: Self, column: Columns, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Any:
        others = args[:1] if is_paired and args and type(args[0]) is type(column) is ndarray else ()
        arguments = cache_key(args[len(others) :], kwargs) if self._is_plain else None
        if arguments is not None and type(column) is str:
            node = _cache.recent.get((build, self, arguments, column))
            if node is None:
                node = node_of(self, Name(column), *args, **kwargs)
                _cache.keep((build, self, arguments, column), node)
            return Expr(node)

        key = (build, self, arguments, type(column), len(others))
        if prepared := _cache.recent.get(key):
            try:
                if (result := prepared(column, *others)) is not None:
                    return result
            except Error:
                # It names the array that it was prepared for. The same error follows, for this one.
                pass
        if isinstance(column, list):
            return [method(self, each, *args, **kwargs) for each in column]
        operand = as_operand(column)
        node = node_of(self, operand, *args, **kwargs)
        reads_more = self._keys.by or self._keys.order or (is_paired and not others)
        if type(operand) is Values and not reads_more:
            prepared = prepare_for_arrays(node, operand, others)
            if arguments is not None:
                _cache.keep(key, prepared)
            if prepared and (result := prepared(column, *others)) is not None:
                return result
        return evaluate_arrays(node)

    return method


def _pair_in(built: Operand) -> tuple[Operand, ...]:
    """The two columns of a covariance or a correlation, from its first window."""
    while isinstance(built, Apply):
        built = next(it for it in built.operands if not isinstance(it, Constant))
    assert isinstance(built, Call)
    return tuple(arg.operand for arg in built.args if isinstance(arg, Cast))
