"""Brings values into the form in which a function computes with them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from .._errors import InvalidWindowError, column_error
from .._spec import Numbers
from .._tables.integers import fit_floats
from .._tables.numpy import without_infinity
from .terms import Input, Term

if TYPE_CHECKING:
    from .scope import Scope

_FLAGS = (pa.bool_(), pa.null())


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def counts_as_numbers(kind: pa.DataType) -> bool:
    return is_number(kind) or kind in _FLAGS


def cast_numbers(scope: Scope, term: Term, numbers: Numbers) -> Term:
    """Only the exact form keeps the origin, and with that a dtype such as Int64."""
    picked = term.picked_from
    kind = term.type
    stored = getattr(picked and picked.value_type, "storage_type", None)
    if picked and stored is not None and (is_number(stored) or not picked.is_ordered):
        # The library would compute with what is stored, such as the ordinals of periods.
        cause = f"{picked.value_type} is no number"
        raise column_error(InvalidWindowError, scope.window, term.source.name, cause)
    if numbers is Numbers.FLOAT and pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        raise scope.wrong_type(kind)
    origin = term.origin if numbers is Numbers.EXACT else None
    if not counts_as_numbers(kind):
        return replace(term, origin=origin)

    as_pandas = scope.table.nan_is_missing
    if numbers is Numbers.FINITE and as_pandas and pa.types.is_floating(kind):
        return _finite(scope, term)
    is_rolling = numbers in (Numbers.AS_PANDAS, Numbers.PICKED_AS_PANDAS)
    wants_floats = (term.wants_floats and pa.types.is_integer(kind)) or (as_pandas and is_rolling)
    needs_floats = numbers is Numbers.FLOAT or (as_pandas and numbers is Numbers.SUMMED_AS_PANDAS)
    if needs_floats or (wants_floats and _fits_floats(scope, term)):
        wanted, wants_floats = pa.float64(), False
    else:
        wanted = pa.int8() if kind in _FLAGS else kind
        # A column that doesn't fit stays integers, whichever of them the results are.
        wants_floats = wants_floats and not isinstance(term.source, Input)
    return replace(_cast(scope, term, wanted), origin=origin, wants_floats=wants_floats)


def _fits_floats(scope: Scope, term: Term) -> bool:
    """Whether it is known, before the plan runs, that no integer would be rounded."""
    if term.type not in (pa.int64(), pa.uint64()):
        return True
    picked = term.picked_from
    return not scope.table.is_sample and picked is not None and fit_floats(picked.column)


def _cast(scope: Scope, term: Term, kind: pa.DataType) -> Term:
    """A column is converted before the plan, which so keeps plain windows."""
    source = term.source
    picked = term.picked_from
    # The order of categories is not that of the numbers.
    is_dictionary = picked is not None and pa.types.is_dictionary(picked.column.type)
    if kind == term.type and not is_dictionary:
        return term
    if isinstance(source, Input) and not pa.types.is_run_end_encoded(source.column.type):
        return scope.input(source.name, source.column.cast(term.type).cast(kind, safe=False))
    return term.without_category_order() if kind == term.type else term.cast(kind)


def _finite(scope: Scope, floats: Term) -> Term:
    floats = _cast(scope, floats, floats.type)
    if isinstance(floats.source, Input):
        return scope.input(floats.source.name, without_infinity(floats.source.column))
    return scope.apply("case", is_finite(scope, floats), floats)


def is_finite(scope: Scope, term: Term) -> Term:
    """It is false or null for NaN, an infinity and a null. Any other type is finite."""
    if pa.types.is_floating(term.type):
        return scope.apply("<", scope.apply("abs", term), scope.constant(math.inf), kind=pa.bool_())
    return scope.apply("not", scope.apply("is null", term), kind=pa.bool_())
