"""Windows over one table, at the rows of another."""

from typing import Any

from ._evaluate import check_labels, with_labels
from ._expr import Expr
from ._plan.joins import at_left_rows
from ._plan.scope import Scope
from ._results import results_in
from ._tables import as_table


def window_join(
    left: Any,
    right: Any,
    /,
    *replacing: Expr | list[Expr],
    allow_exact_matches: bool = True,
    **named: Expr | list[Expr],
) -> Any:
    """Gives `left` with more columns, as `with_columns` does, but from windows over `right`.

        w = wr.over("card", "ts")
        wr.window_join(labels, events, spent=w.rolling("7D").sum("amount"))

    A window's keys are looked up in both tables, and its other columns in `right`. A column outside
    any window is one of `left`. A window of time is measured from the left row's own time. In any
    other, the current row is the last right row at or before it, so `w.expanding().last("x")` is an
    as-of join. With `allow_exact_matches=False`, right rows with the left row's time count as
    later than it. Neither table needs an order.
    """
    labelled = with_labels(replacing, named)
    frame = as_table(left)
    check_labels(labelled, frame.labels)
    scope = Scope(frame)
    scope.join(as_table(right), bool(allow_exact_matches))
    nodes = [(str(label), at_left_rows(expr._node, str(label))) for label, expr in labelled]
    results = results_in(scope, nodes) if nodes else []
    return frame.assign({label: result for (label, _), result in zip(labelled, results)})
