"""pandas' windows, as SQL's frames."""

from .._spec import Bound, Constant, Frame, Span

FIRST_ROW = Bound("preceding")
CURRENT_ROW = Bound("current")
LAST_ROW = Bound("following")

WHOLE = Frame(FIRST_ROW, LAST_ROW)
SO_FAR = Frame(FIRST_ROW, CURRENT_ROW)
# SQL takes an empty frame only if both of its bounds are on one side.
_EMPTY = Frame(Bound("preceding", Constant(1)), Bound("preceding", Constant(2)))


def rows_away(offset: int) -> Bound:
    if offset == 0:
        return CURRENT_ROW
    return Bound("preceding" if offset < 0 else "following", Constant(abs(offset)))


def of_rows(window: int, center: bool, closed: str) -> Frame:
    """The rows from just after `right - window` to `right`. `closed` adds or drops either end."""
    right = (window - 1) // 2 if center or window == 0 else 0
    first = right - window + (closed in ("right", "neither"))
    last = right - (closed in ("left", "neither"))
    if first > last:
        return _EMPTY
    return Frame(rows_away(first), rows_away(last))


def ahead(window: int | Span) -> Frame:
    """From the current row on. A length of time leaves out its end, as a number of rows does."""
    if isinstance(window, Span):
        return Frame(CURRENT_ROW, Bound("following", Constant(window)), True, open_end=True)
    return Frame(CURRENT_ROW, rows_away(window - 1)) if window else _EMPTY


def of_time(span: Span, center: bool, closed: str) -> Frame:
    open_start = closed in ("right", "neither")
    open_end = closed in ("left", "neither")
    if not center:
        start = Bound("preceding", Constant(span))
        # An open end leaves out all rows of the same time, also if further keys tell them apart.
        end = Bound("preceding", Constant(Span(0))) if open_end else CURRENT_ROW
        return Frame(start, end, True, open_start, open_end, end_at_row=not open_end)
    nanoseconds, is_odd = divmod(span.nanoseconds, 2)
    half = Constant(Span(nanoseconds, span.days // 2))
    start = Bound("preceding", half)
    end = Bound("following", half)
    # No key lies exactly half a nanosecond further out.
    return Frame(start, end, True, open_start and not is_odd, open_end and not is_odd)
