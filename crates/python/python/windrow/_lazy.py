"""Expressions as calls of the Polars plugin, and the two functions that the plugin calls back."""

import pickle
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
from polars.plugins import register_plugin_function

from . import _native
from ._errors import InvalidWindowError, column_error
from ._expr import Expr
from ._results import results_of
from ._spec import Name, Operand, Values, leaves, substitute
from ._tables.polars import PolarsTable, as_series


@dataclass(frozen=True)
class _Request:
    exprs: dict[str, Expr]
    # The labels of the plugin's arguments.
    labels: list[str]

    @staticmethod
    def of(exprs: dict[str, Expr]) -> "_Request":
        return _Request(exprs, _labels_in(exprs.values()))

    def call(self) -> Any:
        """A struct with a field for each result.

        The keys are arguments, since `over` would call the plugin once for each group. It isn't
        elementwise, so Polars gives it whole columns, and pushes no filter and no limit below it.
        """
        return register_plugin_function(
            plugin_path=_native.__file__,
            function_name="windrow",
            args=[*map(_column, self.labels)] or [pl.int_range(pl.len())],
            kwargs={"request": self},
            is_elementwise=False,
            use_abs_path=True,
        )

    def evaluate(self, frame: Any, has_rows: bool) -> Any:
        """The results as a DataFrame. Without rows, the expressions' arrays have none either."""
        nodes = [(name, expr._node) for name, expr in self.exprs.items()]
        if not has_rows:
            nodes = [(name, _without_rows(node)) for name, node in nodes]
        table = PolarsTable(frame)
        return table.select(list(zip(self.exprs, results_of(table, nodes))))


def as_polars(expr: Expr) -> Any:
    name = expr._text if expr._label is None else str(expr._label)
    return _Request.of({expr._text: expr}).call().struct[0].alias(name)


def with_lazy_columns(lazy: Any, exprs: dict[str, Expr]) -> Any:
    """All results come from one call of the plugin, so that they share their sorts."""
    if not exprs:
        return lazy
    schema = lazy.collect_schema()
    request = _Request.of(exprs)
    # A window that doesn't fit the table is refused now, with an exception of this package's.
    request.evaluate(schema.to_frame(), has_rows=False)
    results = "windrow"
    while results in schema or results in exprs:
        results += "_"
    fields = (pl.col(results).struct[at].alias(name) for at, name in enumerate(exprs))
    return lazy.with_columns(request.call().alias(results)).with_columns(fields).drop(results)


def only_columns_of(lazy: Any, exprs: Iterable[Expr]) -> Any:
    """The frame without the columns that no expression reads, so that those aren't collected."""
    names = {leaf.label for leaf in leaves([it._node for it in exprs]) if isinstance(leaf, Name)}
    known = names.intersection(lazy.collect_schema())
    return lazy.select(map(_column, map(str, known))) if known and known == names else lazy


def plan(request: bytes, columns: list[_native.Column]) -> pa.ChunkedArray:
    """The plugin's struct without rows, for columns that have none."""
    return _results(request, columns, has_rows=False)


def compute(request: bytes, columns: list[_native.Column]) -> pa.ChunkedArray:
    return _results(request, columns, has_rows=True)


def _results(kwargs: bytes, columns: list[_native.Column], has_rows: bool) -> pa.ChunkedArray:
    request: _Request = pickle.loads(kwargs)["request"]
    series = map(as_series, request.labels or [""], columns)
    results = request.evaluate(pl.DataFrame(list(series)), has_rows)
    # Fields go by position, since a C string can't hold every name.
    results.columns = [str(position) for position in range(results.width)]
    return pa.chunked_array(results.to_struct())


def _labels_in(exprs: Iterable[Expr]) -> list[str]:
    labels = []
    for expr in exprs:
        for leaf in leaves([expr._node]):
            if not isinstance(leaf, Name):
                continue
            if not isinstance(leaf.label, str):
                cause = "Polars names its columns with text"
                raise column_error(InvalidWindowError, expr._text, str(leaf.label), cause)
            labels.append(leaf.label)
    return list(dict.fromkeys(labels))


def _column(label: str) -> Any:
    """The column of exactly this name, also if Polars would take the name for a pattern."""
    is_pattern = label == "*" or (label.startswith("^") and label.endswith("$"))
    return pl.col(f"^{re.escape(label)}$" if is_pattern else label)


def _without_rows(node: Operand) -> Operand:
    arrays = (leaf for leaf in leaves([node]) if isinstance(leaf, Values))
    empty: dict[Operand, Operand] = {it: Values(it.array[:0], it.is_matrix) for it in arrays}
    return substitute(node, empty) if empty else node
