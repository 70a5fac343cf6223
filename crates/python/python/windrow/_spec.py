"""Plain data that describes windows. `src/window.rs` copies a `Call` into the library's spec."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, NoReturn, TypeAlias

import pyarrow as pa

from ._uses import Use

NANOSECONDS_PER_DAY = 86400 * 10**9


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


INDEX = Implicit.INDEX
"""pandas' index, wherever a column can stand."""


class Numbers(Enum):
    """How a function that computes with a column wants it."""

    EXACT = "booleans are 0 and 1"
    FINITE = "the same, and pandas' and NumPy's infinities are missing, as in pandas' ewm"
    AS_PANDAS = "pandas' and NumPy's numbers are floats, as in pandas' windows, where that is exact"
    PICKED_AS_PANDAS = "the same, and a column of anything but numbers is read as it is"
    SUMMED_AS_PANDAS = "they are floats in any case, so that no sum overflows"
    NEGATED = "floats have the other sign"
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


@dataclass(frozen=True)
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
    # For `min` and `max`: whether Polars takes NaN for the least value there.
    nan_is_least: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """One result, which `with_columns` or `evaluate` computes. The methods of `over` make these.

    It can also stand wherever a column's name can.
    """

    # The first part is the main one: the result takes its pandas or Polars type after it.
    _parts: tuple[Call | Operand, ...]
    # Combines the parts' Arrow arrays row by row. Without it, there is only one part.
    _finish: Callable[..., pa.ChunkedArray] | None = None
    _text: str = ""
    # The label of the column whose values it works on.
    _label: Hashable = None

    def __repr__(self) -> str:
        return f"<windrow.Expr {self._text}>"

    def _refuse_values(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"{self._text} names columns, so it has no values until it is given a table: use "
            "windrow.with_columns(table, name=expr) or windrow.evaluate(table, expr)"
        )

    # Without these, pandas and NumPy would store the expression itself in every row.
    __iter__ = __len__ = __array__ = _refuse_values


Operand: TypeAlias = Name | Values | Implicit | Cast | Used | Expr


def sources(part: Call | Operand | Constant) -> Iterator[Name | Values]:
    """The names and the arrays that it reads, with a call's arguments before its keys."""
    match part:
        case Name() | Values():
            yield part
        case Cast() | Used():
            yield from sources(part.operand)
        case Expr():
            for inner in part._parts:
                yield from sources(inner)
        case Call():
            keys = [key.operand for key in (*part.call_order, *part.order)]
            for operand in (*part.args, *keys, *part.by, part.filter):
                if operand is not None:
                    yield from sources(operand)
        case Implicit() | Constant():
            pass


def label_of(operand: Operand) -> Hashable:
    match operand:
        case Name():
            return operand.label
        case Values():
            label: Hashable = getattr(operand.array, "name", None)
            return label
        case Implicit():
            return operand.value
        case Cast() | Used():
            return label_of(operand.operand)
        case Expr():
            return operand._label


def text_of(operand: Operand) -> str:
    """What errors call it."""
    if isinstance(operand, Cast | Used):
        return text_of(operand.operand)
    if isinstance(operand, Expr):
        return operand._text
    label = label_of(operand)
    return "array" if label is None or label == "" else str(label)
