"""Brings a column into the form in which a function computes with it."""

import pyarrow as pa
import pyarrow.compute as pc

from ._spec import Numbers
from ._tables.integers import fit_floats
from ._tables.numpy import without_infinity


def cast_numbers(column: pa.ChunkedArray, numbers: Numbers, as_pandas: bool) -> pa.ChunkedArray:
    """A cast that changes nothing gives the same object, and so the same input."""
    kind = column.type
    is_flags = kind in (pa.bool_(), pa.null())
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    match numbers:
        case Numbers.NEGATED:
            return negated(column)
        case Numbers.FINITE if as_pandas and not is_flags:
            return without_infinity(column)
        case Numbers.EXACT | Numbers.FINITE:
            wants_floats = False
        case Numbers.AS_PANDAS:
            wants_floats = as_pandas and fit_floats(column)
        case Numbers.SUMMED_AS_PANDAS:
            wants_floats = as_pandas
        case Numbers.FLOAT:
            wants_floats = True
    if wants_floats and (is_number or is_flags):
        return column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
    return column.cast(pa.int8()) if is_flags else column


def negated(floats: pa.ChunkedArray) -> pa.ChunkedArray:
    # pyarrow can't negate Float16.
    return pc.negate(floats.cast(pa.float64())).cast(floats.type)
