"""Plain data that describes expressions. `src/window.rs` copies a `Call` into the library's spec.

Nothing here is changed once it is made. It isn't frozen only because that would make each class five
times as slow to create.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa

from ._uses import Use

NANOSECONDS_PER_DAY = 86400 * 10**9

MAX_DEPTH = 256
"""The library's limit on how deep expressions nest."""


@dataclass(slots=True, unsafe_hash=True)
class Name:
    """A table's column, or a level of pandas' index."""

    label: Hashable


@dataclass(slots=True, eq=False)
class Values:
    """An array or a Series that stands in place of a name. A matrix has two dimensions."""

    array: Any
    is_matrix: bool = False


class Implicit(Enum):
    """A column that no name finds."""

    INDEX = "index"
    ROW_NUMBER = "row number"
    # The whole of pandas' index or, in other tables, the row's position.
    ROW_LABEL = "row label"
    # A group key that makes each row of a matrix a series, in place of each column.
    EACH_ROW = "axis=1"


INDEX = Implicit.INDEX
"""pandas' index, wherever a column can stand."""


class Numbers(Enum):
    """How a function that computes with a column wants it."""

    EXACT = "booleans are 0 and 1"
    FINITE = "the same, and pandas' and NumPy's infinities are missing, as in pandas' ewm"
    AS_PANDAS = "pandas' and NumPy's numbers are floats, as in pandas' windows, where that is exact"
    PICKED_AS_PANDAS = "the same, and a column of anything but numbers is read as it is"
    SUMMED_AS_PANDAS = "they are floats in any case, so that no sum overflows"
    FLOAT = "all numbers are floats"


class Missing(IntEnum):
    """What is a missing float in a window's arguments. But for NULL, a result has NaN for it."""

    NULL = 0
    NAN = 1
    NON_FINITE = 2


@dataclass(slots=True, unsafe_hash=True)
class Cast:
    operand: Operand
    numbers: Numbers


@dataclass(slots=True, unsafe_hash=True)
class Used:
    """An operand, and what a window does with it."""

    operand: Operand
    use: Use


@dataclass(slots=True, unsafe_hash=True)
class Constant:
    # A pyarrow scalar, a `Span`, or any other value as the user gave it.
    value: Any


@dataclass(slots=True, unsafe_hash=True)
class Span:
    """A length of time. Its days are 24 hours, but follow the calendar in Polars' tables."""

    nanoseconds: int
    # How many whole days of that length were written as days or weeks.
    days: int = 0

    def scalar(self, by_calendar: bool) -> pa.Scalar:
        if not (by_calendar and self.days):
            return pa.scalar(self.nanoseconds, pa.duration("ns"))
        rest = self.nanoseconds - self.days * NANOSECONDS_PER_DAY
        return pa.scalar((0, self.days, rest), pa.month_day_nano_interval())


@dataclass(slots=True, unsafe_hash=True)
class Key:
    operand: Operand
    descending: bool = False
    nulls_first: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Bound:
    side: str  # "preceding", "current" or "following".
    offset: Constant | None = None  # Without one, the frame is unbounded on that side.


@dataclass(slots=True, unsafe_hash=True)
class Frame:
    start: Bound
    end: Bound
    is_range: bool = False
    open_start: bool = False
    open_end: bool = False
    end_at_row: bool = False

    @property
    def holds_current_row(self) -> bool:
        """Whether that is sure. With an open end it depends on the keys."""
        spans_it = self.start.side != "following" and self.end.side != "preceding"
        return spans_it and not (self.open_start or self.open_end)


@dataclass(slots=True, eq=False)
class Call:
    """One window of the library's."""

    function: str
    args: tuple[Operand | Constant, ...]
    by: tuple[Operand, ...]
    order: tuple[Key, ...]
    frame: Frame | None = None
    call_order: tuple[Key, ...] = ()
    filter: Operand | None = None
    distinct: bool = False
    ignore_nulls: bool = False
    min_count: int = 0
    alpha: float | None = None
    half_life: Constant | None = None
    adjust: bool = True
    bias: bool = False
    ties: str = "min"
    as_fraction: bool = False
    # For an extreme of the last argument: whether Polars takes NaN for the least value there.
    nan_is_least: bool = False
    # For a total of one argument: its result over no values, in place of null.
    of_none: int | None = None


@dataclass(slots=True, eq=False)
class Apply:
    """An operator, by its name in the library or in `_plan/operators.py`."""

    op: str
    operands: tuple[Operand | Constant, ...]


@dataclass(slots=True, eq=False)
class Method:
    """One of pandas' methods, as far as the dtype of its result depends on it."""

    name: str
    # Whether it belongs to `rolling`, `expanding` or `ewm`.
    is_moving: bool
    columns: tuple[Operand, ...]


@dataclass(slots=True, eq=False, repr=False)
class Named:
    """What one method or operator of the public API gives. `named` makes it."""

    # None past `MAX_DEPTH`, so that no chain of nodes is longer.
    value: Operand | None
    # What errors call it.
    text: str
    # The label of the column whose values it works on.
    label: Hashable
    method: Method | None
    # These sum up all nodes below, so that building an expression never walks them again.
    depth: int
    # A matrix, if it has one.
    first_array: Values | None
    has_names: bool


Operand: TypeAlias = Name | Values | Implicit | Cast | Used | Call | Apply | Named


def apply(op: str, *operands: Operand | float) -> Apply:
    return Apply(op, tuple(Constant(it) if isinstance(it, int | float) else it for it in operands))


def named(
    value: Operand,
    text: str,
    label: Hashable,
    main: Operand | None = None,
    method: Method | None = None,
) -> Named:
    """`main` is the column that it works on, which comes first among its arrays."""
    depth = 0
    first_array = None
    has_names = False
    pending: list[object] = [value, main]
    while pending:
        node = pending.pop()
        if type(node) is Named:
            depth = max(depth, node.depth)
            has_names |= node.has_names
            node = node.first_array
        if type(node) is Values:
            if first_array is None or node.is_matrix > first_array.is_matrix:
                first_array = node
        elif type(node) is Name:
            has_names = True
        elif children := _CHILDREN.get(type(node)):
            pending += children(node)[::-1]
    if depth >= MAX_DEPTH:
        return Named(None, text, label, None, depth + 1, first_array, has_names)
    return Named(value, text, label, method, depth + 1, first_array, has_names)


def walk(
    roots: Sequence[Operand], visited: set[int], is_leaf: Callable[[Operand], bool] | None = None
) -> Iterator[tuple[Operand, Named | None]]:
    """Each node whose `id` is new, after all that it reads, with the nearest `Named` around it.

    It doesn't look into a node for which `is_leaf` holds.

    It has a stack of its own, since an expression may nest deeper than Python's calls can.
    """
    pending: list[tuple[Operand, Named | None, bool]] = [(it, None, False) for it in roots]
    while pending:
        node, part, is_expanded = pending.pop()
        if is_expanded:
            yield node, part
        elif id(node) not in visited:
            visited.add(id(node))
            part = node if isinstance(node, Named) else part
            pending.append((node, part, True))
            if is_leaf is None or not is_leaf(node):
                pending += [(child, part, False) for child in reversed(children(node))]


# What each kind of node holds, with a call's arguments before its keys.
_CHILDREN: dict[type, Callable[[Any], Sequence[Any]]] = {
    Cast: lambda node: (node.operand,),
    Used: lambda node: (node.operand,),
    Key: lambda node: (node.operand,),
    Named: lambda node: (node.value,),
    Apply: lambda node: node.operands,
    Call: lambda node: (*node.args, *node.call_order, *node.order, *node.by, node.filter),
}


def children(node: Operand) -> list[Operand]:
    held = _CHILDREN[type(node)](node) if type(node) in _CHILDREN else ()
    operands = (it.operand if type(it) is Key else it for it in held)
    return [it for it in operands if it is not None and type(it) is not Constant]


def leaves(roots: Sequence[Operand]) -> list[Name | Values | Implicit]:
    """The columns that expressions read, each once."""
    nodes = (node for node, _ in walk(roots, set()))
    return list(dict.fromkeys(it for it in nodes if isinstance(it, Name | Values | Implicit)))


def substitute(
    root: Operand, new_leaves: dict[Operand, Operand], group_key: Operand | None = None
) -> Operand:
    """A copy with other leaves. Each window gets `group_key` as its first, in place of EACH_ROW."""
    copies: dict[int, Operand] = {}
    copy = partial(_copy_of, copies)
    for node, _ in walk([root], set()):
        if isinstance(node, Cast | Used):
            copies[id(node)] = replace(node, operand=copy(node.operand))
        elif isinstance(node, Apply):
            copies[id(node)] = replace(node, operands=copy(node.operands))
        elif isinstance(node, Named):
            method = node.method and replace(node.method, columns=copy(node.method.columns))
            copies[id(node)] = replace(node, value=copy(node.value), method=method)
        elif isinstance(node, Call):
            fields = ("args", "by", "order", "call_order", "filter")
            call = replace(node, **{field: copy(getattr(node, field)) for field in fields})
            others = (key for key in call.by if key is not Implicit.EACH_ROW)
            copies[id(node)] = call if group_key is None else replace(call, by=(group_key, *others))
        else:
            copies[id(node)] = new_leaves.get(node, node)
    return copies[id(root)]


def _copy_of(copies: dict[int, Operand], node: Any) -> Any:
    """Not a closure, which by calling itself would keep the arrays until the next collection."""
    if isinstance(node, tuple):
        return tuple(_copy_of(copies, it) for it in node)
    if isinstance(node, Key):
        return replace(node, operand=_copy_of(copies, node.operand))
    return copies.get(id(node), node)


def reduce_flat(roots: Sequence[Operand], make: Callable[..., Any], *args: Any) -> tuple[Any, ...]:
    """A `__reduce__` for `make(*args)`. Inner nodes come first, so pickle never recurses far."""
    return _restore, ([node for node, _ in walk(roots, set())], make, args)


def _restore(_nodes: list[Operand], make: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return make(*args)


def label_of(operand: Operand) -> Hashable:
    if type(operand) is Values:
        label: Hashable = None if operand.is_matrix else getattr(operand.array, "name", None)
        return label
    if isinstance(operand, (Name, Named)):
        return operand.label
    return operand.value if isinstance(operand, Implicit) else None


def text_of(operand: Operand) -> str:
    """What errors call it."""
    if isinstance(operand, Named):
        return operand.text
    label = label_of(operand)
    return "array" if label is None or label == "" else str(label)
