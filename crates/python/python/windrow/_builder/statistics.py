"""The statistics that a whole group and a moving window have alike."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._arguments import check_choice, whole_number
from .._spec import Call, Cast, Constant, Expr, Frame, Implicit, Key, Numbers, Operand
from .._tables import is_array
from .columns import Column, as_operand, combine, complete, per_column
from .frames import FIRST_ROW
from .keys import Keys
from .rowwise import as_floats, only_where, or_else

_ROUNDING = {"lower": "down", "higher": "up", "nearest": "half_to_even"}


class Statistics:
    """Each method takes a column's name and gives an `Expr`, or a list of names and gives a list.

    If the column and all keys are arrays or Series, it gives the result itself. Missing values are
    skipped.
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

    def _slides(self) -> bool:
        """Polars' rolling extremes keep a NaN, and its others skip it."""
        return self._frame.start != FIRST_ROW

    def _total(self, function: str, column: Operand, min_count: int, of_none: int) -> Call | Expr:
        is_exact = self._numbers is Numbers.EXACT
        numbers = Cast(column, Numbers.EXACT if is_exact else Numbers.SUMMED_AS_PANDAS)
        total = self._call(function, numbers, min_count=min_count * (min_count > 1))
        return total if min_count else combine(partial(or_else, of_none), total)

    def _spread(self, function: str, ddof: int, *columns: Operand) -> Call | Expr:
        """`function` is the start of a name that ends in `_samp` or `_pop`."""
        ddof = whole_number("ddof", ddof, least=0)
        numbers = [self._number(column) for column in columns]
        spread = self._call(f"{function}_{'samp' if ddof == 1 else 'pop'}", *numbers)
        if ddof <= 1:
            return spread

        def rescale(values: pa.ChunkedArray, count: pa.ChunkedArray) -> pa.ChunkedArray:
            freedom = only_where(pc.subtract(count, ddof), pc.greater(count, ddof))
            factor = pc.divide(as_floats(count), freedom)
            return pc.multiply(values, pc.sqrt(factor) if function == "stddev" else factor)

        counter = "count" if len(numbers) == 1 else "regr_count"
        return combine(rescale, spread, self._call(counter, *numbers))

    @per_column
    def mean(self, column: Operand, /) -> Call:
        """The mean."""
        return self._call("avg", self._number(column))

    @per_column
    def min(self, column: Operand, /) -> Call:
        """The least value."""
        return self._call("min", self._value(column), nan_is_least=self._slides())

    @per_column
    def max(self, column: Operand, /) -> Call:
        """The greatest value."""
        return self._call("max", self._value(column), nan_is_least=not self._slides())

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
    ) -> Call | Expr:
        """The `q` quantile. `interpolation` is linear, lower, higher, midpoint or nearest."""
        check_choice("interpolation", interpolation, "linear", "midpoint", *_ROUNDING)
        if not 0 <= q <= 1:
            raise ValueError(f"q must be from 0 to 1, not {q!r}")
        values = self._number(column)
        if interpolation == "linear":
            return self._call("quantile_cont", values, Constant(float(q)))

        def value_at(rounding: str) -> Call:
            def place(count: pa.ChunkedArray) -> pa.ChunkedArray:
                steps = pc.multiply(pc.max_element_wise(pc.subtract(count, 1), 0), float(q))
                return pc.add(pc.round(steps, round_mode=rounding).cast(pa.int64()), 1)

            n = combine(place, self._call("count", values))
            return self._call("nth_value", values, n, call_order=(Key(values),), ignore_nulls=True)

        if interpolation in _ROUNDING:
            return value_at(_ROUNDING[interpolation])
        return combine(_midpoint, value_at("down"), value_at("up"))

    @per_column
    def var(self, column: Operand, /, ddof: int = 1) -> Call | Expr:
        """The variance, with the divisor `count - ddof`."""
        return self._spread("var", ddof, column)

    @per_column
    def std(self, column: Operand, /, ddof: int = 1) -> Call | Expr:
        """The standard deviation, with the divisor `count - ddof`."""
        return self._spread("stddev", ddof, column)

    @per_column
    def sem(self, column: Operand, /, ddof: int = 1) -> Expr:
        """The standard error of the mean."""
        return combine(
            lambda count, spread: pc.divide(spread, pc.sqrt(as_floats(count))),
            self._call("count", column),
            self._spread("stddev", ddof, column),
        )

    @per_column
    def skew(self, column: Operand, /) -> Call:
        """The sample skewness."""
        return self._call("skewness_samp", self._number(column))

    @per_column
    def kurt(self, column: Operand, /) -> Call:
        """The sample kurtosis, less 3."""
        return self._call("kurtosis_samp", self._number(column))

    @per_column
    def cov(self, column: Operand, /, other: Column, ddof: int = 1) -> Call | Expr:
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
    ) -> Any:
        """Any of windrow's SQL functions, with SQL's answers: `w.call("ntile", 4)`.

        Text, an array and an `Expr` are columns. Anything else is a constant, as is text in a
        `pyarrow.scalar`. `filter` is a column of booleans that says which rows count.
        """
        operands = [
            as_operand(arg)
            if isinstance(arg, str | Expr | Implicit) or is_array(arg)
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
        )
        columns = [operand for operand in operands if not isinstance(operand, Constant)]
        return complete(call, function, *columns[:1])


def _midpoint(lower: pa.ChunkedArray, higher: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.divide(pc.add(as_floats(lower), as_floats(higher)), 2)
