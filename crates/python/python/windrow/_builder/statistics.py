"""The statistics that a whole group and a moving window have alike."""

from dataclasses import replace
from typing import Any

from .._arguments import check_choice, whole_number
from .._expr import Column, Expr, as_operand
from .._spec import Call, Cast, Constant, Frame, Implicit, Key, Numbers, Operand, Used, apply
from .._tables import dimensions_of
from .._uses import Use
from .columns import Columns, Windows, as_keys, complete, per_column
from .frames import FIRST_ROW
from .keys import Keys


class Statistics(Windows):
    """Each method takes a column's name and gives an `Expr`, or a list of names and gives a list.

    If the column and all keys are arrays, Series or whole DataFrames, it gives the result itself.
    Missing values are skipped.
    """

    def __init__(self, keys: Keys, frame: Frame, min_count: int, numbers: Numbers) -> None:
        self._keys = keys
        self._frame = frame
        self._min_count = min_count
        self._numbers = numbers

    def _call(self, function: str, *args: Operand | Constant, **modifiers: Any) -> Call:
        # Most functions are null over no values anyway, and a minimum costs a pass.
        modifiers.setdefault("min_count", self._min_count if self._min_count > 1 else 0)
        return self._keys.call(function, *args, frame=self._frame, **modifiers)

    def _number(self, column: Operand) -> Operand:
        return Cast(column, self._numbers)

    def _value(self, column: Operand) -> Operand:
        """For a function that only picks one of the values."""
        return column if self._numbers is Numbers.EXACT else Cast(column, Numbers.PICKED_AS_PANDAS)

    def _total(self, function: str, column: Operand, min_count: int, of_none: int) -> Operand:
        is_exact = self._numbers is Numbers.EXACT
        numbers = Cast(column, Numbers.EXACT if is_exact else Numbers.SUMMED_AS_PANDAS)
        if min_count:
            return self._call(function, numbers, min_count=min_count * (min_count > 1))
        return self._call(function, numbers, min_count=0, of_none=of_none)

    def _spread(self, function: str, ddof: int, *columns: Operand) -> Operand:
        """`function` is the start of a name that ends in `_samp` or `_pop`."""
        ddof = whole_number("ddof", ddof, least=0)
        numbers = [self._number(column) for column in columns]
        spread = self._call(f"{function}_{'samp' if ddof == 1 else 'pop'}", *numbers)
        if ddof <= 1:
            return spread
        count = self._call("count" if len(numbers) == 1 else "regr_count", *numbers)
        freedom = apply("only where", apply("-", count, ddof), apply(">", count, ddof))
        factor = apply("/", count, freedom)
        scale = apply("sqrt", factor) if function == "stddev" else factor
        return apply("*", apply("float", spread), scale)

    def _extreme(self, function: str, *args: Operand) -> Call:
        """Polars' rolling extremes keep a NaN, and its others skip it."""
        slides = self._frame.start != FIRST_ROW
        return self._call(function, *args, nan_is_least=slides == ("min" in function))

    def _rows_since(self, function: str, column: Operand) -> Operand:
        rows = self._extreme(function, column)
        return rows if self._numbers is Numbers.EXACT else Cast(rows, Numbers.SUMMED_AS_PANDAS)

    @per_column
    def mean(self, column: Operand, /) -> Call:
        """The mean."""
        return self._call("avg", self._number(column))

    @per_column
    def min(self, column: Operand, /) -> Call:
        """The least value."""
        return self._extreme("min", self._value(column))

    @per_column
    def max(self, column: Operand, /) -> Call:
        """The greatest value."""
        return self._extreme("max", self._value(column))

    @per_column
    def argmin(self, column: Operand, /) -> Operand:
        """How many rows before the window's last the least value lies. Of ties, the latest."""
        return self._rows_since("rows_since_min", column)

    @per_column
    def argmax(self, column: Operand, /) -> Operand:
        """How many rows before the window's last the greatest value lies. Of ties, the latest."""
        return self._rows_since("rows_since_max", column)

    @per_column
    def idxmin(self, column: Operand, /) -> Call:
        """The index label of the first least value or, without an index, its row's position."""
        return self._extreme("min_by", Implicit.ROW_LABEL, Used(column, Use.COMPARE))

    @per_column
    def idxmax(self, column: Operand, /) -> Call:
        """The index label of the first greatest value or, without an index, its row's position."""
        return self._extreme("max_by", Implicit.ROW_LABEL, Used(column, Use.COMPARE))

    @per_column
    def linear_mean(self, column: Operand, /) -> Call:
        """The mean with weights 1, 2, ... from the window's first row to its last."""
        return self._call("linear_avg", self._number(column))

    @per_column
    def time_weighted_mean(self, column: Operand, /) -> Call:
        """The mean where each value holds until the next, along the first order key or the index."""
        call = self._call("time_weighted_avg", self._number(column))
        return replace(call, order=self._keys.along().order)

    @per_column
    def max_drawdown(self, column: Operand, /) -> Call:
        """The least of the value over the greatest up to it, less 1. For positive values."""
        return self._call("max_drawdown", self._number(column))

    @per_column
    def first(self, column: Operand, /) -> Call:
        """The first value that isn't missing."""
        return self._call("first_value", self._value(column), ignore_nulls=True)

    @per_column
    def last(self, column: Operand, /) -> Call:
        """The last value that isn't missing."""
        return self._call("last_value", self._value(column), ignore_nulls=True)

    @per_column
    def median(self, column: Operand, /) -> Call:
        """The median."""
        return self._call("median", self._number(column))

    @per_column
    def quantile(
        self, column: Operand, /, q: float = 0.5, interpolation: str = "linear"
    ) -> Operand:
        """The `q` quantile. `interpolation` is linear, lower, higher, midpoint or nearest."""
        check_choice(
            "interpolation", interpolation, "linear", "midpoint", "lower", "higher", "nearest"
        )
        if not 0 <= q <= 1:
            raise ValueError(f"q must be from 0 to 1, not {q!r}")
        values = self._number(column)
        if interpolation == "linear":
            return self._call("quantile_cont", values, Constant(float(q)))

        def value_at(steps: Operand) -> Call:
            n = apply("+", apply("round to integer", steps), 1)
            return self._call("nth_value", values, n, call_order=(Key(values),), ignore_nulls=True)

        count = self._call("count", values, min_count=0)
        steps = apply("*", apply("-", count, apply("sign", count)), float(q))
        fraction = apply("%", steps, 1)
        below = apply("-", steps, fraction)
        lower, higher = value_at(below), value_at(apply("+", below, apply("sign", fraction)))
        if interpolation == "midpoint":
            return apply("/", apply("+", apply("float", lower), apply("float", higher)), 2)
        return {"lower": lower, "higher": higher, "nearest": value_at(steps)}[interpolation]

    @per_column
    def var(self, column: Operand, /, ddof: int = 1) -> Operand:
        """The variance, with the divisor `count - ddof`."""
        return self._spread("var", ddof, column)

    @per_column
    def std(self, column: Operand, /, ddof: int = 1) -> Operand:
        """The standard deviation, with the divisor `count - ddof`."""
        return self._spread("stddev", ddof, column)

    @per_column
    def sem(self, column: Operand, /, ddof: int = 1) -> Operand:
        """The standard error of the mean."""
        spread = apply("float", self._spread("stddev", ddof, column))
        return apply("/", spread, apply("sqrt", self._call("count", self._number(column))))

    @per_column
    def skew(self, column: Operand, /) -> Call:
        """The sample skewness."""
        return self._call("skewness_samp", self._number(column))

    @per_column
    def kurt(self, column: Operand, /) -> Call:
        """The sample kurtosis, less 3."""
        return self._call("kurtosis_samp", self._number(column))

    @per_column
    def cov(self, column: Operand, /, other: Column, ddof: int = 1) -> Operand:
        """The covariance with another column, over the rows that have both."""
        return self._spread("covar", ddof, column, as_operand(other))

    @per_column
    def corr(self, column: Operand, /, other: Column) -> Call:
        """Pearson's correlation with another column, over the rows that have both."""
        return self._call("corr", self._number(column), self._number(as_operand(other)))

    def call(
        self,
        function: str,
        /,
        *args: Any,
        distinct: bool = False,
        ignore_nulls: bool = False,
        filter: Column = None,
        order_by: Columns = None,
        descending: bool | list[bool] = False,
    ) -> Any:
        """Any of windrow's SQL functions, with SQL's answers: `w.call("ntile", 4)`.

        Text, an array and an `Expr` are columns. Anything else is a constant, as is text in a
        `pyarrow.scalar`. `filter` is a column of booleans that says which rows count. `order_by`
        and `descending` are an ORDER BY inside the call.
        """
        operands = [
            as_operand(arg)
            if isinstance(arg, str | Expr | Implicit) or dimensions_of(arg)
            else Constant(arg)
            for arg in args
        ]
        call = self._call(
            function,
            *operands,
            min_count=self._min_count,
            distinct=bool(distinct),
            ignore_nulls=bool(ignore_nulls),
            filter=None if filter is None else as_operand(filter),
            call_order=as_keys(order_by, descending),
        )
        columns = [operand for operand in operands if not isinstance(operand, Constant)]
        return complete(call, function, columns[0] if columns else None)
