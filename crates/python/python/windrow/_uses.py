"""What a window does with a column, which decides how it may be converted."""

from enum import IntEnum


class Use(IntEnum):
    """From the least demanding to the most. Up to SORT, numbers can stand for the values."""

    COPY = 0
    # They are told apart, as group keys are.
    EQUAL = 1
    # They are ranked, or one of them is picked by its size.
    COMPARE = 2
    # They order the rows. Only pandas' unordered categories sort otherwise than they compare.
    SORT = 3
    COMPUTE = 4
    # Distances are measured along them.
    MEASURE = 5


_COPYING = frozenset(
    {"lag", "lead", "first_value", "last_value", "nth_value", "any_value", "min_by", "max_by"}
)
_COMPARING = frozenset({"min", "max", "mode", "quantile_disc"})
_LOCATING = frozenset({"rows_since_min", "rows_since_max"})
_EQUATING = frozenset({"approx_count_distinct", "conditional_change_event", "streak", "entropy"})

PICKING = _COPYING | _COMPARING
"""The functions whose results are values of their first argument."""

ADDING = frozenset({"sum", "diff"})
"""The functions whose results are of their first argument's kind, but new values."""

MEASURING = frozenset({"fill", "session_number", "time_weighted_avg"})
"""The functions that measure distances along the order key."""


def use_of_argument(function: str | None, position: int, distinct: bool) -> Use:
    """`function` is its own name, and no other."""
    if position > 0:
        return Use.SORT if function in ("min_by", "max_by") else Use.COMPUTE
    if function in _EQUATING or (function == "count" and distinct):
        return Use.EQUAL
    if function in _COPYING or function == "count":
        return Use.COPY
    return Use.COMPARE if function in _COMPARING | _LOCATING else Use.COMPUTE
