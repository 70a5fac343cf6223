"""pandas' ranks within a group, from SQL's."""

import pyarrow as pa
import pyarrow.compute as pc

from .._arguments import check_choice
from .._spec import Call, Expr, Key, Operand, Used
from .._uses import Use
from .columns import combine
from .frames import WHOLE
from .keys import Keys
from .rowwise import as_floats, null_with


def rank(
    keys: Keys, column: Operand, method: str, ascending: bool, na_option: str, pct: bool
) -> Expr:
    check_choice("method", method, "average", "min", "max", "first", "dense")
    check_choice("na_option", na_option, "keep", "top", "bottom")
    key = Key(Used(column, Use.COMPARE), descending=not ascending, nulls_first=na_option == "top")
    by_value = keys.ordered_by(key)
    lowest = by_value.call("rank")
    # SQL's default frame ends with the row's last peer.
    highest = by_value.call("count")
    ranks = {
        "average": [lowest, highest],
        "min": [lowest],
        "max": [highest],
        "first": [keys.ordered_by(key, *keys.order).call("row_number")],
        "dense": [by_value.call("dense_rank")],
    }[method]
    totals = [_total(by_value, column, method, na_option)] if pct else []

    def finish(*parts: pa.ChunkedArray) -> pa.ChunkedArray:
        place = as_floats(parts[0])
        if method == "average":
            place = pc.multiply(pc.add(place, as_floats(parts[1])), 0.5)
        if na_option == "keep":
            place = null_with(place, parts[-1])
        return pc.divide(place, parts[-2]) if pct else place

    return combine(finish, *ranks, *totals, column)


def _total(keys: Keys, column: Operand, method: str, na_option: str) -> Call:
    """What a rank is a fraction of."""
    if na_option == "keep":
        return keys.call("count", column, frame=WHOLE, distinct=method == "dense")
    if method == "dense":
        return keys.call("max", Expr((keys.call("dense_rank"),)), frame=WHOLE)
    return keys.call("count", frame=WHOLE)
