"""Finds operands in a table, and gives each in the form that its use needs."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _native
from .._errors import Error, InvalidWindowError, column_error
from .._inputs import HostColumn, Inputs
from .._spec import (
    Apply,
    Call,
    Cast,
    Constant,
    Named,
    Numbers,
    Operand,
    Span,
    Used,
    text_of,
)
from .._tables import array_as_table
from .._tables.coded import boxed, join_entries
from .._tables.objects import is_missing
from .._tables.table import Table
from .._uses import Use
from .casts import cast_numbers, counts_as_numbers
from .dtypes import narrow_kind_of
from .finder import ColumnFinder
from .terms import Input, Literal, Step, Term, TypeRule, has_nulls


class Scope:
    """The terms of one plan. Each operand is converted once for each use."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.inputs = Inputs(table.rows)
        # For errors: the result that is being lowered, and the part of it.
        self.window = ""
        self.part: Named | None = None
        # The nodes that are lowered, by their `id`, and the terms of those that compute.
        self.visited: set[int] = set()
        self.computed: dict[Operand, Term] = {}
        self.known_types: dict[Hashable, pa.DataType] = {}
        self._hosts: dict[Operand, HostColumn] = {}
        self._terms: dict[tuple[Operand, Use], Term] = {}
        self._finder = ColumnFinder(table)
        # The table whose kind the results have.
        self._result_table = table
        # In a window join, the scopes of the right table and of the keys of the left one.
        self._right: Scope | None = None
        self.in_left_keys: Scope | None = None
        self.has_exact_matches = True

    def join(self, right: Table, has_exact_matches: bool) -> None:
        """Makes each window that isn't nested in another one over the rows of `right`."""
        self._right = Scope(right)
        self._right._result_table = self.table
        self.inputs.joined.append(self._right.inputs)
        self.in_left_keys = Scope(self.table)
        self.in_left_keys.inputs = self.inputs
        self.has_exact_matches = has_exact_matches

    @property
    def in_windows(self) -> "Scope":
        """The scope in which its windows find their columns."""
        return self._right or self

    @property
    def text(self) -> str:
        return self.part.text if self.part else self.window

    def wrong_type(self, kind: pa.DataType) -> Error:
        cause = f"{self.text} doesn't take this type: {kind}"
        label = str(self.part and self.part.label)
        return column_error(InvalidWindowError, self.window, label, cause)

    def turns_gaps_to_floats(self, term: Term) -> bool:
        """Whether its integers, if it has any, would be floats beside a missing value."""
        is_nullable = term.origin is not None and term.origin.is_nullable
        return self.table.nan_is_missing and not is_nullable and not term.is_coded

    def read(self, operand: Operand | Constant, use: Use) -> Term:
        """What it computes must have been lowered."""
        if isinstance(operand, Constant):
            return self.constant(operand.value)
        if isinstance(operand, Used):
            return self.read(operand.operand, operand.use)
        if isinstance(operand, Cast):
            if self._is_needless(operand):
                return self.read(operand.operand, use)
            use = Use.COMPUTE
        if (operand, use) not in self._terms:
            self._terms[operand, use] = self._convert(operand, use)
        return self._terms[operand, use]

    def use_for_picking(self, use: Use) -> Use:
        """Codes can be decoded only into NumPy's or pandas' arrays."""
        return (
            use if self.table.nan_is_missing and self._result_table.nan_is_missing else Use.COMPUTE
        )

    def constant(self, value: Any) -> Term:
        if isinstance(value, Span):
            value = value.scalar(self.table.has_polars_rules)
        is_null = not value.is_valid if isinstance(value, pa.Scalar) else is_missing(value)
        return Term(Literal(value, self.window), has_nulls=is_null)

    def input(self, name: str, column: pa.ChunkedArray) -> Term:
        return Term(Input(name, column, self.inputs), has_nulls=has_nulls(column))

    def apply(self, op: str, *operands: Term, kind: pa.DataType = None) -> Term:
        """One of the library's operators, with SQL's answers. `kind` is its type, if known."""
        rule = TypeRule(op, self.known_types) if kind is None else kind
        return Term(Step(self.text, partial(_native.Expr.apply, op), operands, rule))

    def recode(self, terms: Sequence[Term], use: Use) -> list[Term]:
        """Codes and constants, in one form that serves this use.

        The entries behind the codes are converted as a column would be, and each row looks up its
        own. So the values of an inner expression are treated as those of a table are.
        """
        parts = [_entries(term) for term in terms]
        name = next(term.source.name for term in terms if term.is_coded)
        entries = join_entries(parts, [term.is_coded for term in terms])
        has_entry_per_row = entries.dtype.name.startswith(("period", "interval"))
        if has_entry_per_row and sum(term.is_coded for term in terms) > 1:
            # Only codes in order merge equal entries, which would double at each nested choice.
            use = max(use, Use.COMPARE)
        origin = HostColumn(array_as_table(entries), 0, name).origin(use, self.window)
        origin = replace(origin, dtype=entries.dtype)
        recoded = []
        start = 0
        for term, part in zip(terms, parts):
            own = origin.column.slice(start, len(part))
            start += len(part)
            if not term.is_coded:
                term = self.constant(own[0])
            elif not (origin.coded and _counts_from_zero(own)):
                term = replace(term.then(_native.Expr.look_up, own), has_nulls=True)
            recoded.append(replace(term, origin=origin))
        return recoded

    def _is_needless(self, cast: Cast) -> bool:
        """Only without a cast do the values that a window picks keep their categories."""
        if cast.numbers is not Numbers.PICKED_AS_PANDAS:
            return False
        term = self.read(cast.operand, Use.COMPUTE)
        picked = term.picked_from
        return not counts_as_numbers(picked.column.type if picked else term.type)

    def _convert(self, operand: Operand, use: Use) -> Term:
        if isinstance(operand, Cast):
            return cast_numbers(self, self.read(operand.operand, use), operand.numbers)
        if isinstance(operand, (Named, Call, Apply)):
            term = self.computed[operand]
            return self.recode([term], use)[0] if term.is_coded and use > Use.COPY else term
        if operand not in self._hosts:
            self._hosts[operand] = HostColumn(
                *self._finder.find(operand, self.window), text_of(operand)
            )
        host = self._hosts[operand]
        origin = host.origin(use, self.window)
        if origin.coded is None and type(host.table) is not type(self._result_table):
            origin = replace(origin, is_foreign=True)
        column = origin.column
        kind = None if origin.coded else narrow_kind_of(column.type)
        term = Term(Input(host.name, column, self.inputs), origin, has_nulls(column), False, kind)
        if not self.table.is_sample:
            return term
        # An `Input` has its values looked at, and converted before the plan runs.
        return replace(term.then(lambda expr, _: expr, column), has_nulls=True)


def _entries(term: Term) -> Any:
    if term.origin and term.origin.coded:
        return term.origin.coded.entries
    assert isinstance(term.source, Literal)
    return boxed(term.source.value)


def _counts_from_zero(codes: pa.ChunkedArray) -> bool:
    """Whether looking codes up in these would change none. No row has a missing entry's code."""
    numbers = codes.fill_null(-1).to_numpy()
    return bool(np.all((numbers == np.arange(len(numbers))) | (numbers < 0)))
