"""Computes expressions over a table or over bare arrays."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from ._engine import Job
from ._errors import InvalidWindowError
from ._scope import Batch, Scope
from ._spec import Call, Expr, Values, sources
from ._tables import array_as_table, as_table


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
    for label, count in Counter(label for label, _ in labelled).items():
        if count > 1 or frame.labels.count(label) > 1:
            raise InvalidWindowError(f"several columns would be named {label!r}", str(label))
    results = Scope(frame).evaluate([(str(label), expr) for label, expr in labelled])
    return frame.assign({label: result for (label, _), result in zip(labelled, results)})


def evaluate(table: Any, expr: Expr | list[Expr], /) -> Any:
    """Gives one result as a Series or an array, of the table's kind and in its order.

    An expression over several columns gives a table of those columns.
    """
    exprs = list(_each(expr))
    frame = as_table(table)
    results = Scope(frame).evaluate([(each._text, each) for each in exprs])
    if isinstance(expr, list):
        return frame.select([(each._label, result) for each, result in zip(exprs, results)])
    return frame.array(results[0], expr._label)


def evaluate_arrays(expr: Expr) -> Any:
    """The result at once, if the expression reads only arrays. Otherwise the expression."""
    read = list(sources(expr))
    arrays = [source for source in read if isinstance(source, Values)]
    if not arrays or len(arrays) < len(read):
        return expr
    table = array_as_table(arrays[0].array)
    [result] = Scope(table).evaluate([(expr._text, expr)])
    return table.array(result, expr._label)


def first_rows(table: Any, rank: Call, name: str, n: int) -> Any:
    """The rows whose rank is at most `n`."""
    frame = as_table(table)
    batch = Batch(Scope(frame))
    job = Job([batch.window(rank, name)], qualify=(0, 1, n))
    return batch.inputs.qualify(job, frame, range(len(frame.labels)))[0].whole()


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
