"""Computes expressions over one table, and brings each result into its dtype."""

from collections.abc import Sequence

import pyarrow as pa

from . import _cache, _native
from ._engine import AnyColumn, to_arrow
from ._native import Job
from ._plan import lower
from ._plan.direct import direct_plan
from ._plan.scope import Scope
from ._plan.terms import Input, Term
from ._spec import Named, Operand
from ._tables.integers import fit_floats
from ._tables.table import Result, Table

NamedNodes = Sequence[tuple[str, Operand]]


def results_of(table: Table, nodes: NamedNodes) -> list[Result]:
    """All go into one plan, so that they share sorts and equal subexpressions."""
    if not nodes:
        return []
    key = (type(table), *nodes) if _may_be_kept(nodes) else None
    plan = _cache.recent.get(key)
    outputs = plan and plan.evaluate(table)
    if not outputs and (plan := direct_plan(table, nodes)):
        if key is not None:
            _cache.keep(key, plan)
        outputs = plan.evaluate(table)
    return list(map(Result, outputs)) if outputs else results_in(Scope(table), nodes)


def _may_be_kept(nodes: NamedNodes) -> bool:
    for _, node in nodes:
        if type(node) is not Named or node.first_array is not None:
            return False
    return True


def results_in(scope: Scope, nodes: NamedNodes) -> list[Result]:
    terms = [lower(scope, node, name) for name, node in nodes]
    exprs = [term.source.expr.alias(name) for term, (name, _) in zip(terms, nodes)]
    nan_is_missing = scope.table.nan_is_missing or scope.in_windows.table.nan_is_missing
    return list(map(in_dtype, terms, scope.inputs.evaluate(Job(exprs, nan_is_missing))))


def in_dtype(term: Term, output: _native.Column) -> Result:
    values: AnyColumn = output
    # Integers with a gap become floats on their way to NumPy in any case.
    if term.wants_floats and _is_integer(output.kind) and not output.has_nulls:
        if fit_floats(to_arrow(output)):
            values = output.cast("float64") or output
    elif isinstance(term.source, Input):
        # No step has made new values of the column.
        values = pa.chunked_array([pa.concat_arrays([it]) for it in to_arrow(output).chunks])
    else:
        output.narrow(term.narrow_kind)
    return Result(values, None if term.origin is None or term.origin.is_foreign else term.origin)


def _is_integer(kind: str | None) -> bool:
    return kind is not None and "int" in kind
