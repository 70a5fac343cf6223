"""Brings a column into the form in which a function computes with it."""

import pyarrow as pa
import pyarrow.compute as pc

from ._spec import Numbers
from ._tables.integers import fit_floats
from ._tables.numpy import without_infinity

_FLAGS = (pa.bool_(), pa.null())


def counts_as_numbers(kind: pa.DataType) -> bool:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return is_number or kind in _FLAGS


def cast_numbers(column: pa.ChunkedArray, numbers: Numbers, as_pandas: bool) -> pa.ChunkedArray:
    """A cast that changes nothing gives the same object, and so the same input."""
    if pa.types.is_dictionary(column.type) and counts_as_numbers(column.type.value_type):
        # The order of the categories is not that of the numbers.
        column = column.cast(column.type.value_type)
    kind = column.type
    is_flags = kind in _FLAGS
    match numbers:
        case Numbers.NEGATED:
            return negated(column)
        case Numbers.FINITE if as_pandas and not is_flags:
            return without_infinity(column)
        case Numbers.EXACT | Numbers.FINITE:
            wants_floats = False
        case Numbers.AS_PANDAS | Numbers.PICKED_AS_PANDAS:
            wants_floats = as_pandas and fit_floats(column)
        case Numbers.SUMMED_AS_PANDAS:
            wants_floats = as_pandas
        case Numbers.FLOAT:
            wants_floats = True
    if wants_floats and counts_as_numbers(kind):
        return column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
    return column.cast(pa.int8()) if is_flags else column


def negated(floats: pa.ChunkedArray) -> pa.ChunkedArray:
    # pyarrow can't negate Float16.
    return pc.negate(floats.cast(pa.float64())).cast(floats.type)
