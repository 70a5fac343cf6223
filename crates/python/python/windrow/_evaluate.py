"""Computes expressions over a table or over bare arrays."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from ._engine import Job, Output, to_arrow
from ._errors import InvalidWindowError
from ._expr import Expr
from ._plan import lower
from ._plan.scope import Scope
from ._plan.terms import Term
from ._spec import Call, Named, Operand
from ._tables import array_as_table, as_table
from ._tables.integers import fit_floats
from ._tables.table import Result, Table


def with_columns(table: Any, /, *replacing: Expr | list[Expr], **named: Expr | list[Expr]) -> Any:
    """Gives the table with more columns, as the kind that went in, in its order and with its index.

    `name=expr` adds a column, or takes the place of the one with that name. An expression over
    several columns adds `column_name` for each. One without a name replaces its own columns. All
    see the table as it went in, which isn't changed.
    """
    labelled = [(_own_label(expr), expr) for given in replacing for expr in _each(given)]
    for name, given in named.items():
        is_several = isinstance(given, list)
        labelled += [(f"{e._label}_{name}" if is_several else name, e) for e in _each(given)]
    frame = as_table(table)
    existing = Counter(frame.labels)
    for label, count in Counter(label for label, _ in labelled).items():
        if count > 1 or existing[label] > 1:
            raise InvalidWindowError(f"several columns would be named {label!r}", str(label))
    results = _results(frame, [(str(label), expr._node) for label, expr in labelled])
    return frame.assign({label: result for (label, _), result in zip(labelled, results)})


def evaluate(table: Any, expr: Expr | list[Expr], /) -> Any:
    """Gives one result as a Series or an array, of the table's kind and in its order.

    An expression over several columns gives a table of those columns.
    """
    exprs = list(_each(expr))
    frame = as_table(table)
    results = _results(frame, [(each._text, each._node) for each in exprs])
    if isinstance(expr, list):
        return frame.select([(each._label, result) for each, result in zip(exprs, results)])
    return frame.array(results[0], expr._label)


def evaluate_arrays(node: Named) -> Any:
    """The result at once, if the node reads only arrays. Otherwise its expression."""
    if node.first_array is None or node.has_names:
        return Expr(node)
    table = array_as_table(node.first_array.array)
    [result] = _results(table, [(node.text, node)])
    return table.array(result, node.label)


def first_rows(table: Any, rank: Call, name: str, n: int) -> Any:
    """The rows whose rank is at most `n`."""
    frame = as_table(table)
    scope = Scope(frame)
    job = Job([lower(scope, rank, name).source.expr], frame.nan_is_missing, max_rank=n)
    return scope.inputs.qualify(job, frame, range(len(frame.labels)))[0].whole()


def _results(table: Table, nodes: Sequence[tuple[str, Operand]]) -> list[Result]:
    """All go into one plan, so that they share sorts and equal subexpressions."""
    scope = Scope(table)
    terms = [lower(scope, node, name) for name, node in nodes]
    exprs = [term.source.expr.alias(name) for term, (name, _) in zip(terms, nodes)]
    outputs = scope.inputs.evaluate(Job(exprs, table.nan_is_missing)) if exprs else []
    return list(map(_result, terms, outputs))


def _result(term: Term, output: Output) -> Result:
    if term.wants_floats:
        column = to_arrow(output)
        # Integers with a gap become floats on their way to NumPy in any case.
        is_pending = not column.null_count
        if pa.types.is_integer(column.type) and is_pending and fit_floats(column):
            output = column.cast(pa.float64())
    return Result(output, None if term.origin is None or term.origin.is_foreign else term.origin)


def _each(given: object) -> Iterator[Expr]:
    for expr in given if isinstance(given, list) else [given]:
        if not isinstance(expr, Expr):
            raise TypeError(
                f'expected an expression such as w.mean("x"), not {type(expr).__name__}'
            )
        yield expr


def _own_label(expr: Expr) -> Hashable:
    if expr._label is None:
        raise InvalidWindowError(f"{expr._text} has no column to replace, so give it a name")
    return expr._label
