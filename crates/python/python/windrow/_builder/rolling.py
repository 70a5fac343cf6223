"""Moving and growing windows."""

from .._arguments import check_choice
from .._spec import Call, Expr, Key, Operand, Used
from .._uses import Use
from .columns import combine, per_column
from .rowwise import as_floats, null_with
from .statistics import Statistics


class Rolling(Statistics):
    """The window that `rolling` or `expanding` gives.

    A result is missing unless its window has `min_periods` values.
    """

    @per_column
    def sum(self, column: Operand, /) -> Call | Expr:
        """The sum, which is 0 over no values."""
        return self._total("sum", column, self._min_count, of_none=0)

    @per_column
    def count(self, column: Operand, /) -> Expr:
        """The values that aren't missing. Here `min_periods` counts rows, as in pandas."""
        return combine(
            lambda values, rows: null_with(as_floats(values), rows),
            self._call("count", column, min_count=0),
            self._call("count", min_count=self._min_count),
        )

    @per_column
    def nunique(self, column: Operand, /) -> Expr:
        """The distinct values."""
        count = self._call("count", column, distinct=True, min_count=self._min_count)
        return combine(as_floats, count)

    @per_column
    def rank(
        self, column: Operand, /, method: str = "average", ascending: bool = True, pct: bool = False
    ) -> Expr:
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
        return combine(as_floats, rank)
