"""pandas' windows, as SQL's frames."""

from .._spec import Bound, Frame
from .columns import constant
from .durations import duration

FIRST_ROW = Bound("preceding")
CURRENT_ROW = Bound("current")
LAST_ROW = Bound("following")

WHOLE = Frame(FIRST_ROW, LAST_ROW)
SO_FAR = Frame(FIRST_ROW, CURRENT_ROW)


def rows_away(offset: int) -> Bound:
    if offset == 0:
        return CURRENT_ROW
    return Bound("preceding" if offset < 0 else "following", constant(abs(offset)))


def of_rows(window: int, center: bool, closed: str) -> Frame:
    """The rows from just after `right - window` to `right`. `closed` adds or drops either end."""
    right = (window - 1) // 2 if center or window == 0 else 0
    first = right - window + (closed in ("right", "neither"))
    last = right - (closed in ("left", "neither"))
    if first > last:
        # SQL takes an empty frame only if both of its bounds are on one side.
        return Frame(rows_away(-1), rows_away(-2))
    return Frame(rows_away(first), rows_away(last))


def of_time(nanoseconds: int, center: bool, closed: str) -> Frame:
    open_start = closed in ("right", "neither")
    open_end = closed in ("left", "neither")
    if not center:
        start = Bound("preceding", duration(nanoseconds))
        return Frame(start, CURRENT_ROW, True, open_start, open_end, end_at_row=not open_end)
    half, is_odd = divmod(nanoseconds, 2)
    start = Bound("preceding", duration(half))
    end = Bound("following", duration(half))
    # No key lies exactly half a nanosecond further out.
    return Frame(start, end, True, open_start and not is_odd, open_end and not is_odd)
