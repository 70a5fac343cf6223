"""Plain data that describes expressions. `src/window.rs` copies a `Call` into the library's spec."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import pyarrow as pa

from ._uses import Use

NANOSECONDS_PER_DAY = 86400 * 10**9

MAX_DEPTH = 256
"""The library's limit on how deep expressions nest."""


@dataclass(frozen=True)
class Name:
    """A table's column, or a level of pandas' index."""

    label: Hashable


@dataclass(frozen=True, eq=False)
class Values:
    """An array or a Series that stands in place of a name."""

    array: Any


class Implicit(Enum):
    """A column that no name finds."""

    INDEX = "index"
    ROW_NUMBER = "row number"
    # The whole of pandas' index or, in other tables, the row's position.
    ROW_LABEL = "row label"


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


@dataclass(frozen=True)
class Cast:
    operand: Operand
    numbers: Numbers


@dataclass(frozen=True)
class Used:
    """An operand, and what a window does with it."""

    operand: Operand
    use: Use


@dataclass(frozen=True)
class Constant:
    # A pyarrow scalar, a `Span`, or any other value as the user gave it.
    value: Any


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Key:
    operand: Operand
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Bound:
    side: str  # "preceding", "current" or "following".
    offset: Constant | None = None  # Without one, the frame is unbounded on that side.


@dataclass(frozen=True)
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


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Apply:
    """An operator, by its name in the library or in `_plan/operators.py`."""

    op: str
    operands: tuple[Operand | Constant, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Named:
    """What one method or operator of the public API gives. `named` makes it."""

    # None past `MAX_DEPTH`, so that no chain of nodes is longer.
    value: Operand | None
    # What errors call it.
    text: str
    # The label of the column whose values it works on.
    label: Hashable
    # These sum up all nodes below, so that building an expression never walks them again.
    depth: int
    first_array: Values | None
    has_names: bool


Operand: TypeAlias = Name | Values | Implicit | Cast | Used | Call | Apply | Named


def apply(op: str, *operands: Operand | float) -> Apply:
    return Apply(op, tuple(Constant(it) if isinstance(it, int | float) else it for it in operands))


def named(value: Operand, text: str, label: Hashable, main: Operand | None = None) -> Named:
    """`main` is the column that it works on, which comes first among its arrays."""
    depth = 0
    arrays = []
    has_names = False
    pending: list[Operand] = [value] if main is None else [value, main]
    while pending:
        node = pending.pop()
        if isinstance(node, Named):
            depth = max(depth, node.depth)
            arrays += [node.first_array] if node.first_array else []
            has_names |= node.has_names
        elif isinstance(node, Values):
            arrays.append(node)
        elif isinstance(node, Name):
            has_names = True
        else:
            pending += reversed(_children(node))
    kept = value if depth < MAX_DEPTH else None
    return Named(kept, text, label, depth + 1, next(iter(arrays), None), has_names)


def walk(roots: Sequence[Operand], visited: set[int]) -> Iterator[tuple[Operand, Named | None]]:
    """Each node whose `id` is new, after all that it reads, with the nearest `Named` around it.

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
            pending += [(child, part, False) for child in reversed(_children(node))]


def _children(node: Operand) -> list[Operand]:
    """With a call's arguments before its keys."""
    children: Sequence[Operand | Constant | None] = ()
    if isinstance(node, Cast | Used):
        children = (node.operand,)
    elif isinstance(node, Named):
        children = (node.value,)
    elif isinstance(node, Apply):
        children = node.operands
    elif isinstance(node, Call):
        keys = [key.operand for key in (*node.call_order, *node.order)]
        children = (*node.args, *keys, *node.by, node.filter)
    return [it for it in children if it is not None and not isinstance(it, Constant)]


def reduce_flat(roots: Sequence[Operand], make: Callable[..., Any], *args: Any) -> tuple[Any, ...]:
    """A `__reduce__` for `make(*args)`. Inner nodes come first, so pickle never recurses far."""
    return _restore, ([node for node, _ in walk(roots, set())], make, args)


def _restore(_nodes: list[Operand], make: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return make(*args)


def label_of(operand: Operand) -> Hashable:
    match operand:
        case Name() | Named():
            return operand.label
        case Values():
            label: Hashable = getattr(operand.array, "name", None)
            return label
        case Implicit():
            return operand.value
        case _:
            return None


def text_of(operand: Operand) -> str:
    """What errors call it."""
    if isinstance(operand, Named):
        return operand.text
    label = label_of(operand)
    return "array" if label is None or label == "" else str(label)
