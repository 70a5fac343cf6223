"""Whether integers can become floats, as NumPy's and pandas' do beside a gap."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MAX_EXACT = 2**53


def fit_floats(column: pa.ChunkedArray) -> bool:
    """Whether Float64 holds every integer of the column, also those in lists and structs."""
    kind = column.type
    if pa.types.is_struct(kind):
        return all(map(fit_floats, column.flatten()))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return fit_floats(pc.list_flatten(column))
    if kind not in (pa.int64(), pa.uint64()):
        return True
    return all(abs(extreme or 0) <= _MAX_EXACT for extreme in pc.min_max(column).as_py().values())


def lose_digits_to_gaps(column: pa.ChunkedArray) -> bool:
    """Whether pyarrow might round some of its integers on their way to NumPy."""
    return bool(column.null_count or pa.types.is_nested(column.type)) and not fit_floats(column)


def lose_digits_to_default(column: pa.ChunkedArray, default: object) -> bool:
    """Whether a shift's default would make floats of the column's integers, and round some."""
    if not isinstance(default, float | np.floating):
        return False
    number = float(default)
    needs_floats = abs(number) >= 2**63 or number % 1 > 0
    return needs_floats and not fit_floats(column)
