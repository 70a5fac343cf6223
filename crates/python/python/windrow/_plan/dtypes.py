"""The dtype that the table's own library would give a result, where Arrow's type doesn't say it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .._spec import Method
from .._tables.table import Origin, Table
from .terms import Literal, Term

_POSITIONS = frozenset({"nunique", "idxmin", "idxmax", "argmin", "argmax"})
_COUNTS = _POSITIONS | {"count", "rank"}
_ADDING = frozenset({"sum", "cumsum", "diff"})
_NARROW_INTEGERS = frozenset({"int8", "int16", "int32", "uint8", "uint16", "uint32"})


def narrow_kind_of(kind: pa.DataType) -> str | None:
    """NumPy's name for a type of numbers that has fewer than 64 bits."""
    if pa.types.is_float32(kind):
        return "float32"
    return str(kind) if pa.types.is_integer(kind) and kind.bit_width < 64 else None


def narrow_result(
    table: Table, method: Method, kinds: Sequence[str | None], is_nullable: bool = False
) -> str | None:
    """The `narrow_kind` of a method's result, from those of its columns."""
    kind = kinds[0] if kinds else None
    if kind == "float32" and method.name not in _COUNTS:
        keeps_it = all(it == kind for it in kinds) and table.keeps_float32(method, is_nullable)
        return kind if keeps_it else None
    is_sum = kind in _NARROW_INTEGERS and method.name in _ADDING and not method.is_moving
    return kind if is_sum and table.narrows_sums else None


def method_result(table: Table, method: Method, result: Term, columns: list[Term]) -> Term:
    nullable = nullable_origin(columns)
    kind = narrow_result(table, method, [it.narrow_kind for it in columns], nullable is not None)
    keeps_nullable = not method.is_moving and method.name not in _POSITIONS
    origin = result.origin or (nullable if keeps_nullable else None)
    return replace(result, origin=origin, narrow_kind=kind)


def operator_kind(table: Table, operands: Sequence[Term], picks: bool = False) -> str | None:
    """Float32 if all columns are. An operator that `picks` a constant must not round it."""
    columns = [it for it in operands if not isinstance(it.source, Literal)]
    constants = (it.source.value for it in operands if isinstance(it.source, Literal))
    is_float32 = bool(columns) and all(it.narrow_kind == "float32" for it in columns)
    if not is_float32 or not table.keeps_float32(None, False):
        return None
    return None if picks and any(map(_is_rounded_in_float32, constants)) else "float32"


def _is_rounded_in_float32(value: object) -> bool:
    if not isinstance(value, int | float | np.number):
        return False
    with np.errstate(over="ignore"):
        return not np.isnan(float(value)) and np.float32(value).item() != np.asarray(value).item()


def nullable_origin(terms: Sequence[Term]) -> Origin | None:
    """As in pandas, what is computed from a nullable or an Arrow dtype has such a dtype too."""
    origins = (term.origin for term in terms if term.origin and term.origin.is_nullable)
    origin = next(origins, None)
    return origin and replace(origin, is_picked=False)
