"""Groups of rows in an order, and all that can be computed over them."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from .._arguments import check_choice, whole_number
from .._evaluate import first_rows
from .._expr import Column, Expr, as_operand
from .._spec import (
    Call,
    Cast,
    Constant,
    Frame,
    Implicit,
    Key,
    Method,
    Numbers,
    Operand,
    Span,
    Used,
    apply,
)
from .._uses import Use
from . import fills, frames, ranks
from .columns import Columns, as_keys, as_operands, cached, complete, per_column
from .durations import is_duration, span_of
from .ewm import Ewm, alpha_of
from .keys import Keys
from .rolling import Rolling
from .statistics import Statistics


@cached
def over(
    by: Columns = None,
    order_by: Columns = None,
    *,
    descending: bool | list[bool] = False,
    axis: int = 0,
) -> "Over":
    """Groups rows by the columns `by`, and orders each group by `order_by`.

    Rows keep the input's order where they tie, or without `order_by`. Missing group keys are a
    group of their own, and missing order keys come last in both directions. `descending` is one
    flag, or one for each order key. `order_by=windrow.INDEX` orders by pandas' index.

    Of an array of two dimensions or a whole DataFrame, each column is a series of its own or, with
    `axis=1`, each row is. A key of one dimension then has a value for each place in a series.
    """
    each_row = (Implicit.EACH_ROW,) if whole_number("axis", axis, 0, 1) else ()
    return Over(Keys(each_row + as_operands(by), as_keys(order_by, descending)))


class Over(Statistics):
    """What `over` gives. A statistic such as `mean` is that of the row's whole group.

    Each method takes a column's name and gives an `Expr`, or a list of names and gives a list. If
    the column and all keys are arrays, Series or whole DataFrames, it gives the result itself.
    """

    def __init__(self, keys: Keys) -> None:
        super().__init__(keys, frames.WHOLE, 0, Numbers.EXACT)

    @cached
    def rolling(
        self,
        window: int | str | timedelta,
        min_periods: int | None = None,
        center: bool = False,
        *,
        on: Column = None,
        closed: str | None = None,
        forward: bool = False,
    ) -> Rolling:
        """A moving window of so many rows, or of a length of time such as "5min".

        `on` becomes the first order key, and the others break its ties. Time is measured along
        the first order key, or else pandas' index. `min_periods` is by default the number of rows,
        or 1 for a time. `closed` is right, left, both or neither. With `forward`, the window starts
        at the current row, and takes neither `center` nor `closed`. A length of time then holds
        all rows of the current time, and leaves out its end.
        """
        check_choice("closed", closed, None, "right", "left", "both", "neither")
        if forward and (center or closed):
            raise ValueError("a forward window takes neither center nor closed")
        closed = closed or "right"
        if is_duration(window):
            keys = self._keys.along(on)
            span = span_of("window", window)
            frame = frames.ahead(span) if forward else frames.of_time(span, center, closed)
            least = whole_number("min_periods", 1 if min_periods is None else min_periods, 0)
        else:
            rows = whole_number("window", window, least=0)
            keys = self._keys if on is None else self._keys.along(on)
            frame = frames.ahead(rows) if forward else frames.of_rows(rows, center, closed)
            least = whole_number(
                "min_periods", rows if min_periods is None else min_periods, 0, rows
            )
        return Rolling(keys, frame, least, Numbers.AS_PANDAS)

    @cached
    def expanding(self, min_periods: int = 1) -> Rolling:
        """A window from the group's first row to the current one."""
        least = whole_number("min_periods", min_periods, least=0)
        return Rolling(self._keys, frames.SO_FAR, least, Numbers.AS_PANDAS)

    @cached
    def ewm(
        self,
        com: float | None = None,
        span: float | None = None,
        halflife: float | str | timedelta | None = None,
        alpha: float | None = None,
        min_periods: int | None = 0,
        adjust: bool = True,
        ignore_na: bool = False,
        times: Column = None,
    ) -> Ewm:
        """Exponentially falling weights, from one of `com`, `span`, `halflife` and `alpha`.

        A `halflife` such as "30s" is measured along `times`, which is as `on` is in `rolling`.
        With `ignore_na`, a missing value doesn't age the rows before it.
        """
        ways: dict[str, Any] = {"com": com, "span": span, "halflife": halflife, "alpha": alpha}
        given = [name for name, value in ways.items() if value is not None]
        if len(given) != 1:
            raise ValueError("ewm takes exactly one of com, span, halflife and alpha")
        least = whole_number("min_periods", min_periods or 0, least=0)
        modifiers = {
            "min_count": least if least > 1 else 0,
            "adjust": bool(adjust),
            "ignore_nulls": bool(ignore_na),
        }
        if is_duration(halflife):
            half_life = Constant(Span(span_of("halflife", halflife).nanoseconds))
            return Ewm(self._keys.along(times), half_life=half_life, **modifiers)
        if times is not None:
            raise ValueError("with times, halflife must be a length of time such as '30s'")
        return Ewm(self._keys, alpha=alpha_of(given[0], ways[given[0]]), **modifiers)

    @per_column
    def sum(self, column: Operand, /, min_count: int = 0) -> Operand:
        """The sum. It is missing with fewer than `min_count` values, and otherwise 0 over none."""
        return self._total("sum", column, whole_number("min_count", min_count, 0), of_none=0)

    @per_column
    def prod(self, column: Operand, /, min_count: int = 0) -> Operand:
        """The product, as a float. It is missing with fewer than `min_count` values."""
        return self._total("product", column, whole_number("min_count", min_count, 0), of_none=1)

    @per_column
    def count(self, column: Operand, /) -> Call:
        """The values that aren't missing."""
        return self._call("count", column)

    def size(self) -> Any:
        """The group's rows."""
        return complete(self._call("count"), "size")

    @per_column
    def nunique(self, column: Operand, /, dropna: bool = True) -> Operand:
        """The distinct values. With `dropna=False`, missing ones count as one more."""
        distinct = self._call("count", column, distinct=True)
        if dropna:
            return distinct
        has_missing = apply("<", self._call("count", column), self._call("count"))
        return apply("+", distinct, has_missing)

    @per_column
    def any(self, column: Operand, /) -> Operand:
        """Whether a column of booleans has a true one."""
        return self._call("bool_or", column, of_none=False)

    @per_column
    def all(self, column: Operand, /) -> Operand:
        """Whether a column of booleans has no false one."""
        return self._call("bool_and", column, of_none=True)

    @per_column
    def rank(
        self,
        column: Operand,
        /,
        method: str = "average",
        ascending: bool = True,
        na_option: str = "keep",
        pct: bool = False,
    ) -> Operand:
        """The value's rank in its group, from 1 and as a float.

        `method` is average, min, max, first or dense, and `na_option` is keep, top or bottom.
        """
        return ranks.rank(self._keys, column, method, ascending, na_option, pct)

    def cumcount(self, ascending: bool = True) -> Any:
        """The row's place in its group, from 0. Unless `ascending`, it counts from the end."""
        earlier = Frame(frames.FIRST_ROW, frames.rows_away(-1))
        later = Frame(frames.rows_away(1), frames.LAST_ROW)
        count = self._keys.call("count", frame=earlier if ascending else later)
        return complete(count, "cumcount", method=Method("cumcount", is_moving=False, columns=()))

    def _running(self, function: str, column: Operand, skipna: bool) -> Operand:
        running = self._keys.call(
            function, column, frame=frames.SO_FAR, nan_is_least=function == "max"
        )
        if skipna:
            return apply("null with", running, Used(column, Use.COMPARE))
        values = self._keys.call("count", Used(column, Use.COMPARE), frame=frames.SO_FAR)
        return apply("only where", running, apply("=", values, self._keys.call("row_number")))

    @per_column
    def cumsum(self, column: Operand, /, skipna: bool = True) -> Operand:
        """The sum so far. It is missing where the value is, or with `skipna=False` from there."""
        return self._running("sum", self._number(column), skipna)

    @per_column
    def cumprod(self, column: Operand, /, skipna: bool = True) -> Operand:
        """The product so far, as a float. It is missing where `cumsum` is."""
        return self._running("product", self._number(column), skipna)

    @per_column
    def cummin(self, column: Operand, /, skipna: bool = True) -> Operand:
        """The least value so far. It is missing where `cumsum` is."""
        return self._running("min", column, skipna)

    @per_column
    def cummax(self, column: Operand, /, skipna: bool = True) -> Operand:
        """The greatest value so far. It is missing where `cumsum` is."""
        return self._running("max", column, skipna)

    @per_column
    def shift(self, column: Operand, /, periods: int = 1, *, fill_value: object = None) -> Call:
        """The value so many rows earlier, or later if negative. Past the group, `fill_value`."""
        fill = as_operand(fill_value) if isinstance(fill_value, Expr) else Constant(fill_value)
        default = [] if fill_value is None else [fill]
        return self._keys.call("lag", column, Constant(whole_number("periods", periods)), *default)

    @per_column
    def diff(self, column: Operand, /, periods: int = 1) -> Call:
        """The value less the one so many rows earlier."""
        offset = Constant(whole_number("periods", periods))
        return self._keys.call("diff", self._number(column), offset)

    @per_column
    def pct_change(self, column: Operand, /, periods: int = 1) -> Call:
        """The value over the one so many rows earlier, less 1."""
        offset = Constant(whole_number("periods", periods))
        return self._keys.call("pct_change", Cast(column, Numbers.EXACT), offset)

    @per_column
    def ffill(
        self, column: Operand, /, limit: int | None = None, *, limit_area: str | None = None
    ) -> Operand:
        """Fills a gap with the value before it, for at most `limit` rows.

        `limit_area` is inside, for only the gaps between two values, or outside.
        """
        return fills.repeat(self._keys, column, True, limit, limit_area)

    @per_column
    def bfill(
        self, column: Operand, /, limit: int | None = None, *, limit_area: str | None = None
    ) -> Operand:
        """Fills a gap with the value after it. The arguments are those of `ffill`."""
        return fills.repeat(self._keys, column, False, limit, limit_area)

    @per_column
    def interpolate(
        self,
        column: Operand,
        /,
        method: str = "linear",
        *,
        limit: int | None = None,
        limit_direction: str | None = None,
        limit_area: str | None = None,
    ) -> Operand:
        """Fills gaps on a straight line. Past a group's last value, that value is repeated.

        The linear method takes rows as evenly spaced. The methods time, index and values measure
        along the one order key, or else pandas' index. `limit_direction` is forward, backward or
        both. `limit` and `limit_area` are as for `ffill`.
        """
        direction = limit_direction or "forward"
        return fills.interpolate(self._keys, column, method, limit, direction, limit_area)

    def top_n(self, table: Any, n: int, *, ties: bool = False) -> Any:
        """The table's rows that are among the first `n` of their group, in the table's order.

        With `ties`, rows that tie with the last of those are kept too.
        """
        rank = self._keys.call("rank" if ties else "row_number")
        return first_rows(table, rank, "top_n", whole_number("n", n, least=0))

    def latest(self, table: Any, n: int = 1) -> Any:
        """The table's rows that are among the last `n` of their group, in the table's order.

        Of rows that tie, the later one is kept. A missing order key counts as the earliest.
        """
        backwards = [replace(key, descending=not key.descending) for key in self._keys.order]
        keys = self._keys.ordered_by(*backwards, Key(Implicit.ROW_NUMBER, descending=True))
        return first_rows(table, keys.call("row_number"), "latest", whole_number("n", n, least=0))
