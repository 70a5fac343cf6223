"""pandas' ways to fill gaps, from SQL's functions."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from .._arguments import check_choice, whole_number
from .._spec import Call, Cast, Expr, Frame, Key, Numbers, Operand, Used
from .._uses import Use
from .columns import combine
from .frames import CURRENT_ROW, FIRST_ROW, LAST_ROW, rows_away
from .keys import Keys
from .rowwise import only_where


def _nearest(
    keys: Keys,
    column: Operand,
    is_forward: bool,
    limit: int | None = None,
    among: Operand | None = None,
) -> Call:
    """The row's value, or else the nearest that fills it in this direction, `among` some rows."""
    if limit is not None:
        limit = whole_number("limit", limit, least=1)
    if is_forward:
        frame = Frame(FIRST_ROW if limit is None else rows_away(-limit), CURRENT_ROW)
        return keys.call("last_value", column, frame=frame, ignore_nulls=True, filter=among)
    frame = Frame(CURRENT_ROW, LAST_ROW if limit is None else rows_away(limit))
    return keys.call("first_value", column, frame=frame, ignore_nulls=True, filter=among)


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
        placed = None
    else:
        # All calls read the key in one form, so that they share a sort.
        first, *others = keys.along().order
        time = Used(first.operand, Use.MEASURE)
        axis = keys = keys.ordered_by(replace(first, operand=time), *others)
        placed = combine(_is_on_axis, time)
    directions = {"forward": [True], "backward": [False], "both": [True, False]}[limit_direction]
    # Each is null where no value is near enough to fill the row.
    reaches = [_nearest(keys, values, is_forward, limit, placed) for is_forward in directions]

    def finish(
        line: pa.ChunkedArray,
        own: pa.ChunkedArray,
        before: pa.ChunkedArray,
        after: pa.ChunkedArray,
        *rest: pa.ChunkedArray,
    ) -> pa.ChunkedArray:
        is_inside = pc.and_(pc.is_valid(before), pc.is_valid(after))
        # SQL's line passes over an infinity, but the true one ends there.
        is_finite = pc.and_(pc.is_finite(before), pc.is_finite(after))
        line = pc.if_else(is_finite, line, pc.add(before, after))
        # Past a group's first and last value, SQL extends the line and pandas repeats the value.
        filled = pc.if_else(is_inside, line, pc.coalesce(before, after))
        is_wanted = pc.is_valid(pc.coalesce(*rest[: len(reaches)]))
        if limit_area is not None:
            is_in_area = is_inside if limit_area == "inside" else pc.invert(is_inside)
            is_wanted = pc.and_(is_wanted, is_in_area)
        if placed is not None:
            is_wanted = pc.and_(is_wanted, rest[-1])
        return pc.coalesce(own, only_where(filled, is_wanted))

    neighbors = [_nearest(keys, values, is_forward, among=placed) for is_forward in (True, False)]
    flags = [] if placed is None else [placed]
    return combine(finish, axis.call("fill", values), values, *neighbors, *reaches, *flags)


def _is_on_axis(times: pa.ChunkedArray) -> pa.ChunkedArray:
    is_float = pa.types.is_floating(times.type)
    return pc.is_finite(times).fill_null(False) if is_float else pc.is_valid(times)
