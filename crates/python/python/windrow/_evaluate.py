"""Computes expressions over a table or over bare arrays."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._errors import InvalidWindowError
from ._expr import Expr
from ._matrices import evaluate_matrices
from ._native import Job
from ._plan import lower
from ._plan.direct import direct_plan
from ._plan.scope import Scope
from ._results import results_of
from ._spec import Call, Named, Values
from ._tables import array_as_table, as_table, is_lazy


def with_columns(table: Any, /, *replacing: Expr | list[Expr], **named: Expr | list[Expr]) -> Any:
    """Gives the table with more columns, as the kind that went in, in its order and with its index.

    `name=expr` adds a column, or takes the place of the one with that name. An expression over
    several columns adds `column_name` for each. One without a name replaces its own columns. All
    see the table as it went in, which isn't changed. Polars' LazyFrame stays lazy.
    """
    labelled = with_labels(replacing, named)
    if is_lazy(table):
        from ._lazy import with_lazy_columns

        check_labels(labelled, ())
        return with_lazy_columns(table, {str(label): expr for label, expr in labelled})
    frame = as_table(table)
    check_labels(labelled, frame.labels)
    results = results_of(frame, [(str(label), expr._node) for label, expr in labelled])
    return frame.assign({label: result for (label, _), result in zip(labelled, results)})


def with_labels(
    replacing: Sequence[Expr | list[Expr]], named: dict[str, Expr | list[Expr]]
) -> list[tuple[Hashable, Expr]]:
    """The arguments of `with_columns`, each with the label of its column."""
    labelled = [(_own_label(expr), expr) for given in replacing for expr in _each(given)]
    for name, given in named.items():
        if isinstance(given, Expr):
            labelled.append((name, given))
        else:
            labelled += [(f"{expr._label}_{name}", expr) for expr in _each(given)]
    return labelled


def check_labels(labelled: Sequence[tuple[Hashable, Any]], existing: Sequence[Hashable]) -> None:
    new = [label for label, _ in labelled]
    for labels in (new, existing):
        if len(set(labels)) < len(labels):
            counts = Counter(labels)
            for label in (it for it in new if counts[it] > 1):
                raise InvalidWindowError(f"several columns would be named {label!r}", str(label))


def evaluate(table: Any, expr: Expr | list[Expr], /) -> Any:
    """Gives one result as a Series or an array, of the table's kind and in its order.

    An expression over several columns gives a table of those columns.
    """
    exprs = list(_each(expr))
    if is_lazy(table):
        from ._lazy import only_columns_of

        table = only_columns_of(table, exprs)
    frame = as_table(table)
    results = results_of(frame, [(each._text, each._node) for each in exprs])
    if isinstance(expr, list):
        return frame.select([(each._label, result) for each, result in zip(exprs, results)])
    return frame.array(results[0], expr._label)


def evaluate_arrays(node: Named) -> Any:
    """The result at once, if the node reads only arrays. Otherwise its expression."""
    if node.first_array is None or node.has_names:
        return Expr(node)
    if node.first_array.is_matrix:
        return evaluate_matrices(node)
    table = array_as_table(node.first_array.array)
    [result] = results_of(table, [(node.text, node)])
    return table.array(result, node.label)


def prepare_for_arrays(
    node: Named, values: Values, others: Sequence[Any]
) -> Callable[..., Any] | None:
    """The window of a node that reads only these arrays, as a function of any of their class.

    The function gives None for arrays that need another plan.
    """
    is_taken = isinstance(values.array, np.ndarray) and not others if values.is_matrix else True
    if not is_taken or any(other.ndim != 1 for other in others):
        return None
    table = array_as_table(values.array[:0].ravel() if values.is_matrix else values.array)
    table.source = values.array
    plan = direct_plan(table, [(node.text, node)])
    if plan is None or not plan.reads_only_arguments(1 + len(others)):
        return None
    return partial(table.run_directly, plan.job)


def first_rows(table: Any, rank: Call, name: str, n: int) -> Any:
    """The rows whose rank is at most `n`."""
    frame = as_table(table)
    scope = Scope(frame)
    job = Job([lower(scope, rank, name).source.expr], frame.nan_is_missing, max_rank=n)
    return scope.inputs.qualify(job, frame, range(len(frame.labels)))[0].whole()


def _each(given: object) -> Iterator[Expr]:
    for expr in given if isinstance(given, list) else [given]:
        if not isinstance(expr, Expr):
            hint = "; pass named ones as `**features`" if isinstance(expr, dict) else ""
            raise TypeError(
                f'expected an expression such as w.mean("x"), not {type(expr).__name__}{hint}'
            )
        yield expr


def _own_label(expr: Expr) -> Hashable:
    if expr._label is None:
        raise InvalidWindowError(f"{expr._text} has no column to replace, so give it a name")
    return expr._label
