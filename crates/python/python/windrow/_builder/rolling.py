"""Moving and growing windows."""

from .._arguments import check_choice
from .._spec import Key, Operand, Used, apply
from .._uses import Use
from .columns import per_column
from .statistics import Statistics


class Rolling(Statistics):
    """The window that `rolling` or `expanding` gives.

    A result is missing unless its window has `min_periods` values.
    """

    _is_moving = True

    @per_column
    def sum(self, column: Operand, /) -> Operand:
        """The sum, which is 0 over no values."""
        return self._total("sum", column, self._min_count, of_none=0)

    @per_column
    def prod(self, column: Operand, /) -> Operand:
        """The product, which is 1 over no values."""
        return self._total("product", column, self._min_count, of_none=1)

    @per_column
    def count(self, column: Operand, /) -> Operand:
        """The values that aren't missing. Here `min_periods` counts rows, as in pandas."""
        values = apply("float", self._call("count", column, min_count=0))
        return apply("null with", values, self._call("count", min_count=self._min_count))

    @per_column
    def nunique(self, column: Operand, /) -> Operand:
        """The distinct values."""
        count = self._call("count", column, distinct=True, min_count=self._min_count)
        return apply("float", count)

    @per_column
    def rank(
        self, column: Operand, /, method: str = "average", ascending: bool = True, pct: bool = False
    ) -> Operand:
        """The rank of the row's own value in its window. `method` is average, min or max."""
        check_choice("method", method, "average", "min", "max")
        rank = self._call(
            "rank",
            call_order=(Key(Used(column, Use.COMPARE), descending=not ascending),),
            ignore_nulls=True,
            min_count=self._min_count,
            ties=method,
            as_fraction=bool(pct),
        )
        return apply("float", rank)
