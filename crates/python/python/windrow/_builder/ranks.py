"""pandas' ranks within a group, from SQL's."""

from .._arguments import check_choice
from .._spec import Call, Key, Operand, Used, apply
from .._uses import Use
from .frames import WHOLE
from .keys import Keys


def rank(
    keys: Keys, column: Operand, method: str, ascending: bool, na_option: str, pct: bool
) -> Operand:
    check_choice("method", method, "average", "min", "max", "first", "dense")
    check_choice("na_option", na_option, "keep", "top", "bottom")
    values = Used(column, Use.COMPARE)
    key = Key(values, descending=not ascending, nulls_first=na_option == "top")
    by_value = keys.ordered_by(key)
    if method == "first":
        place = keys.ordered_by(key, *keys.order).call("row_number")
    elif method == "dense":
        place = by_value.call("dense_rank")
    else:
        place = by_value.call("rank", ties=method)
    result = apply("float", place)
    if pct:
        result = apply("/", result, _total(by_value, values, method, na_option))
    return apply("null with", result, values) if na_option == "keep" else result


def _total(keys: Keys, column: Operand, method: str, na_option: str) -> Call:
    """What a rank is a fraction of."""
    if na_option == "keep":
        return keys.call("count", column, frame=WHOLE, distinct=method == "dense")
    if method == "dense":
        return keys.call("max", keys.call("dense_rank"), frame=WHOLE)
    return keys.call("count", frame=WHOLE)
