"""pandas' ways to fill gaps, from SQL's functions."""

import pyarrow as pa
import pyarrow.compute as pc

from .._arguments import check_choice, whole_number
from .._spec import Call, Cast, Expr, Frame, Key, Numbers, Operand
from .columns import combine
from .frames import CURRENT_ROW, FIRST_ROW, LAST_ROW, rows_away
from .keys import Keys
from .rowwise import only_where


def _nearest(keys: Keys, column: Operand, is_forward: bool, limit: int | None = None) -> Call:
    """The row's value, or else the nearest that fills it in this direction."""
    if limit is not None:
        limit = whole_number("limit", limit, least=1)
    if is_forward:
        frame = Frame(FIRST_ROW if limit is None else rows_away(-limit), CURRENT_ROW)
        return keys.call("last_value", column, frame=frame, ignore_nulls=True)
    frame = Frame(CURRENT_ROW, LAST_ROW if limit is None else rows_away(limit))
    return keys.call("first_value", column, frame=frame, ignore_nulls=True)


def repeat(
    keys: Keys, column: Operand, is_forward: bool, limit: int | None, limit_area: str | None
) -> Call | Expr:
    check_choice("limit_area", limit_area, None, "inside", "outside")
    nearest = _nearest(keys, column, is_forward, limit)
    if limit_area is None:
        return nearest

    def finish(
        filled: pa.ChunkedArray, beyond: pa.ChunkedArray, own: pa.ChunkedArray
    ) -> pa.ChunkedArray:
        is_in_area = pc.is_valid(beyond) if limit_area == "inside" else pc.is_null(beyond)
        return only_where(filled, pc.or_(is_in_area, pc.is_valid(own)))

    return combine(finish, nearest, _nearest(keys, column, not is_forward), column)


def interpolate(
    keys: Keys,
    column: Operand,
    method: str,
    limit: int | None,
    limit_direction: str,
    limit_area: str | None,
) -> Expr:
    check_choice("method", method, "linear", "time", "index", "values")
    check_choice("limit_direction", limit_direction, "forward", "backward", "both")
    check_choice("limit_area", limit_area, None, "inside", "outside")
    values = Cast(column, Numbers.FLOAT)
    if method == "linear":
        axis = keys.ordered_by(Key(Expr((keys.call("row_number"),))))
    else:
        axis = keys = keys.along()
    directions = {"forward": [True], "backward": [False], "both": [True, False]}[limit_direction]
    # Each is null where no value is near enough to fill the row.
    reaches = [_nearest(keys, values, is_forward, limit) for is_forward in directions]

    def finish(
        line: pa.ChunkedArray,
        own: pa.ChunkedArray,
        before: pa.ChunkedArray,
        after: pa.ChunkedArray,
        *reached: pa.ChunkedArray,
    ) -> pa.ChunkedArray:
        is_inside = pc.and_(pc.is_valid(before), pc.is_valid(after))
        # Past a group's first and last value, SQL extends the line and pandas repeats the value.
        filled = pc.if_else(is_inside, line, pc.coalesce(before, after))
        is_wanted = pc.is_valid(pc.coalesce(*reached))
        if limit_area is not None:
            is_in_area = is_inside if limit_area == "inside" else pc.invert(is_inside)
            is_wanted = pc.and_(is_wanted, is_in_area)
        return only_where(filled, pc.or_(is_wanted, pc.is_valid(own)))

    neighbors = [_nearest(keys, values, is_forward) for is_forward in (True, False)]
    return combine(finish, axis.call("fill", values), values, *neighbors, *reaches)
