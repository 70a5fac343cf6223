"""pandas' ways to fill gaps, from SQL's functions."""

from dataclasses import replace

from .._arguments import check_choice, whole_number
from .._spec import Apply, Call, Cast, Frame, Key, Numbers, Operand, Used, apply
from .._uses import Use
from .frames import CURRENT_ROW, FIRST_ROW, LAST_ROW, rows_away
from .keys import Keys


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
) -> Operand:
    check_choice("limit_area", limit_area, None, "inside", "outside")
    nearest = _nearest(keys, column, is_forward, limit)
    if limit_area is None:
        return nearest
    is_outside = apply("is null", _nearest(keys, column, not is_forward))
    # A row with a value is never outside, as it is its own nearest in both directions.
    if limit_area == "inside":
        return apply("only where", nearest, apply("not", is_outside))
    return apply("only where", nearest, apply("or", is_outside, _is_present(column)))


def interpolate(
    keys: Keys,
    column: Operand,
    method: str,
    limit: int | None,
    limit_direction: str,
    limit_area: str | None,
) -> Operand:
    check_choice("method", method, "linear", "time", "index", "values")
    check_choice("limit_direction", limit_direction, "forward", "backward", "both")
    check_choice("limit_area", limit_area, None, "inside", "outside")
    values = Cast(column, Numbers.FLOAT)
    if method == "linear":
        axis = keys.ordered_by(Key(keys.call("row_number")))
        placed = None
    else:
        # All calls read the key in one form, so that they share a sort.
        first, *others = keys.along().order
        time = Used(first.operand, Use.MEASURE)
        axis = keys = keys.ordered_by(replace(first, operand=time), *others)
        placed = apply("is finite", time)
    before, after = (_nearest(keys, values, it, among=placed) for it in (True, False))
    # SQL's line passes over an infinity, but the true one ends there.
    is_finite = apply("and", apply("is finite", before), apply("is finite", after))
    line = apply("where", is_finite, axis.call("fill", values), apply("+", before, after))
    # Past a group's first and last value, SQL extends the line and pandas repeats the value.
    is_inside = apply("and", _is_present(before), _is_present(after))
    filled = apply("where", is_inside, line, apply("coalesce", before, after))

    directions = {"forward": [True], "backward": [False], "both": [True, False]}[limit_direction]
    # Each is null where no value is near enough to fill the row.
    reaches = [_nearest(keys, values, is_forward, limit, placed) for is_forward in directions]
    tests = [_is_present(apply("coalesce", *reaches))]
    if limit_area is not None:
        tests.append(is_inside if limit_area == "inside" else apply("not", is_inside))
    for test in tests if placed is None else [*tests, placed]:
        filled = apply("only where", filled, test)
    # `fillna` would skip the windows of a column without gaps, and with them their checks.
    return apply("where", apply("is null", values), filled, values)


def _is_present(values: Operand) -> Apply:
    return apply("not", apply("is null", values))
